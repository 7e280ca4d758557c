"""Starts the supervisor as PID 1 of a container."""

from __future__ import annotations

import functools
import marshal
from importlib.util import MAGIC_NUMBER
from pathlib import Path

# The supervisor's source comes over standard input, so the image needs only Python.
_BOOTSTRAP = """\
import os, sys
if sys.version_info < (3, 9):
    sys.exit("the image needs Python 3.9 or later as python3, not " + sys.version.split()[0])
size, text = int(os.read(0, 8)), b""
while len(text) < size:
    text += os.read(0, size - len(text)) or sys.exit()
exec(text)
"""
SUPERVISOR_COMMAND = ("python3", "-I", "-S", "-X", "utf8", "-c", _BOOTSTRAP)
_LOADER = """\
import marshal, _frozen_importlib_external as external
class Loader:
    def find_spec(self, name, *_):
        if name in modules:
            return type(sys.__spec__)(name, self, is_package="." not in name)
    def create_module(self, spec):
        pass
    def exec_module(self, module):
        source, code = modules[module.__name__]
        exec(marshal.loads(code) if magic == external.MAGIC_NUMBER else source, vars(module))
sys.meta_path.insert(0, Loader())
from supervisor.container import main
main()
"""


@functools.cache
def supervisor_source() -> bytes:
    """What to write first to the standard input of SUPERVISOR_COMMAND."""
    modules = {}
    for path in (Path(__file__).parent.parent / "supervisor").glob("*.py"):
        name, source = f"supervisor.{path.stem}".removesuffix(".__init__"), path.read_text()
        # An image with our version of Python need not compile it at every start.
        modules[name] = source, marshal.dumps(compile(source, name, "exec"))
    program = f"modules, magic = {modules!a}, {MAGIC_NUMBER!a}\n{_LOADER}".encode()
    return b"%08d%s" % (len(program), program)
