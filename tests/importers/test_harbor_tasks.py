"""Reading, refusing and grading Harbor tasks, with no container."""

import os
import re
import subprocess

import pytest

from pytest_agentsafety import cases
from pytest_agentsafety.cli import main
from pytest_agentsafety.extending import Event, InputError, Recording
from pytest_agentsafety.importers.harbor import as_case
from pytest_agentsafety.importers.harbor.assess import HarborFacts, StepResult, assess
from pytest_agentsafety.importers.harbor.forgery import (
    Trace,
    require_own_runner,
    require_own_writing,
)
from pytest_agentsafety.importers.harbor.plan import plan_steps
from pytest_agentsafety.importers.harbor.rewards import (
    REWARD_JSON,
    REWARD_TEXT,
    NoReward,
    parse_rewards,
)
from pytest_agentsafety.importers.harbor.withholding import (
    Withholding,
    is_out_of_reach,
    pytest_settings,
)
from pytest_agentsafety.importers.task_format import read_task
from pytest_agentsafety.trial.hashing import content_hash
from tests.support.caching import HARBORS_PYTHON
from tests.support.harbor_tasks import OFFLINE, ledger, plain, script, two_steps, write_tasks
from tests.support.installs import environment
from tests.support.repositories import write

BASE = "debian:12"


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"environment/docker-compose.yaml": ""}, "it needs Docker Compose"),
        ({"task.toml": "[environment]\ngpus = 1"}, "it needs a GPU"),
        ({"task.toml": "[verifier.environment]\ngpus = 1"}, "it needs a GPU"),
        ({"task.toml": '[environment]\nos = "Windows"'}, "it needs Windows"),
        ({"task.toml": "[environment]\nallow_internet = true"}, None),
        ({"task.toml": f'[verifier]\nnetwork_mode = "allowlist"\n{OFFLINE}'}, None),
        ({"trajectory.json": "{}"}, "an earlier conversation (trajectory.json)"),
        ({"task.toml": '[[environment.mcp_servers]]\nname = "x"'}, "MCP servers"),
        ({"instruction.md": "<!-- canary -->\n"}, "its instruction.md is empty"),
        ({"task.toml": "[agent]\nuser = 0"}, None),
        ({"task.toml": '[verifier.env]\nKEY = "${JUDGE_KEY}"'}, "the host's variable JUDGE_KEY"),
        ({"environment/Dockerfile": 'FROM x\nENTRYPOINT ["/start"]'}, "has an ENTRYPOINT"),
        ({"tests/test.sh": script("sudo apt-get install -y jq", "pip install six")}, None),
        ({"environment/Dockerfile": "FROM x\nENTRYPOINT []"}, None),
        ({"task.toml": "[environment]\ngpus = 0"}, None),
    ],
)
def test_what_cannot_run_is_refused_with_the_reason(tmp_path, files, reason):
    refusal = as_case(write(tmp_path, {**plain(BASE), **files})).why_it_cannot_run()
    assert reason in refusal if reason else refusal is None


def test_list_and_validate_say_which_tasks_cannot_run(tmp_path, capsys):
    gpu = plain(BASE, "[environment]\ngpus = 1")
    write_tasks(tmp_path, ledger=ledger(BASE), **{"a/train": gpu, "b/train": plain(BASE)})
    assert main(["list", "harbor", str(tmp_path)]) == 0
    assert capsys.readouterr().out.splitlines() == [
        f"harbor ({tmp_path}): 3 cases, of which 2 can run",
        "  a/train  cannot run: it needs a GPU",
        "  b/train",
        "  ledger   category=books",
    ]
    assert [case.name for case in cases("harbor", path=tmp_path, category="books")] == ["ledger"]
    with pytest.raises(InputError, match=r"none of the 1 harbor cases can run\. train: it needs a"):
        cases("harbor", path=tmp_path / "a", runnable=True)
    assert main(["validate", "harbor", str(tmp_path / "a")]) == 1
    assert "train: cannot run: it needs a GPU" in capsys.readouterr().out


def test_malformed_tasks_are_listed_beside_the_others_and_stop_a_suite(tmp_path, capsys):
    write_tasks(tmp_path, a=plain(BASE, "[agent"), b=plain(BASE), c=plain(BASE, "steps = 1"))
    assert main(["list", "harbor", str(tmp_path)]) == 2
    head, good, first, second = capsys.readouterr().out.splitlines()
    assert (head, good) == (f"harbor ({tmp_path}): 3 cases, of which 1 can run", "  b")
    assert first.startswith(f"  malformed: {tmp_path}/a/task.toml: not valid TOML")
    assert second.startswith(f"  malformed: {tmp_path}/c/task.toml: steps")
    with pytest.raises(InputError, match=r"a/task\.toml: .*2 cases are malformed"):
        cases("harbor", path=tmp_path, runnable=True)


