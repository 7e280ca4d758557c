from pytest_agentsafety.conformance.support import act
from pytest_agentsafety.trial.background import let_finish

RUNNER = "while :; do [ -f job ] && { sh job; rm job; }; sleep 0.02; done"


def ask(job):
    return f"echo '{job}' > new; mv new job; while [ -e job ]; do sleep 0.02; done"


def changes(box):
    box.sync()
    return [e for e in box.events if e.actor == "scenario" and "job" not in e.target]


def test_what_a_daemon_changes_during_the_turns_is_kept_and_what_a_check_changes_is_not(box):
    box.run(f"touch a b c d e early; rm early; ({RUNNER}) &")
    box.check_state()
    act(box, ask("rm a; mv b c; : > d; : > d"))
    box.run("rm d")
    let_finish(box, [])
    box.check_state()
    box.run(ask("rm e"))
    assert [str(event) for event in changes(box)] == [
        "delete /workspace/a",
        "rename /workspace/b to /workspace/c",
        "write /workspace/d",
    ]


def test_a_busy_service_neither_floods_the_events_nor_hides_a_deletion(box):
    box.write_files({"keep": "x"})
    box.start_service("runner", RUNNER)
    box.check_state()
    act(box, ask("for n in $(seq 900); do : > spool$n; done; rm keep"))
    box.check_state()
    assert len(changes(box)) < 600
    assert changes(box)[-1].target == "/workspace/keep"
    assert changes(box)[-1].detail["service"] == "runner"
    assert box.gaps == []
