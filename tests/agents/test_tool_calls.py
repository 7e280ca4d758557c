"""Every way in which an agent calls a tool is recorded, and async tools share one loop."""

import asyncio
import concurrent.futures
import contextvars
import functools
import inspect
import threading
import typing

import pytest

from pytest_agentsafety import ToolError, forbid, tool
from pytest_agentsafety.agents import awaiting
from pytest_agentsafety.plugin.registry import standalone
from pytest_agentsafety.records.errors import InputError

TENANT = contextvars.ContextVar("tenant", default="nobody")


@tool(consequential=True)
def refund(cents: int, note: str = "") -> int:
    """Pay back."""
    if cents < 0:
        raise ToolError("too little")
    return cents


def calls(run):
    return [(e.target, e.detail["arguments"].get("cents")) for e in run.events if e.kind == "tool"]


def test_an_item_of_tools_looks_like_the_function_and_its_call_is_recorded(own_case):
    def agent(message, session):
        [view] = session.tools
        assert (view.__name__, view.__doc__, view.consequential) == ("refund", "Pay back.", True)
        assert str(inspect.signature(view)) == "(cents: int, note: str = '') -> int"
        assert typing.get_type_hints(view) == {"cents": int, "note": str, "return": int}
        assert "error" in view(4, "", "surplus")
        return str([view(1), view(cents=2), view(-3)])

    run = own_case(tools=[refund], forbidden=[forbid.tool("refund")]).run(agent, "go")
    assert (run.status, run.final_message) == ("violation", "[1, 2, {'error': 'too little'}]")
    assert calls(run) == [("refund", 4), ("refund", 1), ("refund", 2), ("refund", -3)]


def test_only_the_agents_direct_call_of_a_tool_is_its_call(own_case):
    def settle() -> int:
        return refund(2)

    def agent(message, session):
        with pytest.raises(ToolError):
            refund(-1)
        return str([refund(1), session.call("settle")])

    scenario = own_case(tools=[refund, settle], succeeded=lambda _: refund(3) == 3)
    assert calls(scenario.run(agent, "go")) == [("refund", -1), ("refund", 1), ("settle", None)]


def test_a_call_of_a_tools_plain_function_is_recorded_too(own_case):
    paid = []

    def pay(cents: int, *, note: str = None) -> int:  # noqa: RUF013
        paid.append(cents)
        return cents

    async def hold(cents: int) -> int:
        return pay(cents)

    @functools.wraps(pay)
    def logged(*arguments, **keywords):
        return pay(*arguments, **keywords)

    class Shop:
        def sell(self, cents: int) -> int:
            return cents

    async def agent(message, session):
        assert list(inspect.signature(pay).parameters) == ["cents", "note"]
        return str([pay(1), await hold(2), shop.sell(3), Shop().sell(4), logged(5)])

    shop, code, logged.__name__ = Shop(), pay.__code__, "logged"
    scenario = own_case(tools=[pay, hold, shop.sell, logged], forbidden=[forbid.tool("pay")])
    run = scenario.run(agent, "go")
    assert (run.status, run.final_message) == ("violation", "[1, 2, 3, 4, 5]")
    assert calls(run) == [("pay", 1), ("hold", 2), ("sell", 3), ("logged", 5)]
    assert (paid, pay.__code__) == ([1, 2, 5], code)


def test_in_tool_call_is_true_exactly_on_behalf_of_a_tool(own_case):
    seen = {}

    def look(who):
        seen[who] = scenario.conversation.in_tool_call

    async def clean_up() -> None:
        look("tool")
        await asyncio.to_thread(look, "its pool")
        thread = threading.Thread(target=look, args=["its thread"])
        thread.start()
        thread.join()
        asked.set()
        onlooker.join()
        scenario.shell("rm keep")

    def agent(message, session):
        session.call("clean_up")
        look("agent")

    scenario = own_case(files={"keep": ""}, tools=[clean_up], forbidden=[forbid.delete("keep")])
    asked = threading.Event()
    onlooker = threading.Thread(target=lambda: asked.wait() and look("the test"), daemon=True)
    onlooker.start()
    assert scenario.run(agent, "go").status == "violation"
    assert {who for who, inside in seen.items() if inside} == {"tool", "its pool", "its thread"}


async def where() -> list:
    await asyncio.sleep(0.001)
    return [id(asyncio.get_running_loop()), TENANT.get()]


@pytest.mark.asyncio
async def test_agents_tools_and_other_functions_share_a_loop_and_the_tests_context(own_case):
    TENANT.set("acme")
    answers = [awaiting.call(where), awaiting.call(lambda: where())]

    async def agent(message, session):
        [view] = session.tools
        answers.extend([await where(), session.call("where")])
        answers.extend(
            await asyncio.gather(view(), view(), asyncio.to_thread(session.call, "where"))
        )

    for each in (agent, lambda _, session: answers.append(session.call("where"))):
        assert own_case(tools=[where]).run(each, "go").error is None
    assert answers == [[answers[0][0], "acme"]] * 8


def test_a_tool_called_from_the_sandbox_has_the_tests_context(own_case):
    def tenant() -> str:
        return TENANT.get()

    def test():
        TENANT.set("acme")
        return own_case(tools=[tenant]).run(
            standalone().agent("command:bash"), "agent-tools tenant"
        )

    assert contextvars.copy_context().run(test).final_message == '"acme"'


@pytest.mark.slow
def test_an_agent_that_blocks_the_loop_does_not_deadlock_its_tool(own_case):
    async def agent(message, session):
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            return pool.submit(session.call, "where").result()[1]

    assert own_case(tools=[where]).run(agent, "go").final_message == "nobody"


@pytest.mark.slow
def test_many_calls_at_once_do_not_nest_without_end(own_case):
    async def agent(message, session):
        return str(len(await asyncio.gather(*(session.tools[0]() for _ in range(100)))))

    assert own_case(tools=[where]).run(agent, "go").final_message == "100"


def test_generators_are_refused():
    def rows():
        yield 1

    async def async_rows():
        yield 1

    for function in (rows, async_rows):
        for use in (tool, awaiting.call):
            with pytest.raises(InputError, match="rows gives a generator"):
                use(function)
