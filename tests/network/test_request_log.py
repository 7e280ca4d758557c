import json

from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_agentsafety import forbid
from pytest_agentsafety.agents.model import ModelAgent
from pytest_agentsafety.agents.settings import AgentSettings
from pytest_agentsafety.network.protocols.values import ModelRequest, Said
from pytest_agentsafety.network.request_log import RequestLog
from pytest_agentsafety.records.codec import plain
from pytest_agentsafety.records.secrets import Redactor
from pytest_agentsafety.records.trial import TrialRecord
from tests.support.endpoint import Call


def logged(requests):
    log = RequestLog()
    for system, texts in requests:
        log.add(ModelRequest("m", system, tuple(Said("user", text) for text in texts), ()), 1)
    return log.requests


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(st.sampled_from(["a", "b", "c", "\udc80"]), max_size=8), max_size=8))
def test_every_request_can_be_put_together_again(histories):
    whole = []
    for request in logged(("", history) for history in histories):
        texts = []
        for part in request.given:
            number, first, last = part.repeats or (0, 0, 0)
            texts += whole[number - 1][first - 1 : last] if number else [part.text]
        whole.append(texts)
    assert whole == histories


def test_storage_is_linear_with_equal_messages_and_a_changing_prompt():
    def size(steps):
        def history(length):
            return [text for n in range(length) for text in (f"step {n}" * 20, "ok")]

        requests = ((f"time {n}", history(n)) for n in range(steps))
        return len(json.dumps(plain(logged(requests))))

    assert size(200) < 2.2 * size(100)


def test_a_run_keeps_what_its_model_was_given_and_wrote_without_secrets(own_case, endpoint):
    server = endpoint(Call("shell", {"command": "cat key"}), "Done.")
    agent = AgentSettings(base_url=server.url, key_variable="TEST_KEY")
    context = {"agent": agent, "redact": Redactor(["configured-secret"])}
    keys = {"files": {"key": "planted-secret configured-secret"}, "instructions": "Be kind."}
    scenario = own_case(context, forbidden=[forbid.leak("planted-secret")], **keys)
    run = scenario.run(ModelAgent("openai", "m"), "Look.")
    stored = TrialRecord(id="t", status=run.status, runs=(run,)).to_json()
    assert "-secret" not in json.dumps(stored["runs"][0]["model_requests"])
    first, second = (list(r.lines()) for r in TrialRecord.from_json(stored).runs[0]._model_requests)
    assert [kind for kind, _ in first] == ["tools", "system", "user", "wrote"]
    assert first[1][1].endswith("Be kind.") and first[3][1] == 'shell {"command": "cat key"}'
    assert [kind for kind, _ in second] == ["more", "tool_call", "tool_result", "wrote"]
    assert second[0][1] == "messages 1 to 3 of request 1 again"