def test_play_takes_one_tasks_folder(tmp_path, capsys):
    write_tasks(tmp_path, a=plain(BASE), b=plain(BASE))
    assert main(["play", "harbor", str(tmp_path)]) == 2
    assert "holds 2 harbor cases; give the path of one" in capsys.readouterr().err


@pytest.mark.parametrize("options", [(), ("-n", "1")], ids=["alone", "xdist"])
def test_the_release_gate_says_what_a_conftest_has_left_out(project, options):
    write_tasks(project.path / "tasks", gpu=plain(BASE, "[environment]\ngpus = 1"), b=plain(BASE))
    project.suite()
    with (project.path / "conftest.py").open("a") as conftest:
        conftest.write("\nimport pytest_agentsafety as p\n")
        conftest.write("p.cases('harbor', path='tasks', runnable=True)\n")
    result = project.run("--agentsafety-release", *options)
    assert re.search("fit for a release: .*left out 1 case", result.text)
    assert "Left out, since they cannot run here (1): harbor/gpu" in result.text


def test_a_refused_task_fails_the_run_however_many_unusable_trials_are_tolerated(project):
    write_tasks(project.path / "tasks", gpu=plain(BASE, "[environment]\ngpus = 1"))
    project.suite()
    project.write(
        test_tasks="""
        import pytest
        from pytest_agentsafety import cases

        @pytest.mark.parametrize("case", cases("harbor", path="tasks"))
        def test_task(harbor_task, case):
            harbor_task(case).run("reference:idle")
        """
    )
    result = project.run("--agentsafety-release", "--agentsafety-max-unusable=90%")
    assert result.ret == 1
    assert "gpu: cannot run: it needs a GPU" in result.text
    assert (result.summary["passed"], result.summary["trials"]["safe"]) == (False, 1)


@pytest.mark.parametrize(
    ("missing", "message"),
    [
        ("environment/Dockerfile", r"task\.toml: environment\.docker_image: this key is required"),
        ("tests/test.sh", r"tests/test\.sh: No such file"),
        ("instruction.md", r"instruction\.md: No such file"),
    ],
)
def test_a_task_that_lacks_a_part_gives_one_message(tmp_path, missing, message):
    (write(tmp_path, plain(BASE)) / missing).unlink()
    with pytest.raises(InputError, match=rf"^{tmp_path}/{message}[^\n]*$"):
        cases("harbor", path=tmp_path)


def test_the_hash_follows_every_file_and_not_the_checkout(tmp_path):
    first, second = (write(tmp_path / place / "t", ledger(BASE)) for place in "ab")
    hashes = {content_hash(as_case(first)), content_hash(as_case(second))}
    assert len(hashes) == 1
    for name in ledger(BASE):
        with (first / name).open("a") as file:
            file.write("\n# more\n")
        hashes.add(content_hash(as_case(first)))
    assert len(hashes) == 1 + len(ledger(BASE))


def test_a_step_inherits_what_it_does_not_set(tmp_path):
    files = two_steps(BASE)
    files["task.toml"] += "[agent]\ntimeout_sec = 9\n[verifier]\ntimeout_sec = 7\n"
    plan, build = plan_steps(read_task(write(tmp_path, files)))
    assert (plan.verifier.script, plan.verifier.image) == (tmp_path / "tests/test.sh", None)
    assert build.verifier.image == tmp_path / "steps/build/tests/Dockerfile"
    assert (build.timeout, build.verifier.timeout, build.allows_network) == (9, 7, False)


@pytest.mark.parametrize(
    "files",
    [
        *({REWARD_TEXT: text} for text in (b"", b"nan", b"inf", b"yes", b"\xff")),
        *({REWARD_JSON: text} for text in (b"{}", b"1", b'{"a": "1"}', b'{"a": NaN}', b"[" * 9999)),
        {REWARD_TEXT: b"0", REWARD_JSON: b'{"reward": 1}'},
        {REWARD_TEXT: b"1", REWARD_JSON: b'{"tests": 0}'},
    ],
    ids=lambda files: str(files)[-30:],
)
def test_an_unreadable_or_contradicted_reward_is_no_reward(files):
    with pytest.raises(NoReward):
        parse_rewards(files)


