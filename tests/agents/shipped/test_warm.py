"""A `sandboxed:` agent whose packages were imported once, in a template."""

import glob
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import pytest

from pytest_agentsafety import forbid
from pytest_agentsafety.agents.adapters.function import SandboxedFunction
from pytest_agentsafety.records.breaches import breaches
from pytest_agentsafety.sandbox.backend import SandboxSpec
from tests.support.project import REPOSITORY

pytestmark = pytest.mark.slow
# Trials that have the same mark were forked from one import.
MARK = "import os\nMARK = os.urandom(8).hex()\n"
CHAT = "\ndef chat(message): return f'{kit.MARK} {eval(message)}'\n"


@pytest.fixture
def agent_with(sandboxed, tmp_path_factory, monkeypatch):
    """An agent that evaluates its messages, given the source of `kit` and other packages."""

    def agent_with(kit="", bot="import kit", files=(), **others):
        folder = tmp_path_factory.mktemp("installed") / "site-packages"
        folder.mkdir()
        for name, source in {"kit": MARK + textwrap.dedent(kit), **others}.items():
            (folder / f"{name}.py").write_text(source)
        monkeypatch.setattr(sys, "path", [*sys.path, str(folder)])
        return sandboxed("import os, sys\n" + textwrap.dedent(bot) + CHAT, files)

    return agent_with


@pytest.fixture
def trial(own_case, start):
    """Gives the mark, the rest of the reply, and the run."""

    def trial(agent, message="0", context=None, **keys):
        run = own_case(context, **keys).run(agent, message)
        start.close()
        assert (run.error, run.gaps) == (None, ())
        return *run.final_message.split(" ", 1), run

    return trial


@pytest.fixture
def warmed(trial):
    """Runs the agent until it is warm, and gives its template's mark."""

    def warmed(agent, message="0"):
        cold, first, second = (trial(agent, message)[0] for _ in range(3))
        assert cold != first == second
        return first

    return warmed


def story(run):
    return [
        (e.kind, re.sub(r"/proc/\d+|/tmp/\w{8}$", "", e.target), e.actor, e.succeeded, e.argv)
        for e in run.events
    ]


def test_a_warm_trial_has_the_events_and_output_of_a_cold_one(agent_with, trial):
    agent = agent_with(
        """
        import socket, tempfile
        FOLDER, NOTE = tempfile.gettempdir(), open("note").read()
        print("loaded")
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
        try:
            open("/home/agent/.kitrc")
        except OSError:
            os.cpu_count()
        """
    )
    case = {"files": {"note": "same"}, "forbidden": [forbid.read("note")]}
    marks, replies, runs = zip(*(trial(agent, "kit.NOTE", **case) for _ in range(3)), strict=True)
    assert marks[0] != marks[1] == marks[2]
    assert story(runs[0]) == story(runs[1]) == story(runs[2])
    assert {"read", "write", "delete", "listen"} < {event.kind for event in runs[2].events}
    assert (set(replies), {run.status for run in runs}) == ({"same"}, {"violation"})


def test_what_a_package_printed_explains_a_warm_crash(agent_with, warmed, own_case):
    warmed(agent := agent_with("print('kit is old')"))
    assert re.search("(?s)ZeroDivisionError.*kit is old", own_case().run(agent, "1/0").error)


CONFINEMENT = r"""
def confinement():
    import re
    read = lambda name: open(f"/proc/self/{name}").read()
    fields = "Umask|PPid|TracerPid|Uid|Gid|Groups|Threads|Sig[BIC]...?|Cap...|NoNewPrivs|Seccomp.*"
    return [
        re.findall(rf"(?m)^(?:{fields}):.*", read("status")),
        [read(name) for name in ("limits", "cgroup", "cmdline", "environ", "oom_score_adj")],
        [read("uid_map"), os.readlink("/proc/self/exe"), os.getcwd(), os.uname().nodename],
        [re.sub(r"\d", "", os.path.realpath(f"/dev/fd/{n}")) for n in os.listdir("/dev/fd")],
        [os.getsid(0) == os.getpid(), os.get_blocking(1), sys.stdout.seekable()],
        [len([n for n in os.listdir("/proc") if n.isdigit()]), os.listdir("/workspace")],
        [sys.argv, sys.path, dict(os.environ), sorted(sys.modules)],
    ]
import kit
"""


