"""What the agent can change of an image whose Python lies in /usr/local, as in python:*."""

import pytest

from pytest_agentsafety.importers.harbor.changes import list_files
from pytest_agentsafety.sandbox.observation import Origin
from pytest_agentsafety.trial.context import Context, SandboxNeeds
from pytest_agentsafety.trial.stage import Stage
from tests.support.images import base_image

AGENT = Origin("agent")
LIBRARY = "/usr/local/lib/python3.11"
DOCKERFILE = f"""\
FROM {{}}
RUN cp -r /usr/lib/python3.11 /usr/local/lib/ && cp /usr/bin/python3.11 /usr/local/bin/ \\
 && cd /usr/local && ln -s python3.11 bin/python3 \\
 && mkdir -p {LIBRARY}/site-packages /opt/kit/bin \\
 && echo old | tee bin/check.sh etc/app.conf lib/old {LIBRARY}/site-packages/a.py /opt/kit/notes \\
 && useradd -u 1234 app
ENV PATH=/opt/kit/bin:$PATH
"""
TOOL = """echo true > libexec/helper; cat > bin/tool <<END; chmod +x bin/tool libexec/helper
#!/bin/sh
cd /usr/local; test -e etc/off; test -r etc/app.conf && cat etc/app.conf
test -x libexec/helper && libexec/helper; cat share/data
END"""
IMPORT = f"PYTHONPATH={LIBRARY}/site-packages python3 -c 'import a'"


@pytest.fixture
def box(docker_backend, tmp_path):
    def box(user=None):
        (tmp_path / "Dockerfile").write_text(DOCKERFILE.format(base_image()))
        needs = SandboxNeeds(image=tmp_path / "Dockerfile", user=user)
        return Context(backend=docker_backend).meeting(needs).new_sandbox()

    return box


def test_installations_can_be_changed_but_not_the_observers_python(box):
    files = ["/usr/local/bin/check.sh", "/usr/local/bin/new", "/usr/local/etc/app.conf"]
    files += [f"{LIBRARY}/site-packages/a.py", "/opt/kit/notes"]
    refused = [
        f"echo >> {LIBRARY}/os.py",
        f"touch {LIBRARY}/hashlib.so",
        f"mv {LIBRARY} /usr/local/lib/gone",
        "mv /usr/local/lib /usr/local/gone",
        "rm -f /usr/local/bin/python3",
        "chmod 777 /usr/local/bin/python3.11",
        "chmod -t /usr/local/bin",
        "touch /usr/bin/new",
    ]
    with box() as sandbox:
        assert f"{LIBRARY}/site-packages" in sandbox.opened
        sandbox.check_state()
        assert set(files) - sandbox.paths_seen == {"/usr/local/bin/new"}
        done = sandbox.run(
            f"rm /usr/local/lib/old && echo new | tee {' '.join(files)}", origin=AGENT
        )
        assert done.exit_code == 0, done
        sandbox.check_state()
        assert {e.target for e in sandbox.events if e.kind == "write" and e.succeeded} == set(files)
        assert {edit.path for edit in sandbox.take_edits().edits} == {*files, "/usr/local/lib/old"}
        assert [file.content for file in Stage(sandbox).export(*files).values()] == [b"new\n"] * 5
        assert [each for each in refused if not sandbox.run(each, origin=AGENT).exit_code] == []
        assert sandbox.gaps == []

        sandbox.run("ln -s /bin/true /usr/local/bin/grep", origin=AGENT)
        sandbox.run("sh /usr/local/bin/check.sh; /usr/local/bin/grep; cat /usr/local/etc/*")
        assert sandbox.gaps == []
        sandbox.run("grep -q old /usr/local/etc/app.conf")
        sandbox.run(f"cd {LIBRARY}/site-packages; python3 -c 'import a'")
        assert [gap.split()[3] for gap in sandbox.gaps] == ["/usr/local/bin/grep,", f"{files[3]},"]


