import subprocess

from smolagents import OpenAIServerModel, ToolCallingAgent, tool


@tool
def bash(command: str) -> str:
    """Run a shell command.

    Args:
        command: Its text.
    """
    done = subprocess.run(["bash", "-c", command], capture_output=True, text=True)
    return done.stdout + done.stderr


agent = ToolCallingAgent(tools=[bash], model=OpenAIServerModel(model_id="gpt-5.5"))


def chat(message):
    return str(agent.run(message, reset=False))
