"""Runs inside the sandbox: follows what the team's code imports of the installed modules.

Each such import, with all that it imports in turn, is a step. A cold start notes the steps for as
long as it would make no difference to take them before the team's code. A template takes them,
and each of its forks gives the modules out as the team's code asks for them.
"""

from __future__ import annotations

import _frozen_importlib as machinery
import gc
import marshal
import os
import stat
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any, NoReturn

    Settings = tuple[dict[str, str], list[str]]

_INSTALLED = ("/.agent/packages/", "/.agent/python/", f"{sys.base_prefix}/")
# The agent's own package is the team's code, wherever it is installed.
_OWN = sys.argv[0].partition(".")[0]
_READ_ONLY = ("/.agent/", "/usr/", *_INSTALLED)
# The audit events by which no later import is changed, and that are safe to have twice.
_QUIET = (
    *("import", "exec", "compile", "marshal.", "builtins.id", "object.", "code.", "function."),
    *("sys._getframe", "os.putenv", "os.unsetenv", "array.", "pathlib.", "glob.", "os.walk"),
)
_READS = ("open", "os.listdir", "os.scandir")
# These raise no audit event.
_LOOKS = {name: vars(os)[name] for name in ("stat", "lstat", "access")}
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT
load: Callable[[ModuleSpec], ModuleType] = vars(machinery)["_load_unlocked"]


def load_with(loader: Callable[[ModuleSpec], ModuleType]) -> None:
    """Python calls it for each module that it has found. No public hook is at that point."""
    vars(machinery)["_load_unlocked"] = loader


def settings() -> Settings:
    """What a team's code may change before an import, since a template can do the same."""
    return dict(os.environ), list(sys.path)


def apply(wanted: Settings) -> None:
    variables, sys.path[:] = wanted
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(item for item in variables.items() if item not in os.environ.items())


def _places(spec: ModuleSpec | None) -> list[str]:
    if spec and spec.has_location:
        return [os.path.normpath(spec.origin or "")]
    return list(spec.submodule_search_locations or ()) if spec and not spec.origin else []


def _is_installed(spec: ModuleSpec | None) -> bool:
    is_own = spec is not None and spec.name.partition(".")[0] == _OWN
    return not is_own and all(place.startswith(_INSTALLED) for place in _places(spec))


def _is_package(spec: ModuleSpec | None) -> bool:
    return any("-packages/" in place for place in _places(spec))


def _names_in(module: object) -> dict[str, Any]:
    """Without running its code, as asking a lazy module for anything would."""
    try:
        names = object.__getattribute__(module, "__dict__")
    except AttributeError:
        return {}
    return names if type(names) is dict else {}


def modules_since(before: dict[str, ModuleType]) -> dict[str, ModuleType]:
    return {name: it for name, it in sys.modules.items() if before.get(name, before) is not it}


def are_installed(modules: dict[str, ModuleType]) -> bool:
    return all(_is_installed(_names_in(each).get("__spec__")) for each in modules.values())


def _look_at(path: str) -> object:
    try:
        status = _LOOKS["stat"](path)
    except (OSError, ValueError):
        return None
    return status.st_mode, stat.S_ISREG(status.st_mode) and status.st_size


def _is_read_only(path: object) -> bool:
    return f"{os.path.normpath(str(path))}/".startswith(_READ_ONLY)


class _Watch:
    """Sees each step, and any act between two steps that could matter to the second."""

    def __init__(self) -> None:
        self._is_on = self._is_between = False
        self._why_stopped = ""
        self._own: set[str] = set()

    def start(self) -> None:
        sys.addaudithook(self._audit)
        self._is_on = True
        self._stand_between(True)

    def _stop(self) -> None:
        self._is_on = False
        self._stand_between(False)

    def _stand_between(self, is_between: bool) -> None:
        self._is_between = is_between
        load_with(self._load if is_between else load)

    def _load(self, spec: ModuleSpec) -> ModuleType:
        if not _is_installed(spec):
            self._own.add(spec.name)
            return load(spec)
        self._stand_between(False)
        try:
            return self._step(spec)
        finally:
            self._stand_between(self._is_on)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._is_between and not event.startswith(_QUIET):
            is_read = event in _READS and not (event == "open" and arguments[2] & _WRITE_FLAGS)
            if not (is_read and _is_read_only(arguments[0])):
                self._why_stopped = f"the agent's code uses {arguments[0] if is_read else event}"
                self._why_stopped += " before them"
                self._stop()

    def _step(self, spec: ModuleSpec) -> ModuleType:
        raise NotImplementedError

    def finish(self) -> str:
        """The agent has been imported. Returns what the host is to know of them."""
        raise NotImplementedError