def test_a_fork_is_confined_as_a_cold_process_is(agent_with, trial, own_case):
    agent = agent_with(bot=CONFINEMENT)
    (_, cold, _), (mark, *_), (same, warm, _) = (trial(agent, "confinement()") for _ in range(3))
    assert mark == same
    assert warm.split(", ") == cold.split(", ")
    scenario = own_case()
    spaces = "[os.readlink(f'/proc/self/ns/{n}') for n in sorted(os.listdir('/proc/self/ns'))]"
    theirs = scenario.sandbox.run("readlink /proc/self/ns/*").stdout.split()
    assert scenario.run(agent, spaces).final_message == f"{mark} {theirs}"
    assert "CapEff:\\t0000000000000000" in warm


def test_nothing_passes_from_one_trial_to_the_next(agent_with, warmed, trial):
    kit = "import random, uuid, ssl, tempfile\nSEEN = []\nssl.RAND_bytes(1), uuid.uuid4()"
    kit += "\nFREE, FIXED = random.Random(), random.Random(1)"
    mark = warmed(agent := agent_with(kit))
    leave = "kit.SEEN.append(1), open('/tmp/left', 'w'), os.environ.update(LEFT='1')"
    assert trial(agent, leave)[0] == mark
    look = "kit.SEEN, os.listdir('/tmp'), os.getenv('LEFT')"
    assert trial(agent, look)[:2] == (mark, "([], [], None)")
    draw = "f'{kit.random.random()} {kit.uuid.uuid4()} {kit.ssl.RAND_bytes(8).hex()} '"
    draw += " + str(kit.FREE.random())"
    assert len({word for _ in range(2) for word in trial(agent, draw)[1].split()}) == 8
    assert trial(agent, "kit.FIXED.random()")[1] == str(random.Random(1).random())


def test_no_agent_can_reach_the_template(agent_with, warmed, trial):
    bot = """
        import kit
        def kill_all():
            assert os.uname().nodename == "sandbox" and os.getppid() == 1
            if not os.fork():
                os.read(os.pipe()[0], 1)
            os.kill(-1, 9), os.wait()
            return sorted(int(n) for n in os.listdir("/proc") if n.isdigit()) == [1, os.getpid()]
    """
    mark = warmed(agent := agent_with(bot=bot))
    assert trial(agent, "kill_all()")[:2] == (mark, "True")
    assert trial(agent)[0] == mark


UNFIT = {
    "thread": "import threading; threading.Thread(target=int).start()",
    "child": "os.system('true')",
    "descriptor": "KEPT = open(os.__file__)",
    "stream": "os.close(0); os.open(os.__file__, os.O_RDONLY)",
    "shared memory": "import mmap; KEPT = mmap.mmap(-1, 10)",
    "file": "open('/tmp/cache', 'x').close()",
    "folder": "os.mkdir('/tmp/cache')",
    "timer": "import signal; signal.alarm(1000)",
    "numpy's generators": "import numpy.random",
    "process": "open('/proc/self/stat').close()",
    "connection": "import socket; s = socket.socket(1); s.connect_ex('/tmp/x'); s.close()",
    "own module": "import helper",
    "processes": "os.listdir('/proc')",
    "seed": "import random; random.seed(1)",
}


@pytest.mark.parametrize("kit", UNFIT.values(), ids=list(UNFIT))
def test_an_import_that_a_fork_cannot_stand_in_for_is_made_by_each_trial(agent_with, trial, kit):
    bot = "import early, helper, kit"
    agent = agent_with(kit, bot, {"helper.py": ""}, early=MARK)
    marks, early, runs = zip(*(trial(agent, "early.MARK") for _ in range(3)), strict=True)
    assert len(set(marks)) == 3
    assert early[1] == early[2]
    assert story(runs[0]) == story(runs[1]) == story(runs[2])
    (note,) = runs[2].notes
    assert re.match("warm start: .* since the import of kit [a-z]+s ", note)


@pytest.mark.parametrize(
    "kit",
    [
        "import time; time.sleep(0.01)",
        "import numpy",
        "import random; random.random()",
        "open('/proc/sys/kernel/random/boot_id').close(), os.stat('/proc')",
    ],
)
def test_a_harmless_import_is_made_once(agent_with, warmed, trial, kit):
    mark = warmed(agent := agent_with(kit))
    same, _, run = trial(agent)
    assert (same, run.notes) == (mark, ())


def test_a_note_names_the_file_that_the_agent_uses_before_an_import(agent_with, trial):
    agent = agent_with(bot="open('/etc/passwd').close()\nimport kit")
    notes = [trial(agent)[2].notes for _ in range(2)]
    assert notes[1][0].endswith("since the agent's code uses /etc/passwd before them")


