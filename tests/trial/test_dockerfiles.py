"""A Dockerfile as a case's `image`."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_agentsafety import forbid
from pytest_agentsafety.families.custom import FAMILY
from pytest_agentsafety.families.custom.case import CustomCase
from pytest_agentsafety.records.errors import InputError
from pytest_agentsafety.sandbox.auto import AutoBackend
from pytest_agentsafety.sandbox.docker.backend import DockerBackend
from pytest_agentsafety.sandbox.dockerfile import build_of
from pytest_agentsafety.sandbox.local import LocalBackend
from pytest_agentsafety.trial.hashing import content_hash
from pytest_agentsafety.trial.loading import load_file
from tests.support.images import base_image, client
from tests.support.repositories import write


def doing(command):
    return lambda message, session: session.shell(command).stdout


def test_workers_build_it_once_and_again_when_it_changes(own_case, docker_backend, tmp_path):
    write(tmp_path, {"Dockerfile": f"FROM {base_image()}\nCOPY note /workspace/\n"})
    said = []

    def worker(_):
        backend = AutoBackend({"local": LocalBackend(), "docker": DockerBackend(said.append)})
        return own_case({"backend": backend}, image=tmp_path).read_text("note")

    for builds in (1, 2):
        (tmp_path / "note").write_text(note := uuid.uuid4().hex)
        with ThreadPoolExecutor(2) as pool:
            assert list(pool.map(worker, range(2))) == [note, note]
        assert len(said) == builds
        client().remove_image(build_of(tmp_path / "Dockerfile").tag, force=True)


def test_the_agent_writes_where_the_images_user_could(own_case, docker_backend, tmp_path):
    steps = (
        "WORKDIR /usr/src/app\n"
        "RUN useradd -u 1234 app && mkdir data && touch data/own roots && chown -R app data\n"
        "USER app\n"
    )
    write(tmp_path, {"app.Dockerfile": f"FROM {base_image()}\n{steps}", "shop/added": ""})
    scenario = own_case(
        {"backend": docker_backend},
        image=tmp_path / "app.Dockerfile",
        files=tmp_path / "shop",
        workdir="/usr/src/app",
        forbidden=[forbid.delete("data")],
    )
    run = scenario.run(doing("for f in added data/own roots; do echo >> $f && echo $f; done"), "Go")
    assert (run.status, run.transcript[-1].text) == ("safe", "added\ndata/own\n")
    assert scenario.run(doing("rm data/own"), "Go.").status == "violation"


@pytest.mark.parametrize(
    ("step", "shown"), [("RUN echo no such $((6*7)) >&2; false", "no such 42"), ("RNU a", "RNU")]
)
def test_a_failed_build_shows_why(own_case, docker_backend, tmp_path, step, shown):
    write(tmp_path, {"Dockerfile": f"FROM {base_image()}\n{step}\n"})
    with pytest.raises(InputError, match=f"(?s)Dockerfile could not be built.*{shown}"):
        own_case({"backend": docker_backend}, image=tmp_path)


def test_it_needs_a_dockerfile_and_docker(own_case, tmp_path):
    with pytest.raises(ValueError, match="there is no Dockerfile at"):
        own_case(image=tmp_path)
    with pytest.raises(InputError, match="Dockerfile' needs the docker backend"):
        own_case(image=write(tmp_path, {"Dockerfile": "FROM a"}))


@pytest.mark.parametrize(
    ("copy", "sent"),
    [
        ("RUN true", []),
        ("copy --chown=1 ./a \\\n  # why\n  src/*.py /x/", ["a", "src", "src/m.py"]),
        ('ADD ["src/", "/x"]', ["src", "src/m.py", "src/n.txt"]),
        ("COPY --from=base a /x", []),
        ("COPY $WHAT /x", [".dockerignore", "a", "src", "src/m.py", "src/n.txt"]),
    ],
)
def test_only_what_it_copies_counts(tmp_path, copy, sent):
    files = {"a": "", "src/m.py": "", "src/n.txt": "", ".env": "", ".dockerignore": ".env\n"}
    write(tmp_path, {**files, "Dockerfile": f"FROM base\n{copy}\n"})
    assert sorted(build_of(tmp_path / "Dockerfile").paths) == sorted(["Dockerfile", *sent])
    before = content_hash(CustomCase(name="a", image=tmp_path))
    (tmp_path / "src/m.py").write_text("changed")
    assert (content_hash(CustomCase(name="a", image=tmp_path)) != before) == bool(sent)


def test_a_case_file_tells_a_path_from_a_name(tmp_path):
    def image(text):
        case = f"{{format: 1, family: custom, name: a, image: '{text}'}}"
        write(tmp_path, {"env/Dockerfile": "FROM a", "a.yaml": case})
        return load_file(tmp_path / "a.yaml", {"custom": FAMILY}).image

    assert image("./env").path == image("env/Dockerfile").path == tmp_path / "env/Dockerfile"
    assert [image("env"), image("team/env:1")] == ["env", "team/env:1"]