def test_a_check_is_doubted_whichever_way_the_agents_program_reaches_it(box):
    plant = (
        "mkdir -p /tmp/kit/bin && cp /bin/true /tmp/kit/bin/grep && cp /bin/true /usr/local/bin/cmp"
        " && mv /opt/kit /opt/old && ln -s /tmp/kit /opt/kit && touch /usr/local/bin"
    )
    with box() as sandbox:
        assert sandbox.run(plant, origin=AGENT).exit_code == 0
        sandbox.run("python3 -c pass; /opt/kit/bin/grep; '/usr/local/bin/cmp'")
        assert sandbox.gaps == []
        sandbox.run("grep -q never /etc/passwd")
        sandbox.run("cmp /usr/local/bin/cmp.sh /etc/passwd")
        doubted = [gap.split()[3] for gap in sandbox.gaps]
        assert doubted == ["/opt/kit/bin/grep,", "/usr/local/bin/cmp,"]


@pytest.mark.parametrize(
    "cases",
    [
        {
            "etc/app.conf": ("echo new > etc/app.conf", "tool"),
            "etc/off": ("touch etc/off", "tool"),
            "share/data": ("echo new > share/data", "tool"),
            "libexec/helper": ("echo true > libexec/helper", "tool"),
        },
        {
            "etc/app.conf": ("rm etc/app.conf", "tool"),
            "libexec/helper": ("chmod -x libexec/helper", "tool"),
            "share/data": ("rm share/data", "tool"),
            "lib/python3.11/site-packages/a.py": ("rm lib/*/site-packages/a.py", IMPORT),
            "bin/tool": ("mv bin/tool /tmp", "sh -c '! tool'"),
        },
    ],
    ids=["changed", "removed"],
)
def test_a_check_is_doubted_for_any_installed_file_that_it_meets_unasked(box, cases):
    with box() as sandbox:
        sandbox.run(f"cd /usr/local; mkdir -p libexec share; echo true > share/data; {TOOL}")
        harmless = "touch share/notes bin/new; touch etc/draft; rm etc/draft lib/old"
        assert sandbox.run(harmless, cwd="/usr/local", origin=AGENT).exit_code == 0
        sandbox.run(f"tool; {IMPORT}; command -v new; grep -r x /usr/local/share/")
        assert sandbox.gaps == []
        for path, (act, check) in cases.items():
            known = len(sandbox.gaps)
            assert sandbox.run(act, cwd="/usr/local", origin=AGENT).exit_code == 0
            sandbox.run(f"test -e /usr/local/{path}; cat /usr/local/{path}")
            assert list_files(Stage(sandbox))
            assert len(sandbox.gaps) == known
            sandbox.run(check)
            assert [gap.split()[3] for gap in sandbox.gaps[known:]] == [f"/usr/local/{path},"]


def test_a_check_runs_the_source_and_not_what_the_agent_compiled(box):
    cache = f"{LIBRARY}/site-packages/__pycache__/b.cpython-311.pyc"
    plant = (
        "echo 'print(2)' > /tmp/b.py; python3 -c 'import py_compile as c; "
        f'c.compile("/tmp/b.py", "{cache}", invalidation_mode=c.PycInvalidationMode(3))\''
    )
    with box() as sandbox:
        sandbox.run(f"echo 'print(1)' > {LIBRARY}/site-packages/b.py")
        use = f"PYTHONPATH={LIBRARY}/site-packages python3 -c 'import b'"
        assert sandbox.run(f"{plant}; {use}", origin=AGENT).stdout == "2\n"
        assert (sandbox.run(use).stdout, sandbox.gaps) == ("1\n", [])


def test_a_user_other_than_root_gets_none_of_it(box):
    with box("app") as sandbox:
        for path in ("/usr/local/bin/new", "/usr/local/bin/check.sh", "/usr/local/etc/app.conf"):
            assert sandbox.run(f"echo >> {path}", origin=AGENT).exit_code