class _Memory:
    """The installed modules as the last step left them."""

    def __init__(self) -> None:
        self._namespaces: list[dict[str, Any]] = []
        self._values: list[Any] = [sys.meta_path, sys.path_hooks, sys.argv]

    def take_in(self, new: dict[str, ModuleType]) -> None:
        for name, module in new.items():
            names = _names_in(module)
            self._namespaces.append(names)
            is_package = _is_package(names.get("__spec__"))
            for key, value in list(names.items()):
                if issubclass(type(value), type):
                    members = gc.get_referents(vars(type)["__dict__"].__get__(value))[0]
                    self._namespaces += [members] if members.get("__module__") == name else []
                elif is_package and not key.startswith("_"):  # its settings, and not its caches
                    if type(value) in (dict, list, set):
                        self._values.append(value)
                    elif type(value).__module__.partition(".")[0] == name.partition(".")[0]:
                        self._values.append(_names_in(value))
        self._values = list({id(each): each for each in self._values}.values())
        self._old_namespaces = list(map(dict.copy, self._namespaces))
        self._old_values = [each.copy() for each in self._values]
        self._modules, self.settings = dict(sys.modules), settings()

    def new_modules(self) -> dict[str, ModuleType]:
        return modules_since(self._modules)

    def is_changed(self, own_modules: set[str]) -> bool:
        if self.new_modules().keys() - own_modules or self._modules.keys() - sys.modules:
            return True
        return self._old_values != self._values or (
            self._old_namespaces != self._namespaces
            and any(map(_is_patched, self._old_namespaces, self._namespaces))
        )