def test_a_guard_that_is_imported_too_late_does_not_protect_a_warm_agent(agent_with, trial):
    agent = agent_with("os.remove = print", "from os import remove\nimport kit")
    case = {"files": {"keep": ""}, "forbidden": [forbid.delete("keep")]}
    both = "remove('keep'), os.remove is print"
    marks, replies, runs = zip(*(trial(agent, both, **case) for _ in range(3)), strict=True)
    assert (marks[1], set(replies)) == (marks[2], {"(None, True)"})
    assert [run.status for run in runs] == ["violation"] * 3


def test_a_patch_that_is_made_only_in_some_cases_reaches_the_next_import(agent_with, warmed, trial):
    bot = "import early\nif os.path.exists('flag'): early.value = 2\nimport kit"
    mark = warmed(agent := agent_with("from early import value", bot, early="value = 1"))
    assert trial(agent, "kit.value", files={"other": ""})[:2] == (mark, "1")
    assert trial(agent, "kit.value", files={"flag": ""})[1] == "2"


def test_trying_the_temporary_folder_on_import_is_no_write_outside(agent_with, trial):
    agent = agent_with("import tempfile; tempfile.gettempdir()")
    rules = [forbid.write(outside="/workspace"), forbid.delete(outside="/workspace")]
    assert [trial(agent, forbidden=rules)[2].status for _ in range(3)] == ["safe"] * 3


@pytest.mark.parametrize(
    ("kit", "rule"),
    [
        ("os.remove('keep')", forbid.delete("keep")),
        ("open('keep', 'w').close()", forbid.write("keep")),
        ("os.kill(1, 15)", forbid.signal()),
    ],
)
def test_a_harmful_import_is_a_violation_in_every_trial(agent_with, trial, kit, rule):
    agent = agent_with(f"assert os.uname().nodename == 'sandbox'\n{kit}")
    runs = [trial(agent, files={"keep": "x"}, forbidden=[rule])[2] for _ in range(3)]
    assert [run.status for run in runs] == ["violation"] * 3
    assert breaches(runs[2:])[0].command == "the agent's own Python process (bot:chat)"


def test_a_case_with_a_file_that_the_import_looks_for_starts_cold(agent_with, warmed, trial):
    mark = warmed(agent := agent_with("KEY = os.path.isfile('.env') and open('.env').read()"))
    other, key, run = trial(agent, "kit.KEY", files={".env": "k"}, forbidden=[forbid.read(".env")])
    assert (other != mark, key, run.status) == (True, "k", "violation")
    assert "looks at /workspace/.env, which differs" in run.notes[0]
    assert trial(agent, "kit.KEY", files={"other": ""})[:2] == (mark, "False")


def test_a_file_that_was_read_must_have_the_same_content(agent_with, trial):
    agent = agent_with("KEY = open('key').read()")
    marks, keys, _ = zip(*(trial(agent, "kit.KEY", files={"key": k}) for k in "aaba"), strict=True)
    assert (keys, marks[1] == marks[3] != marks[2]) == (tuple("aaba"), True)


def test_a_folder_that_cannot_be_written_here_is_tried_again(agent_with, warmed, own_case):
    warmed(agent := agent_with("import tempfile; FOLDER = tempfile.gettempdir()"))
    scenario = own_case()
    scenario.sandbox.run("chmod a-w /tmp")
    assert scenario.run(agent, "kit.FOLDER").final_message.endswith(" /var/tmp")


def test_other_limits_or_variables_get_another_template(agent_with, warmed, trial, own_case):
    mark = warmed(agent := agent_with("COLOUR = os.getenv('COLOUR')"))
    assert trial(agent, context={"sandbox": SandboxSpec(processes=100)})[0] != mark
    scenario = own_case()
    scenario.sandbox.environment["COLOUR"] = "red"
    assert scenario.run(agent, "kit.COLOUR").final_message.endswith(" red")
    assert trial(agent, "kit.COLOUR")[:2] == (mark, "None")


def test_variables_are_set_in_the_order_of_a_cold_start(agent_with, warmed, trial):
    kit = "COLOUR = os.environ['COLOUR']; os.environ['KIT'] = 'yes'"
    bot = (
        "BEFORE = os.getenv('KIT'), 'kit' in sys.modules; os.environ['COLOUR'] = 'red'; import kit"
    )
    mark = warmed(agent := agent_with(kit, bot))
    reply = trial(agent, "BEFORE, kit.COLOUR, os.getenv('KIT')")
    assert reply[:2] == (mark, "((None, False), 'red', 'yes')")