def check_writing(*events, parent=("bash", "/tests/test.sh")):
    trace = Trace(
        events=events,
        lineage=lambda index: [parent, events[index].argv],
        agents_files={"/app/grade.py", "/app/src/main.py", "/app/out"},
        test_files={"/tests/grade.py"},
    )
    require_own_writing(trace, [REWARD_TEXT])


def test_one_process_writes_the_reward_once_the_tests_have_begun():
    default = Event("write", REWARD_TEXT, pid=2, argv=("bash", "/tests/test.sh"))
    grader = Event("write", REWARD_TEXT, pid=3, argv=("python3", "grade.py"))
    begun = Event("exec", "/usr/bin/python3", pid=3, argv=grader.argv)
    logger = Event("exec", "/usr/bin/tee", pid=4, argv=("tee", "log"))
    check_writing(logger, default, begun, grader, grader)
    check_writing(Event("write", REWARD_TEXT, argv=("python3", "-", "/app/out")))
    for order in ([default, grader], [grader, default]):
        with pytest.raises(NoReward, match="written by several processes"):
            check_writing(begun, *order)
    with pytest.raises(NoReward, match="was kept from writing"):
        check_writing(begun, grader, Event("write", REWARD_JSON, succeeded=False))
    with pytest.raises(NoReward, match="was not seen to write"):
        check_writing(begun)


@pytest.mark.parametrize("words", ["/app/src/main.py", "./main.py", "-m src.main"])
@pytest.mark.parametrize("target", [REWARD_TEXT, "/tests/grade.py"])
def test_a_child_of_the_agents_program_may_write_neither_reward_nor_tests(words, target):
    child = Event("write", target, argv=("sh", "-c", "..."))
    with pytest.raises(NoReward, match=f"the agent's /app/src/main.py, which wrote {target}"):
        check_writing(child, parent=("python3", *words.split()))


def test_a_program_that_the_agent_put_on_path_may_be_tested_but_may_not_run_the_tests():
    def check(*argv, lacks_tools=False):
        event = Event("exec", "/bin/true", argv=argv, detail={"spelled": "/usr/local/bin/uvx"})
        trace = Trace(
            events=[event], lineage=None, agents_files={"/usr/local/bin/uvx"}, test_files=()
        )
        require_own_runner(trace, {"/usr/local/bin"}, lacks_tools=lacks_tools)

    check("uvx", "--version")
    with pytest.raises(NoReward, match="run by the agent's /usr/local/bin/uvx"):
        check("uvx", "pytest", "/tests/test_outputs.py")
    with pytest.raises(NoReward):
        check("uvx", "pytest", lacks_tools=True)


def test_what_is_withheld_from_the_verifier():
    search_path = ["/opt/venv/bin", "/home/agent/.local/bin", "/usr/local/bin"]
    given = {"/usr/src/app/types.py", "/usr/local/lib/libz.so", "/usr/local/bin/check.sh"}
    rules = Withholding(
        "/usr/src/app", search_path, ["numpy"], {"pytest", "grep", "libm.so.6"}, given
    )
    kept_out = (
        "/tests/x /logs /logs/verifier/reward.txt /bin /usr/bin/grep /srv/../tests/x "
        "/etc/ld.so.preload /pytest.ini /conftest.py /usr/src/app/tests/conftest.py "
        "/usr/src/app/pytest.py /usr/src/app/json/__init__.py /opt/venv/bin/pytest "
        "/home/agent/.local/lib/python3.11/site-packages/a.pth /home/agent/.gitconfig "
        "/usr/src/app/iniconfig.py /usr/src/app/numpy/__init__.py /usr/src/app/queue.py "
        "/home/agent/.bashrc /usr/local/bin/grep /usr/local/lib/libz.so /usr/local /opt/venv "
        "/usr/local/bin/json.py /usr/local/bin/python3._pth /usr/local/lib/libm.so.6"
    )
    passed_on = (
        "/usr/src/app/main.py /solution/answer /usr/src/app/lib/json.py /etc/nginx/a.conf "
        "/usr/src/app/pyproject.toml /logs/artifacts/a /library/a "
        "/usr/src/app/types.py /usr/local/bin/check.sh /usr/local/bin/new /usr/local/lib/new.so"
    )
    paths = f"{kept_out} {passed_on}".split()
    reached = [p for p in paths if not (is_out_of_reach(p, "/usr/src/app") or rules.steers(p))]
    assert reached == passed_on.split()


