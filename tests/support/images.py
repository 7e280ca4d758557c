"""Makes a Debian base image from packages, so that the tests need no registry."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from pytest_agentsafety.records.errors import SandboxUnavailable
from pytest_agentsafety.sandbox.docker import engine
from tests.support.caching import alone

PACKAGES = "python3,python3-venv,git,procps,curl,sqlite3,mawk,ca-certificates"
LABEL = "agentsafety.test"


def client():
    try:
        return engine.connect()
    except SandboxUnavailable as error:
        pytest.skip(str(error))


def base_image():
    docker = client()
    # pip in a build must trust whatever pip on this machine trusts.
    bundle = Path(os.environ.get("PIP_CERT") or os.devnull).read_bytes()
    digest = hashlib.sha256(PACKAGES.encode() + bundle).hexdigest()[:12]
    name = f"agentsafety-test-base:{digest}"
    with alone("base-image"):
        if not docker.images(name):
            _import(docker, name, bool(bundle))
    return name


def _import(docker, name, with_certificates):
    if not shutil.which("mmdebstrap"):
        pytest.skip("the Docker tests make their base image with mmdebstrap, which is missing")
    options = ["--variant=apt", f"--include={PACKAGES}", "--dpkgopt=path-exclude=/usr/share/doc/*"]
    changes = [f"LABEL {LABEL}=base", "ENV PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"]
    if with_certificates:
        options.append(f"--customize-hook=upload {os.environ['PIP_CERT']} /usr/share/pip.crt")
        changes.append("ENV PIP_CERT=/usr/share/pip.crt")
    with tempfile.TemporaryDirectory() as folder:
        archive = f"{folder}/base.tar"
        subprocess.run(["mmdebstrap", "--quiet", *options, "bookworm", archive], check=True)
        repository, tag = name.split(":")
        docker.import_image_from_file(archive, repository, tag, changes)
