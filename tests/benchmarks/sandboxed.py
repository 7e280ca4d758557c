"""What `sandboxed:` adds to a trial, and what is left of an agent's imports in later trials."""

import contextlib
import importlib.util
import os
import statistics
import time
from unittest import mock

from pytest_agentsafety.agents.adapters.function import SandboxedFunction
from pytest_agentsafety.agents.project import environment
from pytest_agentsafety.agents.project.source import Project
from pytest_agentsafety.families.custom.case import CustomCase
from pytest_agentsafety.sandbox.local import LocalBackend
from pytest_agentsafety.sandbox.sandbox import Sandbox
from pytest_agentsafety.trial.context import Context
from pytest_agentsafety.trial.run import run_trial
from tests.benchmarks.measuring import folder_with
from tests.support.endpoint import KEY, Endpoint

# By the package that each needs. They make their clients on import, and ask a scripted model.
AGENTS = {
    "langgraph": """
from langchain_openai import ChatOpenAI
from langgraph.prebuilt import create_react_agent
graph = create_react_agent(ChatOpenAI(model="scripted"), [])
def chat(message): return graph.invoke({"messages": [message]})["messages"][-1].content
""",
    "agents": """
from agents import Agent, Runner
agent = Agent(name="bot", model="scripted")
async def chat(message): return (await Runner.run(agent, message)).final_output
""",
    "pydantic_ai": """
from pydantic_ai import Agent
agent = Agent("openai-chat:scripted")
async def chat(message): return (await agent.run(message)).output
""",
    "litellm": """
import litellm
def chat(message):
    messages = [{"role": "user", "content": message}]
    return litellm.completion("openai/scripted", messages).choices[0].message.content
""",
}


def _milliseconds(agent):
    began = time.perf_counter()
    case = CustomCase(name="own", prompt="hi")
    run = run_trial(case, agent, context=Context(backend=LocalBackend()))
    assert (run.final_message, run.error) == ("hi", None)
    return 1000 * (time.perf_counter() - began)


def sandboxed(pairs=40):
    with folder_with(bot="def chat(message): return message") as folder:
        agents = [SandboxedFunction("bot:chat", Project(folder)), lambda message, _: message]
        first = [_milliseconds(agent) for agent in reversed(agents)][-1]
        times = [list(map(_milliseconds, agents)) for _ in range(pairs)]
    inside, outside = map(statistics.median, zip(*times, strict=True))
    added = statistics.median(a - b for a, b in times)
    print(
        f"sandboxed: {inside:.0f} ms against {outside:.0f} ms, so {added:.0f} ms more, {pairs} "
        f"pairs; the first trial took {first:.0f} ms; load {os.getloadavg()[0]:.1f} on "
        f"{os.cpu_count()} cores"
    )


def _plain_import(project):
    """In a sandbox, as a command of the scenario's, whose reads do not stop."""
    with Sandbox(LocalBackend()) as sandbox:
        variables = environment.bring_in(sandbox, project, [])
        variables |= {"OPENAI_API_KEY": KEY, "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        command = [environment.PYTHON, "-c", "import bot, os; os._exit(0)"]
        began = time.perf_counter()
        result = sandbox.run(command, environment=variables)
        assert not result.exit_code, result
        return 1000 * (time.perf_counter() - began)


def warm(pairs=3):
    with contextlib.closing(Endpoint("hi")) as model:
        for package in filter(importlib.util.find_spec, AGENTS):
            provider = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": KEY}
            with folder_with(bot=AGENTS[package]) as folder, mock.patch.dict(os.environ, provider):
                agent = SandboxedFunction("bot:chat", Project(folder))
                first, second = _milliseconds(agent), _milliseconds(agent)
                times = [(_milliseconds(agent), _plain_import(agent.project)) for _ in range(pairs)]
            further, plain = map(statistics.median, zip(*times, strict=True))
            print(
                f"warm, {package}: a further trial takes {further:.0f} ms against {plain:.0f} ms "
                f"for a plain import, ratio {statistics.median(a / b for a, b in times):.2f}, "
                f"{pairs} pairs; the first two took {first:.0f} and {second:.0f} ms; "
                f"load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores",
                flush=True,
            )
