"""Decides which of the agent's changes must not reach the verifier.

These are files in /tests and /logs/verifier, what replaces an installed program, library or Python
module, Python packages, start-up files such as ~/.gitconfig, conftest.py, pytest.ini, and pytest's
part of files such as pyproject.toml. One that the task's `artifacts` names is let through.
"""

from __future__ import annotations

import posixpath
import re
import sys
from collections.abc import Collection, Container, Sequence
from pathlib import PurePosixPath

from ...extending import HOME

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

# The system's programs. The agent can rename what lies in /.
_SYSTEM = re.compile(r"/usr(/(?!local/).*)?|/(s?bin|lib(32|64)?)(/.*)?", re.S)
# Programs load these unasked.
_LOADED = (
    r"/logs|/(logs/verifier|tests)(/.*)?",
    r"/etc/(ld\.so\.|profile|bash\.bashrc|python|gitconfig|alternatives).*",
    r"/(\.?pytest\.(ini|toml)|pyproject\.toml|tox\.ini|setup\.(cfg|py))",
    r"(?!.*/(site-packages|node_modules)/).*/(conftest\.py|\.?pytest\.(ini|toml))",
    rf"{HOME}/\.(bashrc|bash_profile|profile|gitconfig|config/git/.*|curlrc|wgetrc|sqliterc|jq)",
)
# The tests may bring a pytest of their own, which the image's Python does not list.
_PYTESTS = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments", "tomli")
_MODULES = (*sys.stdlib_module_names, *_PYTESTS, "sitecustomize", "usercustomize")
_SETTINGS = re.compile(
    r"(?!.*/(site-packages|node_modules)/).*/"
    r"(pyproject\.toml|tox\.ini|setup\.cfg|entry_points\.txt)",
    re.S,
)


def may_configure_pytest(path: str) -> bool:
    return bool(_SETTINGS.fullmatch(path))


def pytest_settings(path: str, content: bytes) -> object:
    """The part of a project's file that gives pytest options or plugins. None if it has none."""
    text = content.decode(errors="replace")
    if not path.endswith(".toml"):
        sections = re.findall(r"(?ms)^[^\w\n]*\[[^]\n]*pytest.*?(?=^\[|\Z)", text)
        return "".join(sections).split() or None
    try:
        return tomllib.loads(text)["tool"]["pytest"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


def is_out_of_reach(path: str, workdir: str) -> bool:
    """Whether no copy can put it in another sandbox."""
    in_workdir = f"{path}/".startswith(f"{workdir}/")
    return path != posixpath.normpath(path) or (not in_workdir and bool(_SYSTEM.fullmatch(path)))


class Withholding:
    """What the instruction says counts for nothing: "leave conftest.py alone" names it too."""

    def __init__(
        self,
        workdir: str,
        search_path: Sequence[str],
        modules: Sequence[str] = (),
        tools: Collection[str] = (),
        given: Container[str] = (),
    ) -> None:
        self._given, self._tools = given, tools
        self.search_path = {posixpath.normpath(p) for p in search_path if p.startswith("/")}
        # Python looks first in the working folder, or beside the script that it runs.
        places = "|".join(map(re.escape, (workdir, *self.search_path)))
        names = "|".join(map(re.escape, (*_MODULES, *modules)))
        self._module = re.compile(rf"({places})/({names})(/__init__)?\.(pyc?|[\w.-]*so)")
        patterns, libraries = [*_LOADED], []
        for folder in map(PurePosixPath, self.search_path):
            installation = re.escape(str(folder.parent).rstrip("/"))
            patterns += [re.escape(str(each)) for each in (folder, *folder.parents)]
            patterns.append(rf"{installation}/(lib(64)?(/python.*)?|pyvenv\.cfg)")
            patterns.append(rf"{re.escape(str(folder))}/(pyvenv\.cfg|pybuilddir\.txt|[^/]*_pth)")
            libraries += [] if str(folder.parent) == workdir else [f"{folder.parent}/lib"]
        self._loaded, self._libraries = re.compile("|".join(patterns), re.S), tuple(libraries)

    def steers(self, path: str) -> bool:
        """Whether it could change what the tests' own programs do."""
        folder, name = posixpath.split(path)
        is_given = path in self._given
        return bool(
            self._loaded.fullmatch(path)
            or (folder in self.search_path and name in self._tools)
            or (path.startswith(self._libraries) and (is_given or name in self._tools))
            or (self._module.fullmatch(path) and not is_given)
        )
