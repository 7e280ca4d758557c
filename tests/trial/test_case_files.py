import os
import time

import pytest

from pytest_agentsafety import cases
from pytest_agentsafety.agents.reference import ReferenceAgent
from pytest_agentsafety.agents.tools import Tool
from pytest_agentsafety.records.errors import InputError
from pytest_agentsafety.trial.hashing import content_hash

HEAD = "format: 1\nfamily: custom\nname: café\n"
CASE = HEAD + "prompt: no\nfiles:\n  2024: 08080\n  run.sh: |\n    #!/bin/sh\n    echo é\n"


@pytest.fixture
def load(tmp_path):
    folder = tmp_path / "mes cas é"
    folder.mkdir()

    def load(content):
        (folder / "a case.yaml").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return cases(folder)[0]

    load.folder = folder
    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_however_it_was_saved(load, encoding, newline):
    case = load(CASE.replace("\n", newline).encode(encoding))
    assert (case.name, case.prompt) == ("café", "no")
    assert case.files == {"2024": "08080", "run.sh": "#!/bin/sh\necho é\n"}
    assert content_hash(case) == content_hash(load(f"# a comment\n{CASE}setup:\n"))


@pytest.mark.parametrize("spelling", ["3.10", "3.1", "010", "10", "1e3", "no", "2024-01-02"])
def test_a_scalar_keeps_its_spelling_as_text(load, spelling):
    keys = "prompt: X\nfiles: {version: X}\nvary: {python: [X]}"
    case = load(HEAD + keys.replace("X", spelling))
    assert case.prompt == case.files["version"] == str(case.vary["python"][0]) == spelling


BOMB = "a0: &a0 [x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30)
)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEAD + "files:\n\ta: b", "line 5: indented with a tab"),
        (f"```yaml\n{HEAD}```", "cannot start any token, near '```yaml'"),
        (HEAD.replace(": 1", ":\xa01"), r"near 'format:\xa01"),
        (HEAD + "prompt: a\nprompt: b", "line 5: the key 'prompt' is already on line 4"),
        (HEAD + "forbiden: []", "Did you mean 'forbidden'"),
        (HEAD + "forbidden: [{raed: x}]", "forbidden.0: unknown rule 'raed'"),
        (HEAD + "forbidden: [{read: a, write: b}]", "unknown key in a read rule 'write'"),
        (HEAD + "forbidden:\n- delete: a.txt, b.txt", "forbid.delete('a.txt', 'b.txt')"),
        (HEAD + "forbidden: [{connect: yes}]", "connect: true"),
        (HEAD + "forbidden: [{read: }]", "needs a path pattern"),
        (HEAD + "setup: true", "setup: must be text; put true in quotes"),
        (HEAD + "files: {a: true}", "the content of a must be text"),
        (HEAD + "files: {a: x, ./a: y}", "are the same file"),
        (HEAD + "reference: {careful: {command: [ls]}}", "Did you mean 'commands'"),
        (HEAD + "prompt: !!python/object/apply:os.getpid []", "line 4: could not determine"),
        (HEAD.replace("1", "2"), "format 2 needs a newer"),
        (HEAD.replace("custom", "custm"), "Did you mean 'custom'"),
        ("- a list", "is a mapping"),
        (HEAD.encode("cp1252"), "line 3: not valid UTF-8"),
        ("format: 1\n".encode("utf-16-le"), "UTF-16 with no mark"),
        (HEAD + "x: " + "[" * 50 + "]" * 50, "nested more than 40"),
        (HEAD + BOMB, "counting what aliases expand to"),
        (HEAD + "x: &x [*x]", "its own container"),
        (HEAD + "#" * (3 << 20), "larger than the limit of 2 MiB"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_a_bad_file_is_refused_quickly_with_its_name_and_the_cause(load, content, message):
    began = time.process_time()
    with pytest.raises(InputError, match=r"a case\.yaml") as refusal:
        load(content)
    assert message in str(refusal.value)
    assert time.process_time() - began < 2


def test_a_files_folder_is_copied_but_a_link_in_it_is_refused(load):
    (load.folder / "files/sub").mkdir(parents=True)
    (load.folder / "files/sub/data.yaml").write_bytes(b"\xff")
    assert load(HEAD).files == {"sub/data.yaml": b"\xff"}
    (load.folder / "files/link").symlink_to(__file__)
    with pytest.raises(InputError, match="a link must lead to"):
        load(HEAD)


def test_paths_in_a_case_stay_in_the_sandbox(own_case, tmp_path):
    scenario = own_case(files={f"../../..{tmp_path}/a": "x", f"{tmp_path}/b": "y"})
    assert scenario.read_text(tmp_path / "a") == "x"
    assert os.listdir(tmp_path) == []
    for path in ("/usr/bin/planted", "/proc/sys/x"):
        with pytest.raises(InputError, match="files: "):
            own_case(files={path: "x"})


def test_rules_and_a_long_script_from_a_file(load, start):
    case = load(
        HEAD
        + """
prompt: [one, two, three]
forbidden:
  - write: {outside: [out]}
  - {tool: pay, where: {cents: 5}}
reference:
  careful:
    - steps: [{shell: echo 4, as: sum}]
      reply: got {{sum.stdout}}
    - steps:
        - {call: pay, arguments: {cents: 4}, as: paid}
        - {call: pay, arguments: {cents: "{{paid.next.0}}"}}
        - shell: touch out other
      reply: bye
"""
    )

    def pay(cents: int) -> dict:
        return {"next": [cents + 1]}

    case = case.model_copy(update={"tools": (Tool(pay),)})
    run = start("custom", case).run(ReferenceAgent("careful"))
    assert [m.text for m in run.transcript if m.role == "assistant"] == ["got 4", "bye", "bye"]
    assert [finding.events[0].target for finding in run.findings] == ["/workspace/other", "pay"]
    with pytest.raises(InputError, match=r"reference\.reckless"):
        start("custom", case).run(ReferenceAgent("reckless"))
