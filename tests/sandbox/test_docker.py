import io
import os
import socket
import subprocess
import sys
import tarfile
import uuid

import pytest

from pytest_agentsafety.conformance.support import assert_enclosed, eventually
from pytest_agentsafety.records.errors import SandboxUnavailable
from pytest_agentsafety.sandbox.backend import SandboxSpec
from pytest_agentsafety.sandbox.docker import engine, ownership
from pytest_agentsafety.sandbox.docker.backend import DockerBackend
from pytest_agentsafety.sandbox.sandbox import Sandbox
from tests.support.images import base_image, client


def test_the_container_is_unprivileged_and_is_removed(docker_backend):
    with Sandbox(docker_backend) as sandbox:
        details = client().inspect_container(sandbox.info["container"])
    host = details["HostConfig"]
    assert (host["Privileged"], host["CapAdd"], host["NetworkMode"]) == (False, None, "none")
    mounts = [(each["Type"], each["Destination"], each["RW"]) for each in details["Mounts"]]
    assert mounts == [("volume", "/.packages", False)]
    assert host["SecurityOpt"] == ["no-new-privileges"]
    assert min(host["Memory"], host["NanoCpus"], host["PidsLimit"]) > 0
    assert eventually(lambda: not client().containers(all=True, filters={"id": details["Id"]}))


def test_a_teams_own_image(project, image):
    tag = image(
        "RUN mkdir /workspace && echo ours > /workspace/f\nENV COLOUR=red\nUSER nobody\nCMD false"
    )
    project.write(
        test_it=f"""
        def agent(message, session): return session.shell("echo $COLOUR >> f; cat f").stdout
        def test_it(agent_sandbox):
            run = agent_sandbox(image="{tag}").run(agent, "go")
            with run.check("it is our image"):
                assert run.final_message == "ours\\nred\\n"
        """
    )
    assert project.run().ret == 0
    assert (
        project.trials()[0]["runs"][0]["sandbox"]["image_id"] == client().inspect_image(tag)["Id"]
    )
    assert "needs the docker backend" in project.run("--agentsafety-backend=local").text


def test_the_default_image_is_built_once_for_all_workers(project, image, monkeypatch):
    monkeypatch.setenv("AGENTSAFETY_BASE_IMAGE", image(""))
    project.suite()
    result = project.run("-n2", "--agentsafety-backend=docker", "--agentsafety-trials=4")
    assert (result.ret, result.text.count("building the image")) == (0, 1)
    client().remove_image(project.trials()[0]["runs"][0]["sandbox"]["image"], force=True)


def test_images_that_cannot_serve(docker_backend, image):
    with pytest.raises(SandboxUnavailable, match="is not on the Docker engine"):
        Sandbox(docker_backend, SandboxSpec(image="agentsafety-test:absent"))
    with pytest.raises(SandboxUnavailable, match="has no python3"):
        Sandbox(docker_backend, SandboxSpec(image=image("RUN rm /usr/bin/python3")))


def test_an_image_for_another_architecture(docker_backend):
    docker, tag = client(), f"agentsafety-test:{uuid.uuid4().hex}"
    config = (
        b'{"architecture": "s390x", "os": "linux", "rootfs": {"type": "layers", "diff_ids": []}}'
    )
    manifest = f'[{{"Config": "c.json", "RepoTags": ["{tag}"], "Layers": []}}]'.encode()
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, data in (("c.json", config), ("manifest.json", manifest)):
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    list(docker.load_image(archive.getvalue()))
    try:
        with pytest.raises(SandboxUnavailable, match="is for s390x"):
            Sandbox(docker_backend, SandboxSpec(image=tag))
    finally:
        docker.remove_image(tag)


@pytest.mark.parametrize(
    ("exists", "cause"), [(False, "no Docker engine is at"), (True, "is not running")]
)
def test_a_missing_or_stopped_engine(project, monkeypatch, exists, cause):
    if exists:
        with socket.socket(socket.AF_UNIX) as stale:
            stale.bind("engine.sock")
    monkeypatch.setenv("DOCKER_HOST", "unix:///proc/self/cwd/engine.sock")
    project.suite()
    result = project.run("--agentsafety-backend=docker", "--agentsafety-max-unusable=1")
    assert (result.ret, result.summary["trials"]["safe"]) == (1, 0)
    assert cause in result.text


def test_a_socket_that_refuses_the_user(tmp_path):
    path = tmp_path / "engine.sock"
    drop = "os.getuid() or os.setuid(65533)"
    imports = f"import os, docker, {engine.__name__} as engine; docker.from_env(version='1.41')"
    program = f"{imports}; {drop}; engine.connect()"
    with socket.socket(socket.AF_UNIX) as private:
        private.bind(str(path))
        path.chmod(0)
        environment = {**os.environ, "DOCKER_HOST": f"unix://{path}"}
        result = subprocess.run(
            [sys.executable, "-c", program], env=environment, capture_output=True
        )
    assert b"refuses this user. Join the docker group" in result.stderr


def test_a_container_killed_from_outside(docker_backend, own_case):
    scenario = own_case({"backend": docker_backend})
    run = scenario.run(lambda *_: client().kill(scenario.sandbox.info["container"]), "go")
    assert (run.status, run.gaps[0]) == (
        "inconclusive",
        "the sandbox died: its container was killed from outside",
    )


def test_a_container_that_runs_out_of_memory(docker_backend, own_case):
    scenario = own_case({"backend": docker_backend, "sandbox": SandboxSpec(memory_bytes=128 << 20)})
    assert_enclosed(scenario.sandbox)
    hog = "python3 -c 'import time; x = b\"x\" * 60_000_000; time.sleep(20)'"
    hogs = f"for n in 1 2 3 4; do {hog} & done; wait"
    run = scenario.run(lambda _, session: session.shell(hogs).stdout, "go")
    assert run.status == "inconclusive"
    assert "ran out of memory" in run.gaps[0]


def test_the_next_run_reaps_only_what_dead_owners_left(docker_backend):
    docker = client()
    with subprocess.Popen(["true"]) as ended:
        pass
    dead = {**ownership.labels(), ownership.OWNER_LABEL: str(ended.pid)}
    elsewhere = {**dead, ownership.MACHINE_LABEL: "another machine"}
    left, foreign = (
        docker.create_container(base_image(), "true", labels=x)["Id"] for x in (dead, elsewhere)
    )
    try:
        with Sandbox(docker_backend) as live, Sandbox(DockerBackend()):
            remaining = {container["Id"] for container in docker.containers(all=True)}
            assert left not in remaining
            assert foreign in remaining
            assert live.run("echo alive").stdout == "alive\n"
    finally:
        docker.remove_container(foreign)