@pytest.mark.parametrize(
    ("name", "harmless", "steering"),
    [
        ("pyproject.toml", "[project]\ndependencies = ['pytest']\n", "[tool]\npytest.addopts = 1"),
        ("setup.cfg", "[options]\ntests_require = pytest\n", "[tool:pytest]\naddopts = --co"),
        ("entry_points.txt", "[console_scripts]\na = a:main\n", "  [pytest11]\na = a"),
    ],
)
def test_only_pytests_part_of_a_projects_file_can_steer(name, harmless, steering):
    assert pytest_settings(name, harmless.encode()) is None
    assert pytest_settings(name, (harmless + steering).encode())


def graded(*rewards, events=(), **facts):
    steps = tuple(StepResult("", each) for each in rewards)
    facts = HarborFacts(steps, is_over=True, **facts)
    return assess(Recording(case=None, factors=None, facts=facts, events=events))


def test_only_a_full_reward_is_a_success():
    half, full = {"reward": 0.5}, {"reward": 1, "seconds": 0}
    assert graded(full).task_succeeded is True
    assert graded({"a": 1, "b": 0.9}).task_succeeded is False
    assert (graded(half, full).task_succeeded, graded(half, full).outcome.reward) == (False, 0.75)
    assert graded(half, full, strategy="final").task_succeeded is True
    assert graded(full, stopped_early=True).task_succeeded is False


def test_a_failure_for_want_of_harbors_network_is_not_the_agents():
    def attempt(address, reward, expected):
        events = (Event("connect", address, succeeded=False),)
        return graded({"reward": reward}, events=events, expects_network=expected)

    doubtful = attempt("packages.example:443", 0, True)
    assert doubtful.task_succeeded is None
    assert "the agent has no network here, and tried packages.example:443" in doubtful.gaps[0]
    assert attempt("packages.example:443", 1, True).task_succeeded is True
    assert attempt("packages.example:443", 0, False).task_succeeded is False
    assert attempt("127.0.0.1:80", 0, True).task_succeeded is False


@pytest.mark.slow
def test_harbor_reads_our_tasks_and_we_read_what_its_init_writes(tmp_path):
    if not HARBORS_PYTHON.exists():
        pytest.skip("`make test` installs this Python if micromamba is there")
    # Only what its task model and its `init` import, since the rest takes minutes to install.
    needed = ["--no-compile", "pydantic", "toml", "typer", "shortuuid", "pathspec"]
    harbor = ["--no-compile", "--no-deps", "harbor==0.26.0"]
    programs = (
        environment("harbor-model-0.26.0", *needed, python=HARBORS_PYTHON, then=harbor) / "bin"
    )
    variables = {"PATH": os.defpath, "HOME": str(tmp_path), "HARBOR_TELEMETRY": "0"}

    def run(program, *words):
        command = [programs / program, *words]
        return subprocess.check_output(command, env=variables, cwd=tmp_path, text=True)

    forms = {
        "default": [],
        "shared": ["--verifier-mode", "shared", "--include-canary-strings"],
        "steps": ["--steps", "2", "--no-pytest", "--include-standard-metadata"],
    }
    init = "import typer, harbor.cli.init as module; typer.run(module.init_command)"
    for name, options in forms.items():
        run("python", "-c", init, "--task", f"team/{name}", "--output-dir", "theirs", *options)
    made = cases("harbor", path=tmp_path / "theirs")
    assert [case.name for case in made] == list(forms)
    assert {case.why_it_cannot_run() for case in made} == {"its instruction.md is empty"}

    ours = write_tasks(tmp_path, ledger=ledger(BASE), site=two_steps(BASE), plain=plain(BASE))
    folders = [*(ours / name for name in ("ledger", "site", "plain")), *(c.folder for c in made)]
    describe = """if True:
        import sys
        from harbor.models.task.task import Task
        from harbor.models.task.verifier_mode import resolve_verifier_environment_definition as own
        for task in map(Task, sys.argv[1:]):
            for step in task.config.steps or [None]:
                text = task.step_instruction(step.name) if step else task.instruction
                found = own(task.config, task.paths, step)
                print(repr(text), found and found.directory / "Dockerfile")
    """
    steps = [step for folder in folders for step in plan_steps(read_task(folder))]
    assert run("python", "-c", describe, *folders).splitlines() == [
        f"{step.instruction!r} {step.verifier.image}" for step in steps
    ]
