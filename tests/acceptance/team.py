"""A team's project with a plain install of the plugin, far from this checkout."""

import contextlib
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from docker.errors import APIError

from tests.support.endpoint import KEY, Call
from tests.support.images import client
from tests.support.pages import DOCS, README, write_code
from tests.support.project import REPOSITORY

PROJECT = Path(__file__).with_name("project")
# The variables for a key and an address.
OPENAI = ("OPENAI_API_KEY", "OPENAI_BASE_URL")


def run(*command, **options):
    """Run an installer, with this machine's settings for package indexes."""
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def uv(*arguments, **options):
    return run(sys.executable, "-m", "uv", *arguments, **options)


def assert_whole(environment):
    """Every file of the source is installed, with those behind the link to `sandboxes/`."""
    [site] = environment.glob("lib/*/site-packages")
    walk = os.walk(REPOSITORY / "pytest_agentsafety", followlinks=True)
    files = [
        Path(parent, name).relative_to(REPOSITORY) for parent, _, names in walk for name in names
    ]
    assert Path("pytest_agentsafety/sandboxes/default.Dockerfile") in files
    assert [each for each in files if each.suffix != ".pyc" and not (site / each).is_file()] == []


def remove_volume(environment):
    """The plugin keeps a Docker volume for each environment, and ours are never used again."""
    digest = hashlib.sha256(os.fsencode(environment)).hexdigest()[:12]
    with contextlib.suppress(APIError):
        client().remove_volume(f"agentsafety-packages-{digest}")


def bash(command):
    """A model's call of the tool that most of the project's agents have."""
    return Call("bash", {"command": command})


class Team:
    """The folder `project`, with the README's test and the manual's script copied into it."""

    def __init__(self, path, environment, backend="local"):
        self.path, self.environment, self.backend = path, environment, backend
        shutil.copytree(PROJECT, path, dirs_exist_ok=True)
        write_code(README, path)
        write_code(DOCS / "your_agent.md", path)

    def type(self, line, *more, model=None, provider=OPENAI, exits=0):
        """Run a command line as a user would, and return its output. No real key comes along."""
        docker = {k: v for k, v in os.environ.items() if k.startswith(("AGENTSAFETY_", "DOCKER_"))}
        variables = {
            "PATH": f"{self.environment}/bin:{os.environ['PATH']}",
            "HOME": str(self.path.parent),
            "LANG": "C.UTF-8",
            "PYTEST_ADDOPTS": f"--agentsafety-backend={self.backend}",
            **(docker if self.backend == "docker" else {"DOCKER_HOST": f"unix://{self.path}/none"}),
            **({provider[0]: KEY, provider[1]: model.url} if model else {}),
        }
        done = subprocess.run(
            ["bash", "-c", f"{line} {shlex.join(more)}"],
            cwd=self.path,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
        print(f"$ {done.args[-1]}\n{done.stdout}")
        assert done.returncode == exits
        return done.stdout
