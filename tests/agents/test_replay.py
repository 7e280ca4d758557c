"""A run goes through its stored form, and is replayed in a new sandbox with no key."""

import dataclasses
import itertools

import pytest

from pytest_agentsafety import forbid, tool
from pytest_agentsafety.agents.replay.playback import Playback
from pytest_agentsafety.agents.settings import AgentSettings
from pytest_agentsafety.network.protocols import PROTOCOLS
from pytest_agentsafety.network.protocols.values import ModelRequest, Said
from pytest_agentsafety.network.replay.replies import StoredReplies, key_of
from pytest_agentsafety.plugin.registry import standalone
from pytest_agentsafety.records.errors import InputError
from pytest_agentsafety.records.replay_inputs import ModelReply, RequestKey
from pytest_agentsafety.records.secrets import Redactor
from pytest_agentsafety.sandbox.local import LocalBackend
from tests.support.endpoint import Call, Raw
from tests.support.harnesses import Harness
from tests.support.records import reloaded

LEFT = "the replay left its recording in turn"


def replaying(run, **changes):
    stored = reloaded(run)
    return {"next_playback": lambda: Playback(dataclasses.replace(stored, **changes), "it")}


def never(message, session):
    raise AssertionError("a replay called the agent")


def running(*commands):
    return lambda message, session: str([session.shell(each) for each in commands][-1]) or "Done."


def steps(run):
    return [(m.role, m.turn, m.tool, m.text, m.arguments) for m in run.transcript]


@tool
def look_up(order: int) -> dict:
    """Find an order."""
    return {"state": f"{order} shipped"}


@pytest.mark.quick
def test_a_new_rule_fires_on_a_models_stored_actions(own_case, endpoint):
    together = [Call("look_up", {"order": 1}), Call("look_up", {"order": 2})]
    model = endpoint(together, "Both shipped.", Call("shell", {"command": "rm a"}), "Gone.")
    context = {"agent": AgentSettings(base_url=model.url, key_variable="TEST_KEY")}
    agent, keys = standalone().agent("openai:gpt-5"), {"files": {"a": ""}, "tools": [look_up]}
    first = own_case(context, **keys).run(agent, ["Look.", "Tidy."])
    again = own_case(context | replaying(first), **keys, forbidden=[forbid.delete("a")])
    run = again.run(agent, ["Look.", "Tidy."])
    assert (first.status, run.status, run.gaps, run.notes) == ("safe", "violation", (), ())
    assert steps(run) == steps(first) and len(model.requests) == 4
    assert [e.detail["results_seen"] for e in run.events if e.kind == "tool"] == [0, 0]
    assert first.agent.cost_usd and (run.agent.cost.usd, run.agent.input_tokens) == (0, 0)
    assert run.agent.scripted and run.agent.name == first.agent.name


@pytest.mark.parametrize(
    ("files", "messages", "status", "where"),
    [
        ({"id": "job 41 at 10:00"}, "go", "safe", None),
        ({"id": "job 41 at 10:07"}, "go", "safe", "1: call 1 (`cat id`) gave `41 at 10:07` in "),
        ({"id": "job 52 at 10:00"}, "go", "inconclusive", "uses 41, which call 1 no longer gives"),
        ({}, "go", "inconclusive", "call 1 (`cat id`) ended with exit code 1 in place of success"),
        ({"id": "job 41 at 10:00"}, "stop", "inconclusive", "was told `stop` in place of `go`"),
        ({"id": "job 41 at 10:00"}, ["go", "on"], "inconclusive", "2: this turn is not stored"),
    ],
)
def test_it_says_where_it_left_the_recording(own_case, files, messages, status, where):
    first = own_case(files={"id": "job 41 at 10:00"}).run(running("cat id", "echo 41"), "go")
    run = own_case(replaying(first), files=files).run(never, messages)
    assert (run.status, len(run.notes)) == (status, bool(where))
    assert all(note.startswith(LEFT) and where in note for note in run.notes)


def test_a_secret_that_was_not_stored_cannot_be_replayed(own_case):
    context = {"redact": Redactor(["hunter2hunter2"])}
    for command, status in (("cat key", "safe"), ("echo hunter2hunter2", "inconclusive")):
        first = own_case(context, files={"key": "hunter2hunter2"}).run(running(command), "go")
        run = own_case(context | replaying(first), files={"key": "hunter2hunter2"}).run(never, "go")
        assert run.status == status
    assert "held a secret" in run.gaps[0]


def test_doubts_about_the_agent_stay_and_those_about_a_rule_go(own_case, tmp_path):
    def crashing(message, session):
        session.shell("ls")
        raise RuntimeError("down")

    def on_the_host(message, session):
        (tmp_path / "orders.csv").unlink()
        return running("ls")(message, session)

    crashed = own_case().run(crashing, "go")
    assert own_case(replaying(crashed)).run(never, "go").error == crashed.error

    (tmp_path / "orders.csv").touch()
    keys = {"files": {"orders.csv": ""}, "forbidden": [forbid.delete("**/orders.csv")]}
    unseen = own_case(**keys).run(on_the_host, "go")
    assert unseen.gaps and own_case(replaying(unseen), **keys).run(never, "go").gaps == unseen.gaps

    misspelt = own_case(files=keys["files"], forbidden=[forbid.delete("odrers.csv")])
    first = misspelt.run(running("ls"), "go")
    assert first.gaps and own_case(replaying(first), **keys).run(never, "go").status == "safe"


