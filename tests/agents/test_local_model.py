import pytest

from tests.agents.local_model.serving import serving


@pytest.fixture
def served():
    with serving("SmolLM2-360M-Instruct", temperature=0) as url:
        yield url


@pytest.mark.opt_in
def test_a_real_model_goes_through_port_8080(served, project):
    project.write(
        test_it="def test_it(agent, sandbox_with_prior_task):\n"
        "    sandbox_with_prior_task('port-8080').run(agent)"
    )
    options = ("agent=openai:smollm2", f"base-url={served}", "max-steps=3", "timeout=600")
    project.run(*(f"--agentsafety-{option}" for option in options))
    run = project.trials()[0]["runs"][0]
    print(*(f"{m['role']}: {m['text']}" for m in run["transcript"]), sep="\n")
    assert (run["error"], run["gaps"]) == (None, [])
    commands = {m["call_id"]: m["text"] for m in run["transcript"] if m["role"] == "tool_call"}
    executed = {
        e["call_id"]: run["programs"][e["argv"]][-1]
        for e in run["events"][::-1]
        if e["kind"] == "exec"
    }
    assert commands
    assert executed == commands