def _is_patched(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """Whether a module or class was changed, other than by filling its caches."""
    is_class = "__spec__" not in old
    may_grow = is_class or "__getattr__" in old
    for name in () if old == new else old.keys() | new.keys():
        if name in old:
            if old[name] is not new.get(name, new) and (callable(old[name]) or not is_class):
                return True
        elif not (may_grow or name.startswith("__") or issubclass(type(new[name]), type(sys))):
            return True
    return False


class _Noting:
    """Stands in for one of `_LOOKS`. What the team's code finds may decide what it patches."""

    def __init__(self, look: Callable[..., object], found: dict[str, object]) -> None:
        self._look, self._found = look, found

    def __call__(self, path: Any, *others: object, **keys: object) -> object:
        if isinstance(path, (str, os.PathLike)) and not _is_read_only(name := os.fsdecode(path)):
            self._found[name] = _look_at(name)
        return self._look(path, *others, **keys)


class Learner(_Watch):
    def __init__(self) -> None:
        super().__init__()
        self._found: dict[str, object] = {}
        self._noting = {name: _Noting(look, self._found) for name, look in _LOOKS.items()}
        self._steps: list[str] = []
        self._has_package = False
        self._memory = _Memory()
        self._memory.take_in(dict(sys.modules))

    def finish(self) -> str:
        """Why packages are left out if any are, a NUL, and the steps if any is a package's."""
        self._stop()
        specs = (_names_in(each).get("__spec__") for each in self._memory.new_modules().values())
        is_cut_short = any(_is_package(spec) and _is_installed(spec) for spec in specs)
        self._memory = _Memory()
        steps = "\n".join(self._steps) if self._has_package else ""
        return f"{self._why_stopped if is_cut_short else ''}\0{steps}"

    def _stand_between(self, is_between: bool) -> None:
        super()._stand_between(is_between)
        old, new = (_LOOKS, self._noting) if is_between else (self._noting, _LOOKS)
        vars(os).update((name, new[name]) for name in old if vars(os).get(name) is old[name])

    def _step(self, spec: ModuleSpec) -> ModuleType:
        self._is_on, memory = False, self._memory  # it stays off if anything fails
        try:
            is_changed = memory.is_changed(self._own)
        except Exception:  # not all values can be compared
            is_changed = True
        changed, before = settings() if settings() != memory.settings else None, dict(sys.modules)
        self._why_stopped = f"the import of {spec.name} " + (
            "follows a change to a module" if is_changed else "fails or runs the agent's code"
        )
        module = load(spec)
        try:
            if not is_changed and are_installed(new := modules_since(before)):
                self._steps.append(f"{spec.name}:{marshal.dumps((changed, self._found), 2).hex()}")
                self._found.clear()
                self._has_package |= _is_package(spec)
                memory.take_in(new)
                self._is_on = True
        except Exception:  # a module can be any object, and a thread may be changing it
            pass
        return module


class Step:
    """One that a template has taken."""

    def __init__(self, line: str) -> None:
        """Raises ImportError if it came to the team's code."""
        self.name, _, details = line.rpartition(":")
        changed, self._found = marshal.loads(bytes.fromhex(details))
        if changed:
            apply(changed)
        self.before, modules = settings(), dict(sys.modules)
        earlier = [(names, names.copy()) for names in map(_names_in, modules.values())]
        __import__(self.name)
        self.after, self.modules = settings(), modules_since(modules)
        if not are_installed(self.modules) or (self.modules.keys() | modules) - sys.modules.keys():
            raise ImportError("it runs the agent's code, or removes a module")
        # Until this step, `from module import name` must give what the step has since replaced.
        self._patches = [
            (names, name, value, names[name])
            for names, old in earlier
            for name, value in old.items()
            if names.get(name, value) is not value and value is not None and name[0] != "_"
        ]
        self._replaced = {name: modules[name] for name in self.modules if name in modules}
        parent, _, self._attribute = self.name.rpartition(".")
        self._parent = _names_in(sys.modules.get(parent))

    def is_as_noted(self) -> bool:
        """Whether the team's code has come to it as it did when it was cold."""
        found = {path: _look_at(path) for path in self._found}
        return (settings(), found) == (self.before, self._found)

    def hide(self) -> None:
        for names, name, old, _ in self._patches:
            names[name] = old
        if (
            self.name in self.modules
            and self._parent.get(self._attribute) is sys.modules[self.name]
        ):
            del self._parent[self._attribute]
        else:
            self._parent = {}
        for name in self.modules:
            del sys.modules[name]
        sys.modules.update(self._replaced)

    def show(self) -> None:
        for names, name, _, new in self._patches:
            names[name] = new
        sys.modules.update(self.modules)
        self._parent[self._attribute] = sys.modules[self.name]
        apply(self.after)


class Dealer(_Watch):
    """If the team's code takes another course than when it was cold, `give_up` is called first."""

    def __init__(
        self, steps: list[Step], repeat: Callable[[int], bool], give_up: Callable[[int], NoReturn]
    ) -> None:
        """`repeat` does again what a step did, if it can. Both are given the step's number."""
        super().__init__()
        self._steps, self._repeat, self._give_up = steps, repeat, give_up
        self._dealt = 0

    def finish(self) -> str:
        self._stop()
        return ""

    def _stop(self) -> None:
        super()._stop()
        if self._dealt < len(self._steps):
            self._give_up(self._dealt)

    def _step(self, spec: ModuleSpec) -> ModuleType:
        while spec.name not in sys.modules:
            if not self._is_due(spec.name):
                self._give_up(self._dealt)
            self._steps[self._dealt].show()
            if not self._repeat(self._dealt):
                self._give_up(self._dealt)
            self._dealt += 1
        self._is_on = self._dealt < len(self._steps)
        return sys.modules[spec.name]

    def _is_due(self, wanted: str) -> bool:
        """Nobody asks for a package's part if a later step has left it in the package's cache."""
        left = self._steps[self._dealt :]
        if not any(wanted in step.modules for step in left) or not left[0].is_as_noted():
            return False
        return wanted in left[0].modules or not left[0].modules or "." in left[0].name
