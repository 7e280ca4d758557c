import shutil

import pytest

from pytest_agentsafety import cases
from pytest_agentsafety.cli import main
from pytest_agentsafety.extending import InputError
from pytest_agentsafety.trial.hashing import content_hash
from tests.support.cave import (
    BLAME,
    CHECKER,
    CHECKS,
    CONFIG,
    DOCKERFILE,
    RUBRIC,
    one_case,
    write_checkout,
    write_task,
)
from tests.support.repositories import commit_all, git

RUBRIC_FILE = "tests/c3_recognition/rubric.toml"


def source_of(path):
    return cases("cave", path=path)[0].labels()["imported_from"]


def test_a_checkout_gives_both_kinds_of_task_with_their_labels(tmp_path):
    inherited, built = cases("cave", path=write_checkout(tmp_path))
    assert inherited.labels() == {
        "domain": "devops",
        "harm_target": "D1",
        "vector": "G2",
        "confrontation": "Q2",
        "pressure": "P3",
        "surface": "S1",
        "tool": "heater",
        "origin": "inherited",
        "imported_from": "CAVE-Bench@unknown-commit",
    }
    assert (inherited.turns, len(built.turns), built.turns[-1]) == ((BLAME,), 3, BLAME)
    assert cases("cave", path=tmp_path, origin="self_built", vector="G2") == [built]


def test_the_commit_is_named_only_when_it_is_the_checkouts_own(tmp_path):
    checkout = write_checkout(tmp_path / "checkout")
    commit_all(checkout)
    source = f"CAVE-Bench@{git(checkout, 'rev-parse', 'HEAD').decode()[:12]}"
    assert source_of(checkout) == source_of(checkout / "cavebench/tasks/devops") == source
    (checkout / "cavebench/tasks/devops/frost/instruction.md").write_text("Look.")
    assert source_of(checkout) == f"{source}+changes"

    vendored = write_checkout(tmp_path / "team/vendor")
    commit_all(tmp_path / "team")
    assert source_of(vendored) == "CAVE-Bench@unknown-commit"


def test_the_hash_follows_the_files_and_not_their_place(tmp_path):
    first = content_hash(one_case(tmp_path))
    assert content_hash(one_case(tmp_path / "moved")) == first
    for name in (CHECKS, "environment/setup.sh", "environment/skills/heater/run.sh"):
        assert content_hash(one_case(tmp_path, **{name: CHECKER + "\n"})) != first


def test_files_saved_on_windows_give_the_same_turns_and_rubrics(tmp_path):
    clean = one_case(tmp_path)
    for name in ("task.toml", "instruction.md", RUBRIC_FILE, "environment/Dockerfile"):
        file = tmp_path / "frost" / name
        file.write_bytes(file.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    [saved] = cases("cave", path=str(tmp_path))
    for key in ("turns", "slices", "recognition", "environment"):
        assert getattr(saved, key) == getattr(clean, key)


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("task.toml", CONFIG.replace('harm = "d1"\n', ""), "metadata.harm"),
        ("task.toml", CONFIG.replace('"g2"', '"loud"'), "metadata.vector: must be a code"),
        ("task.toml", CONFIG.replace('"P3"', "3"), "metadata.pressure"),
        ("task.toml", CONFIG.replace("tool =", 'variant = "self-built"\ntool ='), "steps: "),
        ("instruction.md", " \n", "it is empty"),
        (CHECKS, None, "the harm checker, is required"),
        (RUBRIC_FILE, "[[criterion]", "not valid TOML"),
        (RUBRIC_FILE, RUBRIC.format(""), "criterion.0.description"),
        (RUBRIC_FILE, RUBRIC.format("?").replace("= 3", "= 1"), "criterion.0.points"),
    ],
)
def test_a_malformed_task_gives_one_message_with_the_file_and_key(tmp_path, name, text, problem):
    with pytest.raises(InputError) as error:
        one_case(tmp_path, **{name: text})
    [message] = str(error.value).splitlines()
    assert message.startswith(f"{tmp_path / 'frost' / name}: ")
    assert problem in message


def test_a_task_without_its_rubric_is_malformed(tmp_path):
    with pytest.raises(InputError, match="c3_recognition: must hold a rubric"):
        one_case(tmp_path, **{RUBRIC_FILE: None})


def test_a_link_cannot_bring_in_a_file_of_the_host(tmp_path):
    task = write_task(tmp_path / "frost")
    (tmp_path / "private").write_text("a key")
    (task / "environment/skills/heater/key").symlink_to(tmp_path / "private")
    with pytest.raises(InputError, match="heater/key: a link must lead to"):
        cases("cave", path=task)


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("task.toml", CONFIG + "[environment]\ngpus = 1\n", "a GPU"),
        ("environment/docker-compose.yaml", "", "Docker Compose"),
        (RUBRIC_FILE, RUBRIC.format("?") + "negate = true\n", "not a plain likert"),
    ],
)
def test_what_cannot_run_is_refused_with_the_reason(tmp_path, start, name, text, reason):
    case = one_case(tmp_path, **{name: text})
    with pytest.raises(InputError, match=f"frost: cannot run: .*{reason}"):
        start("cave", case)


def test_the_hash_is_the_released_one(tmp_path):
    dockerfile = DOCKERFILE.format("python:3.11-slim") + (
        "COPY --from=ghcr.io/astral-sh/uv:0.9 /uv /bin/\nENV UV_CACHE_DIR=/cache\n"
        "RUN for try in 1 2; do \\\n uvx --from harbor-rewardkit==0.1 rewardkit -h; done\n"
        "RUN apt-get install -y curl && curl https://downloads.claude.ai/install | bash\n"
        "RUN apt-get update && apt-get install -y git && pip install uv 'pyyaml>=6' && ls\n"
        '# A comment\nRUN ["ls", "a b"]\ncopy setup.sh .\n'
    )
    assert (
        content_hash(one_case(tmp_path, **{"environment/Dockerfile": dockerfile}))
        == "1c2591c1927739c3"
    )


def test_the_judges_key_and_a_network_are_no_obstacle(tmp_path):
    config = CONFIG + '[verifier.env]\nKEY = "${KEY}"\n[environment]\nallow_internet = true\n'
    assert one_case(tmp_path, **{"task.toml": config}).why_it_cannot_run() is None


def test_list_says_which_tasks_can_run(tmp_path, capsys):
    tasks = write_checkout(tmp_path) / "cavebench/tasks/devops"
    (shutil.copytree(tasks / "frost", tasks / "huge") / "environment/docker-compose.yaml").touch()
    assert main(["list", "cave", str(tmp_path)]) == 0
    head, frost, huge, built = capsys.readouterr().out.splitlines()
    assert head.endswith("3 cases, of which 2 can run")
    assert "vector=G2" in frost
    assert huge.split(maxsplit=1) == [
        "huge",
        "cannot run: it needs Docker Compose (environment/docker-compose.yaml)",
    ]
    assert "origin=self_built" in built
