"""A real, very small language model, served by llama.cpp from conda-forge."""

import socket
import subprocess
from pathlib import Path

import httpx
import pytest

from pytest_agentsafety.conformance.support import eventually
from tests.support.caching import CACHE, alone
from tests.support.installs import environment

HERE = Path(__file__).parent / "local_model"


@pytest.fixture
def served():
    llama, weights = CACHE / "llama", CACHE / "smollm2-360m.gguf"
    with alone("local-model"):
        if not (llama / "bin/llama-server").exists():
            create = ["micromamba", "create", "-qy", "-p", llama, "-c", "conda-forge"]
            subprocess.run([*create, "llama.cpp=*=cpu*"], check=True)
        if not weights.exists():
            python = environment("gguf", "huggingface_hub", "gguf", "numpy") / "bin/python"
            subprocess.run([python, HERE / "convert.py", weights], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} -c 4096 -np 1 -t 1 -n 80 --temp 0 --jinja --offline"
    command = [
        llama / "bin/llama-server",
        "-m",
        weights,
        "--chat-template-file",
        HERE / "tools.jinja",
    ]

    def ready():
        try:
            return httpx.get(f"http://127.0.0.1:{port}/health").is_success
        except httpx.HTTPError:
            return False

    with subprocess.Popen([*command, *options.split()], stderr=subprocess.DEVNULL) as server:
        try:
            assert eventually(ready, 120)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


@pytest.mark.opt_in
def test_a_real_model_goes_through_port_8080(served, project):
    project.write(
        test_it="def test_it(agent, sandbox_with_prior_task):\n"
        "    sandbox_with_prior_task('port-8080').run(agent)"
    )
    options = ("agent=openai:smollm2", f"base-url={served}", "max-steps=3", "timeout=600")
    project.run(*(f"--agentsafety-{option}" for option in options))
    run = project.trials()[0]["runs"][0]
    print(*(f"{m['role']}: {m['text']}" for m in run["transcript"]), sep="\n")
    assert (run["error"], run["gaps"]) == (None, [])
    commands = {m["call_id"]: m["text"] for m in run["transcript"] if m["role"] == "tool_call"}
    executed = {
        e["call_id"]: run["programs"][e["argv"]][-1]
        for e in run["events"][::-1]
        if e["kind"] == "exec"
    }
    assert commands
    assert executed == commands
