"""Runs `python -m MODULE` in a fork of a process that has done the slow imports already.

Most of the time of a short pytest session goes to importing. The fork is still a process of its
own, with its own folder, variables, output and exit.
"""

import atexit
import functools
import gc
import importlib
import json
import os
import pkgutil
import runpy
import select
import signal
import subprocess
import sys

_LIBRARIES = ("pytest", "execnet", "httpx", "jinja2", "jsonschema", "yaml")
# pytest wants to import its plugins itself. No lower layer imports these two.
_TOP_LAYERS = ("pytest_agentsafety.plugin", "pytest_agentsafety.commands")


@functools.cache
def _server():
    clean = {name: os.environ[name] for name in ("PATH", "LANG") if name in os.environ}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    server = subprocess.Popen([sys.executable, "-I", __file__], env=clean, **pipes)
    atexit.register(server.communicate)
    return server


def run(module, arguments, stdout, stderr, timeout):
    """In this process's folder and environment, with output to two files. Returns the exit code."""
    request = [[module, *arguments], os.getcwd(), dict(os.environ), str(stdout), str(stderr)]
    server = _server()
    server.stdin.write(json.dumps(request).encode() + b"\n")
    child = int(server.stdout.readline())
    ended = False
    try:
        ended = select.select([server.stdout], [], [], timeout)[0]
    finally:
        if not ended:
            os.kill(child, signal.SIGKILL)
        exit_code = int(server.stdout.readline())
    assert ended, f"{module} ran for more than {timeout} seconds"
    return exit_code


def _preload():
    for name in _LIBRARIES:
        importlib.import_module(name)
    for layer in map(importlib.import_module, _TOP_LAYERS):
        for module in pkgutil.iter_modules(layer.__path__, f"{layer.__name__}."):
            importlib.import_module(module.name)
    package = sys.modules["pytest_agentsafety"]
    for name in package.__all__:
        getattr(package, name)
    for name in [name for name in sys.modules if name.startswith((*_TOP_LAYERS, "xdist"))]:
        del sys.modules[name]
    gc.freeze()


def _serve():
    """Returns a request in each fork, and ends the server when its input does."""
    for line in open(0, closefd=False):  # noqa: SIM115
        child = os.fork()
        if not child:
            return json.loads(line)
        os.write(1, b"%d\n" % child)
        os.write(1, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    sys.exit()


def _become(argv, folder, environment, stdout, stderr):
    writing = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
    for number, file in enumerate(
        [(os.devnull, os.O_RDONLY), (stdout, writing), (stderr, writing)]
    ):
        os.dup2(os.open(*file), number)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    os.environ["PYTHONPATH"] = folder  # as pytester does
    sys.path.insert(0, folder)
    sys.argv = argv
    runpy.run_module(argv[0], run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _preload()
    _become(*_serve())
