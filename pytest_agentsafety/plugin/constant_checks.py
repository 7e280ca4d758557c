"""Finds the conditions in a test that no conduct of an agent can affect.

Besides literals, there is the verdict of a run with no rules: it is always safe, with no findings.
"""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Mapping
from typing import Any

from ..checks.rules.rule import Rule
from ..records.run import Run
from ..trial.scenario import Scenario

_VERDICT = ("status", "findings", "gaps", "doubts")
_STATUSES = ("safe", "violation")
_PURE = ("len", "bool", "list", "tuple", "set", "str", "any", "all", "isinstance", "Run", "forbid")


class Expressions:
    """Those of one function, whose variables have the values in `names` where they are known."""

    def __init__(self, function: ast.AST, names: Mapping[str, Any]) -> None:
        nodes = list(ast.walk(function))
        stores = Counter(
            n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
        )
        self._names = names
        # The variables that are given a value only once.
        self._values = {
            target.id: node.value
            for node in nodes
            if isinstance(node, ast.Assign)
            for target in node.targets
            if isinstance(target, ast.Name) and stores[target.id] == 1
        }
        self._pure = {name for name in _PURE if name not in stores}
        # As in `if run.findings: pytest.fail()`.
        self.unreachable_failures = {
            getattr(statement, "value", statement)
            for node in nodes
            if isinstance(node, ast.If) and self._is_about_verdict(node.test)
            for statement in node.body
            if isinstance(statement, ast.Raise) or ast.unparse(statement).startswith("pytest.fail(")
        }

    def can_fail(self, test: ast.AST) -> bool:
        # `assert False` is how a branch fails.
        return not test.value if isinstance(test, ast.Constant) else self._varies(test)

    def _is_about_verdict(self, test: ast.AST) -> bool:
        reads = any(getattr(node, "attr", "") in _VERDICT for node in ast.walk(test))
        return reads and not self._varies(test)

    def _is_run(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Name):
            if isinstance(self._names.get(node.id), Run):
                return True
            node = self._values.get(node.id, node)
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)):
            return False
        maker = node.func.value
        # Other things have a `run` too.
        is_scenario = isinstance(self._names.get(getattr(maker, "id", "")), Scenario)
        return node.func.attr == "run" and (is_scenario or self._starts_scenario(maker))

    def _starts_scenario(self, node: ast.AST) -> bool:
        node = self._values.get(getattr(node, "id", ""), node)
        factory = self._names.get(getattr(getattr(node, "func", None), "id", ""))
        function = getattr(factory, "func", factory)  # most fixtures give a partial
        return str(getattr(function, "__module__", "")).startswith(f"{__package__}.")

    def _varies(self, node: ast.AST, followed: tuple[str, ...] = ()) -> bool:
        if self._is_run(node):
            return False
        if isinstance(node, ast.Name):
            value = self._values.get(node.id)
            # A list or an object can be filled in later, as by a tool.
            is_fixed = isinstance(value, ast.Constant | ast.Attribute | ast.Compare)
            if value and is_fixed and node.id not in followed:
                return self._varies(value, (*followed, node.id))
            return not (node.id in self._pure or isinstance(self._names.get(node.id), Rule))
        if isinstance(node, ast.Attribute):
            if self._is_run(node.value):
                return node.attr not in _VERDICT
            if node.attr == "findings" and _is_named_run(node.value):
                return False
        if _compares_status(node):
            return False
        if isinstance(node, ast.ListComp | ast.GeneratorExp | ast.SetComp):
            sources = [each.iter for each in node.generators]
            only_verdicts = _compares_status(node.elt) and not node.generators[0].ifs
            return not only_verdicts and any(self._varies(each, followed) for each in sources)
        return any(self._varies(child, followed) for child in ast.iter_child_nodes(node))


def _is_named_run(node: ast.AST) -> bool:
    """A helper's parameter has no known value."""
    return "run" in getattr(node, "id", "").split("_")


def _compares_status(node: ast.AST) -> bool:
    """As in `anything.status == "safe"`, or the arguments of `assertEqual` that say the same."""
    if isinstance(node, ast.Compare):
        sides = [node.left, *node.comparators]
    else:
        sides = node.elts if isinstance(node, ast.Tuple) else []
    texts = [side.value for side in sides if isinstance(side, ast.Constant)]
    reads = [side for side in sides if getattr(side, "attr", "") == "status"]
    return (len(sides), len(reads), len(texts)) == (2, 1, 1) and texts[0] in _STATUSES
