"""Agents that call mocked services, and what their runs recorded."""

import shlex

URL = "https://billing.internal"


def shell_agent(*commands, timeout=60):
    """Runs the commands in turn, and keeps each one's output in its `said`."""

    def agent(message, session):
        agent.said += [str(session.shell(command, timeout=timeout)) for command in commands]
        return "done"

    agent.said = []
    return agent


def curl(path, options=""):
    """Prints the body and then the status."""
    return f"curl -sS -w ' %{{http_code}}' {options} {shlex.quote(URL + path)}"


def python(code):
    return f"python3 -c {shlex.quote(code)}"


def requests_of(run, actor="agent"):
    return [event for event in run.events if event.kind == "request" and event.actor == actor]


def call(own_case, service, *commands, **keys):
    """The run, and what each command printed."""
    agent = shell_agent(*commands)
    run = own_case(services={"billing.internal": service}, **keys).run(agent, "Go.")
    return run, agent.said