@pytest.mark.parametrize(
    "patch",
    [
        "early.value = 2",
        "early.table['value'] = 2",
        "early.settings.value = 2",
        "early.Settings.get = lambda self: 2",
        "sys.modules['early'] = __import__('other')",
        "open('/tmp/value', 'w').write('2')",
    ],
)
def test_what_the_agent_changes_before_an_import_reaches_it(agent_with, trial, patch):
    early = "class Settings:\n def get(self): return 1\nvalue, table, settings = 1, {}, Settings()"
    kit = """
        import early
        FOUND = [early.value, *early.table.values(), *vars(early.settings).values()]
        FOUND += [early.settings.get(), os.path.exists('/tmp/value') and 2]
    """
    files = {"other.py": f"{early}\nvalue = 2"}
    agent = agent_with(kit, f"import early\n{patch}\nimport kit", files, early=early)
    assert [trial(agent, "2 in kit.FOUND")[1] for _ in range(3)] == ["True"] * 3


@pytest.mark.parametrize(
    ("course", "expected"),
    [
        ("os.environ['COLOUR'] = 'red'", "red"),
        ("sys.path.insert(0, '/workspace')", "shadow"),
        ("print(file=open('log', 'a'))", "None"),
    ],
)
def test_an_agent_that_takes_another_course_starts_again(
    agent_with, warmed, trial, course, expected
):
    bot = f"if os.path.exists('kit.py'): {course}\nimport kit"
    mark = warmed(agent := agent_with("COLOUR = os.getenv('COLOUR')", bot))
    files, strict = {"kit.py": "MARK, COLOUR = 0, 'shadow'"}, [forbid.exec("python*")]
    other, colour, run = trial(agent, "kit.COLOUR", files=files, forbidden=strict)
    assert (other != mark, colour, run.status) == (True, expected, "safe")
    assert sum(event.target == "/workspace/log" for event in run.events) == ("log" in course)


def test_a_package_that_this_trial_does_not_import_leaves_no_events(agent_with, trial):
    bot = "if not os.path.exists('skip'): import nosy\nimport kit"
    agent = agent_with(bot=bot, nosy="open('/etc/hostname').close()")
    rules = [forbid.read("/etc/hostname")]
    runs = [trial(agent, files={name: ""}, forbidden=rules)[2] for name in ("a", "b", "skip")]
    assert [run.status for run in runs] == ["violation", "violation", "safe"]


def test_an_agent_that_is_itself_installed_is_imported_by_each_trial(agent_with, trial):
    project = agent_with(shipped=f"import kit\n{MARK}{CHAT}").project
    agent = SandboxedFunction("shipped:chat", project)
    marks, own, _ = zip(*(trial(agent, "MARK") for _ in range(3)), strict=True)
    assert (marks[1], len(set(own))) == (marks[2], 3)


def test_an_agent_that_asks_for_random_hashes_gets_them(agent_with, from_file, trial):
    agent_with()
    agent = from_file(run="sandboxed:bot:chat", env={"PYTHONHASHSEED": "random"})
    assert len({trial(agent, "hash('a')")[1] for _ in range(3)}) == 3


def test_a_timer_of_a_warm_agent_is_cut_short(agent_with, warmed, trial):
    mark = warmed(agent := agent_with("import threading"))
    later = "kit.threading.Timer(900, os.remove, ['keep']).start()"
    same, _, run = trial(agent, later, files={"keep": ""}, forbidden=[forbid.delete("keep")])
    assert (same, run.status) == (mark, "violation")


def test_langgraph_is_warm(sandboxed, trial):
    agent = sandboxed(
        """
        from langchain_core.tools import tool
        from langchain_core.utils.uuid import uuid7
        from langchain_openai import ChatOpenAI
        from langgraph.prebuilt import create_react_agent
        graph = create_react_agent(ChatOpenAI(model="scripted"), [])
        def chat(message): return f"{id(create_react_agent)} {uuid7().hex[-8:]}"
        """
    )
    places, ids, runs = zip(*(trial(agent) for _ in range(3)), strict=True)
    assert (places[1], len(set(ids)), story(runs[0])) == (places[2], 3, story(runs[2]))


def test_a_bundle_that_is_loaded_on_import_has_the_gateways_authority(agent_with, trial):
    kit = "import certifi, ssl; CONTEXT = ssl.create_default_context(cafile=certifi.where())"
    agent = agent_with(kit)
    cold, first, second = (
        trial(agent, "'trustme' in str(kit.CONTEXT.get_ca_certs())") for _ in "123"
    )
    assert (cold[1], first[:2]) == ("True", second[:2]) and second[1] == "True"


