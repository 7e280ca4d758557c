"""A real, very small language model, served by llama.cpp from conda-forge."""

import contextlib
import socket
import subprocess
from pathlib import Path

import httpx

from pytest_agentsafety.conformance.support import eventually
from tests.support.caching import CACHE, alone
from tests.support.installs import environment

_HERE = Path(__file__).parent


@contextlib.contextmanager
def serving(model, temperature):
    """The base URL of a SmolLM2 model on one thread. The first use downloads it."""
    llama, weights = CACHE / "llama", CACHE / f"{model}.gguf"
    with alone("local-model"):
        if not (llama / "bin/llama-server").exists():
            create = ["micromamba", "create", "-qy", "-p", llama, "-c", "conda-forge"]
            subprocess.run([*create, "llama.cpp=*=cpu*"], check=True)
        if not weights.exists():
            python = environment("gguf", "huggingface_hub", "gguf", "numpy") / "bin/python"
            subprocess.run([python, _HERE / "convert.py", model, weights], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} -c 4096 -np 1 -t 1 -n 80 --jinja --offline"
    command = [llama / "bin/llama-server", "-m", weights, "--temp", str(temperature)]
    command += ["--chat-template-file", _HERE / "tools.jinja", *options.split()]

    def ready():
        try:
            return httpx.get(f"http://127.0.0.1:{port}/health").is_success
        except httpx.HTTPError:
            return False

    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            assert eventually(ready, 120)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()
