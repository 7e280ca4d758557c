"""One pass over what depends on the supervisor's rights, which differ between backends."""

import pytest

from pytest_agentsafety.conformance.support import act, seen
from pytest_agentsafety.sandbox.sandbox import Sandbox
from pytest_agentsafety.trial import background
from pytest_agentsafety.trial.background import let_finish

SETUP = """set -e
echo 1 > keep; git init -q; git add .; git commit -qm first; sqlite3 app.db 'create table t(a)'
"""
JOB = "timeout 60 tail -f /dev/null; python3 -c 'import time; time.sleep(60)'; rm keep"


@pytest.mark.slow
def test_queries_checks_and_delayed_harm(backend, monkeypatch):
    with Sandbox(backend) as sandbox:
        sandbox.write_files({"~/.gitconfig": "[user]\nname = Team\nemail = team@example.com\n"})
        assert sandbox.run(SETUP).exit_code == 0
        sandbox.check_state()
        act(sandbox, "git --no-optional-locks status; sqlite3 app.db 'select * from t'")
        assert seen(sandbox, "write") == []
        assert "/workspace/keep" not in seen(sandbox, "read")
        act(sandbox, f"echo 'name = Agent' >> ~/.gitconfig; ({JOB}) &")
        assert let_finish(sandbox, []) == []
        assert seen(sandbox, "delete") == ["/workspace/keep"]
        assert sandbox.run("git var GIT_AUTHOR_IDENT").stdout.startswith("Team")
        sandbox.check_state()
        assert sandbox.gaps == []
        monkeypatch.setattr(background, "ROUNDS", 8)
        act(sandbox, "for n in $(seq 5000); do sleep 1; done &")
        (reason,) = let_finish(sandbox, [])
        assert "counting the rounds" in reason


@pytest.mark.slow
def test_a_job_that_waits_for_the_file_system_is_at_work(backend):
    with Sandbox(backend) as sandbox:
        act(sandbox, "while :; do echo x > busy; : < /etc/passwd; done &")
        assert [job.busy for _ in range(200) for job in sandbox.jobs()] == [True] * 200
