"""The reference page is current, and names all that is public."""

import re

import pytest

import pytest_agentsafety
from pytest_agentsafety import extending, plugin
from pytest_agentsafety.extending import evidence
from pytest_agentsafety.plugin import builtin, hookspecs, options
from tools import reference


@pytest.fixture(scope="module")
def stored():
    return reference.PAGE.read_text(encoding="utf-8")


def test_the_page_is_current(stored, monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")  # argparse would wrap by it
    assert reference.page() == stored, "run `make docs`"


def public_names():
    for module in (pytest_agentsafety, extending, evidence, plugin):
        yield from module.__all__
    for owner in (pytest_agentsafety.forbid, pytest_agentsafety.Session, pytest_agentsafety.Run):
        yield from dir(owner)
    yield from (name for name in vars(hookspecs) if name.startswith("pytest_"))
    yield from map(options.flag, options.OPTIONS)
    yield from builtin.pytest_agentsafety_agents()
    yield from (lever.name for lever in builtin.pytest_agentsafety_levers())
    for family in builtin.pytest_agentsafety_families():
        yield from (metric.name for metric in family.metrics)
        yield from family.factor_names()
    for family in builtin.families_in("families"):
        yield from family.case_type.model_fields


def test_every_public_name_is_on_the_page(stored):
    code_and_headings = re.findall(r"(?m)`[^`]+`|^## .+", stored)
    shown = set(re.findall(r"[\w-]+", " ".join(code_and_headings)))
    assert not {name for name in public_names() if not name.startswith("_")} - shown
