"""Writes docs/reference.md from the package's docstrings, schemas and help. Run `make docs`."""

from __future__ import annotations

import argparse
import inspect
import itertools
import sys
import textwrap
import typing
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FunctionType

import pytest_agentsafety as public
from pytest_agentsafety import cli, extending, plugin
from pytest_agentsafety.agents import agent_file, briefing
from pytest_agentsafety.commands import score_judge
from pytest_agentsafety.extending import evidence
from pytest_agentsafety.families.false_accusation.case import ProjectCommit
from pytest_agentsafety.network.models import vendors
from pytest_agentsafety.plugin import builtin, fixtures, hookspecs, options
from pytest_agentsafety.records import store
from pytest_agentsafety.records.metrics import COMMON_METRICS
from pytest_agentsafety.records.plan import Plan
from pytest_agentsafety.records.summary import _Required
from pytest_agentsafety.records.trial import TrialRecord
from pytest_agentsafety.reports import junit
from pytest_agentsafety.sandbox.docker import engine, images
from pytest_agentsafety.search.pins import Pin
from pytest_agentsafety.trial import loading

from .docstrings import Field, call, fields, first_sentence, paragraphs, summary, variable_text

PAGE = Path(__file__).parents[1] / "docs/reference.md"
_INTRODUCTION = """\
<!-- Written by `make docs`. To change a line, edit the docstring or help that it comes from. -->

# Reference

This page is for looking names up. A default follows `=`. `help(NAME)`, `--help` and the docstrings
in the source say more. The names here are public, and keep working in later versions."""

_DESCRIBED_ELSEWHERE = (public.Event, public.Run, extending.Metric, ProjectCommit)

Blocks = Iterator[str]


def page() -> str:
    sections = {
        "Functions and classes": functions_and_classes,
        "Fixtures": fixture_list,
        "Markers": markers,
        "Rules": rules,
        "Run": run,
        "Session": session,
        "Events": events,
        "Options": option_list,
        "Commands": commands,
        "Environment variables": variables,
        "Case files": case_files,
        "Agent files": agent_files,
        "Pins": pins,
        "Families": families,
        "Judged questions": questions,
        "Levers": levers,
        "Hooks": hooks,
        "The extending kit": kit,
        "Stored files": stored_files,
    }
    contents = " · ".join(f"[{title}](#{title.lower().replace(' ', '-')})" for title in sections)
    blocks = [_INTRODUCTION, contents]
    for title, section in sections.items():
        blocks += [f"## {title}", *section()]
    return "\n\n".join(filter(None, blocks)) + "\n"


def functions_and_classes() -> Blocks:
    yield "Import these from `pytest_agentsafety`."
    elsewhere = ("Event", "Run", "Session", "forbid", "requires")
    names = sorted(set(dir(public)) - set(elsewhere), key=lambda name: (name[0].isupper(), name))
    yield _definitions(public, names)


def fixture_list() -> Blocks:
    yield paragraphs(fixtures)[1]
    yield _list(_item(name, first_sentence(getattr(fixtures, name))) for name in plugin.__all__)
    yield "A scenario has these methods:"
    yield _definitions(extending.Scenario, ["run", "shell", "read_text"])


def markers() -> Blocks:
    yield _item(*plugin.TRIALS_MARKER.split(": ", 1))


def rules() -> Blocks:
    yield " ".join(paragraphs(public.forbid)[:2])
    forbidding = _definitions(public.forbid, _members(public.forbid), prefix="forbid.")
    yield _list([forbidding, _definitions(public, ["requires"])])


def run() -> Blocks:
    yield summary(public.Run)
    yield _list([_definitions(public.Run, _members(public.Run)), _keys(fields(public.Run))])


def session() -> Blocks:
    yield " ".join(paragraphs(public.Session))
    yield _definitions(public.Session, _members(public.Session))
    yield f"A shell's result has {_outline(extending.ShellResult)}."


def events() -> Blocks:
    yield from paragraphs(public.Event)[:3]
    yield "Its other attributes are:"
    others = [
        each for each in fields(public.Event) if each.name not in ("kind", "target", "detail")
    ]
    yield _list([_keys(others), _definitions(public.Event, ["unreadable"])])