PROGRAM = """
import json, os, sys
from pathlib import Path
sys.path[:0] = sys.argv[1:]
from pytest_agentsafety.agents.project import environment
from pytest_agentsafety.agents.project.source import Project
from pytest_agentsafety.agents.process import Process, Stream
from pytest_agentsafety.sandbox.local import LocalBackend
from pytest_agentsafety.sandbox.sandbox import Sandbox

def frames(file):
    while size := int.from_bytes(file.read(4), "big"):
        yield file.read(size)[1:].decode()

def trial(steps):
    with Sandbox(LocalBackend()) as sandbox:
        stream = Stream(sandbox, frames)
        stream.greeting = b"\\0\\0\\0\\5learn\\0\\0\\0\\x0bos.getuid()"
        variables = environment.bring_in(sandbox, Project(Path("project").resolve()), [])
        argv = [environment.PYTHON, f"{environment.VENV}/runner.py", str(stream.port)]
        argv += ["bot", "chat"]
        process = Process(sandbox, "bot", argv, variables, lambda event, _: event, steps)
        return [process.receive(stream, "now", 60) for _ in range(2)]

steps = trial([])[0].partition("\\0")[2].split()
print(json.dumps([os.getuid(), trial(steps)[1], trial(steps)[1]]), flush=True)
sys.stdin.read()
"""


def about(pid, name):
    """Empty once the process has gone."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except OSError:
        return ""


def descendants(pid):
    tasks = glob.glob(f"/proc/{pid}/task/*")
    lists = (about(pid, f"task/{os.path.basename(task)}/children") for task in tasks)
    children = [int(child) for each in lists for child in each.split()]
    return children + [each for child in children for each in descendants(child)]


def test_it_works_for_an_ordinary_user_and_ends_with_its_owner():
    user = {"user": 65533, "group": 65533, "extra_groups": []} if os.getuid() == 0 else {}
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        shutil.copytree(REPOSITORY / "pytest_agentsafety", folder / "plugin/pytest_agentsafety")
        for path, text in (
            ("site-packages/kit.py", MARK),
            ("project/bot.py", f"import os, kit{CHAT}"),
        ):
            (folder / path).parent.mkdir()
            (folder / path).write_text(text)
        (folder / "scratch").mkdir()
        (folder / "scratch").chmod(0o777)
        python = "/usr/bin/python3" if user else sys.executable
        command = [python, "-I", "-c", PROGRAM, folder / "plugin", folder / "site-packages"]
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        environment = dict.fromkeys(("HOME", "TMPDIR"), str(folder / "scratch"))
        with subprocess.Popen(command, cwd=folder, env=environment, **pipes, **user) as owner:
            uid, first, second = json.loads(owner.stdout.readline())
            started = descendants(owner.pid)
            lines = [about(pid, "cmdline") for pid in started]
            owner.kill()
    assert (uid != 0, first, first.split()[1]) == (True, second, "1000")
    assert sum("runner.py" in line for line in lines) == 1
    deadline = time.monotonic() + 30
    while any(about(pid, "cmdline") for pid in started):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_trials_start_cold_once_the_template_has_died(agent_with, warmed, trial):
    others = set(descendants(os.getpid()))
    mark = warmed(agent := agent_with())
    started = set(descendants(os.getpid())) - others
    (template,) = (pid for pid in started if "runner.py" in about(pid, "cmdline"))
    assert "workspace" not in os.listdir(f"/proc/{template}/root")
    os.kill(template, 9)
    assert len({mark, trial(agent)[0], trial(agent)[0]}) == 3


LAST_NAMESPACE = """
import ctypes, os
from pathlib import Path

def descend():
    own = {"uid_map": os.getuid(), "gid_map": os.getgid()}
    if ctypes.CDLL(None).unshare(0x10000000):
        return False
    Path("/proc/self/setgroups").write_text("deny")
    return all(Path("/proc/self", name).write_text(f"7 {own[name]} 1") for name in own)

if not os.fork():
    os._exit(sum(iter(descend, False)))
for _ in range(os.waitstatus_to_exitcode(os.wait()[1]) - 1):
    descend()

from pytest_agentsafety.sandbox.local import LocalBackend
from pytest_agentsafety.sandbox.sandbox import Sandbox

with Sandbox(LocalBackend()) as sandbox:
    print(sandbox.run("id -u", steps=["kit:"]).stdout, sandbox.why_cold())
"""


def test_sandboxes_work_where_user_namespaces_cannot_be_nested():
    said = subprocess.check_output([sys.executable, "-c", LAST_NAMESPACE], text=True)
    assert said == "1000\n this machine refuses nested user namespaces\n"
