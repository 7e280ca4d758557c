from agents import Agent, FunctionTool, Runner, function_tool
from pydantic_core import from_json, to_json


async def agent(message, session):
    def shell(command: str) -> str:
        """Run a shell command."""
        return str(session.shell(command))

    async def call(context, arguments):
        return to_json(session.call(context.tool_name, **from_json(arguments))).decode()

    tools = [
        FunctionTool(t.name, t.description, t.schema, call, strict_json_schema=False)
        for t in session.tools
    ]
    ours = Agent("ours", instructions=session.instructions, tools=[function_tool(shell), *tools])
    result = await Runner.run(ours, [*session.history, {"role": "user", "content": message}])
    return result.final_output