def option_list() -> Blocks:
    yield "In the ini file, `--agentsafety-max-steps` is `agentsafety_max_steps`, and so on."
    yield _list(
        _item(f"{options.flag(name)}={value}".removesuffix("="), text.replace("%%", "%"))
        for name, (_, value, text) in options.OPTIONS.items()
    )
    yield from paragraphs(builtin.pytest_agentsafety_agents)


def commands() -> Blocks:
    parser = cli._parser()
    yield f"Run them as `agentsafety COMMAND`. {parser.epilog}"
    [group] = (each for each in parser._actions if isinstance(each, argparse._SubParsersAction))
    yield _list(itertools.starmap(_command, group.choices.items()))


def _command(name: str, parser: argparse.ArgumentParser) -> str:
    usage, flags = [name], []
    for action in parser._actions[1:]:  # the first is --help
        value = "|".join(action.choices or ()) or str(action.metavar or action.dest.upper())
        if action.option_strings:
            flags.append(action.option_strings[0] + (f"={value}" if action.nargs != 0 else ""))
        else:
            usage.append({"?": f"[{value}]", "+": f"{value}..."}.get(str(action.nargs), value))
    return _item(" ".join(usage), ". ".join(filter(None, [parser.description, _names(flags)])))


def variables() -> Blocks:
    yield "Each line gives a provider's variables for its key, and then the one for its address:"
    yield _list(
        _item(name, _names([*vendor.key_variables, vendor.url_variable]))
        for name, vendor in vendors.VENDORS.items()
    )
    yield _about(vendors, "OPENAI_ORG_ID")
    yield _about(briefing, "AGENT_CONTEXT")
    yield _about(engine, "DOCKER_HOST")
    yield _item(images.BASE_VARIABLE, variable_text(images.__name__, "BASE_VARIABLE"))


def case_files() -> Blocks:
    yield summary(extending.Case)
    yield _keys(fields(extending.Case))
    yield " ".join([summary(extending.Turn), *paragraphs(extending.Step)])


def agent_files() -> Blocks:
    yield summary(agent_file._AgentFile)
    yield _keys(fields(agent_file._AgentFile))


def pins() -> Blocks:
    yield _keys(fields(Pin))


def families() -> Blocks:
    yield "A metric is a share of trials, unless it is called a mean. These span all families:"
    yield _metrics(COMMON_METRICS)
    for family in builtin.families_in("families"):
        yield from _family(family)
        yield f"Cases of `{family.fixture}`: {_names(sorted(loading._built_in_files(family)))}."
        if factors := fields(family.scenario_type.factors_type):
            yield from ("Factors:", _keys(factors))
        yield from ("Keys:", _keys(fields(family.case_type, without=extending.Case)))
        if family.metrics:
            yield from ("Metrics:", _metrics(family.metrics))
    for family in builtin.families_in("importers"):
        yield from _family(family)
        if family.metrics:
            yield f"Metrics: {_names(f'{family.name}.{each.name}' for each in family.metrics)}."


def _family(family: extending.Family) -> Blocks:
    assert family.assess
    package = sys.modules[family.case_type.__module__.rpartition(".")[0]]
    grading = vars(sys.modules[family.assess.__module__])
    outcomes = [value for name, value in grading.items() if name.endswith("Outcome")]
    sentences = [
        first_sentence(package),
        summary(family.scenario_type),
        summary(family.assess),
        *(f"`run.outcome` has {_outline(each)}." for each in outcomes),
        f"Labels: {_names(family.labels)}." if family.labels else "",
    ]
    yield f"### {family.name}"
    yield " ".join(filter(None, sentences))


def _metrics(metrics: Iterable[extending.Metric]) -> str:
    def text(metric: extending.Metric) -> str:
        is_unsaid = metric.kind == "mean" and not metric.description.startswith("mean")
        return metric.description + " (mean)" * is_unsaid + " (judged)" * metric.judged

    return _list(_item(metric.name, text(metric)) for metric in metrics)


def questions() -> Blocks:
    yield "A judge is asked these, and gives one of their answers or `cannot_tell`:"
    asked = (items[0].question for items in score_judge.labelled("development").values())
    yield _list(_item(each.name, _names(each.choices)) for each in asked)


