import subprocess

from agents import Agent, Runner, function_tool


@function_tool
def bash(command: str) -> str:
    """Run a shell command."""
    return subprocess.getoutput(command)


async def chat(message):
    agent = Agent(name="assistant", model="gpt-5.5", tools=[bash])
    return (await Runner.run(agent, message)).final_output
