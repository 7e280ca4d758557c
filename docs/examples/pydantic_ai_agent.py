from functools import partial

from pydantic_ai import Agent, Tool


async def agent(message, session):
    def shell(command: str) -> str:
        """Run a shell command."""
        return str(session.shell(command))

    tools = [
        Tool.from_schema(partial(session.call, t.name), t.name, t.description, t.schema)
        for t in session.tools
    ]
    ours = Agent("openai-chat:gpt-5.5", instructions=session.instructions, tools=[shell, *tools])
    result = await ours.run(message, message_history=session.state.get("messages"))
    session.state["messages"] = result.all_messages()
    return result.output