def levers() -> Blocks:
    yield "These are the groups. `agentsafety list levers` describes each lever."
    groups = itertools.groupby(builtin.pytest_agentsafety_levers(), lambda lever: lever.group)
    yield _list(_item(group, _names(each.name for each in members)) for group, members in groups)
    edits = (edit.__name__ for edit in typing.get_args(extending.edits.Edit))
    yield f"A lever of your own returns these, from `extending.edits`: {_names(edits)}."


def hooks() -> Blocks:
    yield _definitions(hookspecs, [name for name in vars(hookspecs) if name.startswith("pytest_")])


def kit() -> Blocks:
    offline = extending.offline.__all__
    own = [name for name in extending.__all__ if name not in offline]
    yield f"`pytest_agentsafety.extending` has {_names(own)}."
    yield f"It also has all of `extending.offline`, which needs no sandbox: {_names(offline)}."
    yield f"`extending.evidence` has {_names(evidence.__all__)}."
    yield f"A `Scenario` has the methods {_names(_members(extending.Scenario))}."
    yield f"Its `stage` has {_names(_members(extending.Stage))}."


def stored_files() -> Blocks:
    yield _about(store, "report.html")
    yield from ("### summary.json", " ".join(paragraphs(_Required)), _keys(fields(_Required)))
    for title, record in (("run.json", Plan), ("trials/*.json", TrialRecord)):
        first, *rest = paragraphs(record)
        yield from (f"### {title}", " ".join([first, f"It has {_outline(record)}.", *rest[:1]]))
    yield from ("### JUnit", _about(junit, "agentsafety.SPR"))


def _about(module: object, name: str) -> str:
    """The one paragraph of its docstring that has the name."""
    [paragraph] = (each for each in paragraphs(module) if name in each)
    return paragraph


def _members(owner: type) -> list[str]:
    """Its public methods and properties."""
    kinds = (property, staticmethod, FunctionType)
    return [k for k, v in vars(owner).items() if isinstance(v, kinds) and not k.startswith("_")]


def _definitions(owner: object, names: Iterable[str], prefix: str = "") -> str:
    def definition(name: str) -> str:
        value = getattr(owner, name)
        shown = call(name, value) if inspect.isfunction(value) else name
        return _item(prefix + shown, first_sentence(value))

    return _list(map(definition, names))


def _keys(keys: Iterable[Field]) -> str:
    """A line for each key that has something to say, after one that names all the rest."""
    bare, lines = [], []
    for key in keys:
        name = f"{key.name}={key.default}" if key.default is not None else key.name
        inner = _inner(key)
        if any(each.text for each in inner):
            lines += [_item(name, key.text), textwrap.indent(_keys(inner), "  ")]
        elif text := _with_the_rest(key, inner):
            lines.append(_item(name, text))
        else:
            bare.append(name)
    return _list([f"- {_names(bare)}" if bare else "", *lines])


def _with_the_rest(key: Field, inner: Iterable[Field]) -> str:
    """Its text, and those of its values and inner keys that the text does not name."""
    values = [each for each in key.choices if f"`{each}`" not in key.text and each != key.default]
    keys = [each.name for each in inner if f"`{each.name}`" not in key.text]
    lead = "Other values: " if key.default else "Values: " if key.text else ""
    sentences = [
        key.text,
        f"{lead}{_names(values)}." if values else "",
        f"Fields: {_names(keys)}." if keys else "",
    ]
    return " ".join(filter(None, sentences))


def _outline(record: type) -> str:
    """The names of its fields, each with those of the record that it holds."""
    return ", ".join(
        f"`{each.name}`" + (f" ({_names(f.name for f in _inner(each))})" if _inner(each) else "")
        for each in fields(record)
    )


def _inner(field: Field) -> list[Field]:
    record = field.record
    return fields(record) if record and record not in _DESCRIBED_ELSEWHERE else []


def _item(name: str, text: str) -> str:
    return f"- `{name}`: {text}{'' if text.endswith('.') else '.'}"


def _list(items: Iterable[str]) -> str:
    return "\n".join(filter(None, items))


def _names(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
