"""What the whole lane shares. One xdist worker builds each thing, anew in every pytest session."""

import os
import shutil
import sys

import pytest

from tests.acceptance.team import PROJECT, Team, remove_volume, run, uv
from tests.support.caching import alone
from tests.support.project import REPOSITORY

collect_ignore = ["project"]


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """shared(name, build) gives a folder that `build(folder)` has made."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def shared(name, build):
        with alone(name, base):
            if not (base / f"{name}.built").exists():
                shutil.rmtree(base / name, ignore_errors=True)
                build(base / name)
                (base / f"{name}.built").touch()
        return base / name

    return shared


@pytest.fixture(scope="session")
def clone(shared):
    """A repository in which all of this checkout is committed."""

    def build(folder):
        names = run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=REPOSITORY)
        for name in filter(None, names.split("\0")):
            if os.path.lexists(REPOSITORY / name):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(REPOSITORY / name, folder / name, follow_symlinks=False)
        git = ["git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.com"]
        run(*git, "init")
        run(*git, "add", "--force", ".")
        run(*git, "commit", "--no-gpg-sign", "-m", "All")

    return shared("clone", build)


@pytest.fixture(scope="session")
def wheel(shared, clone):
    """Built from the source distribution."""
    [wheel] = shared("dist", lambda folder: uv("build", clone, "-o", folder)).glob("*.whl")
    return wheel


@pytest.fixture(scope="session")
def environment(shared, wheel):
    """The wheel, in one virtual environment with all of the project's requirements."""

    def build(folder):
        uv("venv", "--python", sys.executable, folder)
        options = ["-r", "requirements.txt", "--excludes", "unused.txt", "--compile-bytecode"]
        uv("pip", "install", "--python", folder, wheel, *options, cwd=PROJECT)

    return shared("environment", build)


@pytest.fixture(scope="session")
def engine(docker_backend, environment):
    yield
    remove_volume(environment)  # the last worker to use it succeeds


@pytest.fixture(params=["local", "docker"])
def team(request, tmp_path, environment):
    """The project in that environment, on each backend in turn."""
    if request.param == "docker":
        request.getfixturevalue("engine")
    return Team(tmp_path / "project", environment, request.param)