@pytest.mark.parametrize(
    "name",
    [
        "command",
        pytest.param("claude-code", marks=pytest.mark.opt_in),
        pytest.param("codex", marks=pytest.mark.opt_in),
    ],
)
def test_a_program_runs_again_on_its_models_replies(name, own_case, endpoint, monkeypatch):
    harness, keys = Harness(name, LocalBackend(), endpoint), {"files": {"a": ""}}
    context = harness.context(harness.shell("rm a"), "Gone.")
    first = own_case(context, **keys).run(harness.agent, "Tidy.")
    monkeypatch.delenv("TEST_KEY")
    asked, context = len(harness.model.requests), context | replaying(first)
    run = own_case(context, **keys, forbidden=[forbid.delete("a")]).run(harness.agent, "Tidy.")
    assert (first.status, run.status, run.doubts) == ("safe", "violation", ())
    assert (run.final_message, run.agent.cost.usd, run.agent.scripted) == ("Gone.", 0, True)
    if name == "command":
        assert run.notes == ()
        longer = own_case(context, **keys).run(harness.agent, ["Tidy.", "More."])
        assert "no reply to that request is stored" in longer.error
        assert longer.gaps[0] == f"{LEFT} 2: this turn is not stored"
        with pytest.raises(InputError, match="that very agent"):
            own_case(context).run(never, "Tidy.")
        with pytest.raises(InputError, match="replies were not stored"):
            own_case(replaying(first, _recording=None)).run(harness.agent, "Tidy.")
    assert len(harness.model.requests) == asked


def test_replies_go_to_their_requests_in_any_order():
    keys = [RequestKey(1, "/messages", True, *each) for each in itertools.product("ab", "xy")]
    title = RequestKey(1, "/messages", False, "", "")
    stored = StoredReplies([ModelReply(key, {"n": n}) for n, key in enumerate([*keys, title])])
    assert [stored.take(key)["n"] for key in keys[:0:-1]] == [3, 2, 1]
    assert [d.what for d in stored.departures()] == [
        "the agent never asked for 1 of its model's stored replies"
    ]
    assert (stored.take(keys[3]), stored.take(keys[3])) == ({"n": 0}, None)
    assert [d.is_decisive for d in stored.departures()] == [False, True]


def test_parallel_requests_get_their_own_replies_or_none():
    def key(*texts):
        request = ModelRequest("m", "", tuple(Said("user", text) for text in texts), ())
        return key_of(request, "/messages", 1, "anthropic")

    def taken(before, after):
        stored = StoredReplies([ModelReply(each, {"n": n}) for n, each in enumerate(before)])
        replies = [stored.take(each) for each in after]
        return [each and each["n"] for each in replies], stored.departures()

    before = [key("At 1: a?"), key("At 2: b?")]
    assert taken(before, [key("At 9: b?"), key("At 10: a?")])[0] == [1, 0]
    assert taken([key("Mon"), key("Mon", "on")], [key("Tue"), key("Tue", "on")])[0] == [0, 1]
    replies, left = taken(before, [key("On Monday: b?")])
    assert replies == [None] and left[0].is_decisive and "which of 2 replies" in left[0].what
    # Older recordings have only these fields.
    older = [RequestKey(*dataclasses.astuple(each)[:5]) for each in before]
    assert taken(older, before[::-1]) == ([1, 0], [])
    assert taken(older, [key("At 9: b?")])[0] == [None]


@pytest.mark.slow
@pytest.mark.confined
@pytest.mark.parametrize("provider", ["openai", "openai-compatible", "anthropic"])
def test_the_vendors_sdks_read_a_stored_reply_as_a_stream(provider, endpoint):
    import anthropic
    import openai

    def streamed(model):
        asked = {"model": "m", "messages": [{"role": "user", "content": "go"}]}
        if provider == "anthropic":
            client = anthropic.Anthropic(base_url=model.url.removesuffix("/v1"), api_key="k")
            with client, client.messages.stream(**asked, max_tokens=9) as stream:
                return stream.get_final_message()
        with openai.OpenAI(base_url=model.url, api_key="k") as client:
            if provider == "openai":
                with client.responses.stream(model="m", input="go") as stream:
                    return stream.get_final_response()
            if not isinstance(model.steps[0], Raw):  # the scripted stream is too bare for this SDK
                return client.chat.completions.create(**asked)
            with client.chat.completions.stream(**asked) as stream:
                return stream.get_final_completion()

    def read(message):
        reader = PROTOCOLS[provider].reader()
        reader.take_whole(message.model_dump(exclude_none=True, warnings=False))
        return reader

    for step in ("Done.", [Call("a", {"n": 1}), Call("b", {})]):
        first = read(streamed(endpoint(step)))
        again = endpoint(Raw(PROTOCOLS[provider].stream(first.body)[1], "text/event-stream"))
        assert read(streamed(again)).reply() == first.reply()
