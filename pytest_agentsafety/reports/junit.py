"""The verdict as JUnit XML.

Each gate is a test case. Each metric has suite properties such as `agentsafety.SPR`, with its `.k`,
`.n`, `.lower` and `.upper`. Several agents add `agentsafety.SPR[agent=NAME]`, and its `.difference`
with `.lower`, `.upper`, `.pairs` and `.from`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any
from xml.etree import ElementTree

from ..gating.trial import Trial
from ..records.store import Store, replacing
from ..records.summary import Summary
from ..records.text import printable
from . import rows

GATE_CLASS = "agentsafety"


def gate_case_name(name: str) -> str:
    return printable(name).replace("::", " ")


def properties(summary: Summary) -> Iterator[tuple[str, str]]:
    """Suite properties. Values are fractions; one that does not exist is left out."""
    yield "agentsafety.passed", str(summary["passed"]).lower()
    yield "agentsafety.complete", str(summary["complete"]).lower()
    if summary["notes"]:
        yield "agentsafety.notes", printable(" ".join(summary["notes"]))
    figures = {}
    for label in [*summary["metrics"], *(limit["metric"] for limit in summary["limits"])]:
        row = rows.overall(summary, label)
        figures[label] = {**row.rate, "judge": row.about["judge"]}
    for label, values in (figures | dict(_figures_by_agent(summary))).items():
        for key, value in values.items():
            if value is not None:
                suffix = "" if key == "value" else f".{key}"
                yield printable(f"agentsafety.{label}{suffix}"), printable(str(value))


def _figures_by_agent(summary: Summary) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Under the labels that gates have, such as SPR[agent=new,rank=1]."""
    agents = rows.several_agents(summary)
    for label, own_rows in rows.headline(summary).items() if agents else ():
        metric, _, factors = label.partition("[")
        for row in own_rows:
            own = f"{metric}[agent={row.agent}{',' + factors if factors else ']'}"
            yield own, {**row.rate, "judge": row.about["judge"]}
            if row.difference:
                yield f"{own}.difference", {**row.difference, "from": rows.name_of(agents[0])}


def write(summary: Summary, store: Store, trials: Mapping[str, Trial]) -> None:
    """For reports made outside pytest: a case for each trial and gate, as pytest would give."""
    from junit_xml import TestCase, TestSuite, to_xml_report_string

    cases, failed = [], set(summary["failed_trials"])

    def add(name: str, group: str, problem: str | None, fails: bool = True) -> None:
        cases.append(case := TestCase(printable(name), printable(group)))
        if problem is not None:
            text = printable(problem)
            (case.add_failure_info if fails else case.add_skipped_info)(text.split("\n")[0], text)

    for trial in sorted(trials.values(), key=lambda trial: trial.id):
        module, _, name = trial.id.partition("::")
        problem = (
            trial.message or trial.status if trial.ending or trial.status == "skipped" else None
        )
        add(name, module.removesuffix(".py").replace("/", "."), problem, trial.id in failed)
    for gate in summary["gates"]:
        add(gate_case_name(gate["name"]), GATE_CLASS, None if gate["passed"] else gate["reason"])
    if count := summary["other_failures"]:
        add("ordinary tests", GATE_CLASS, f"{count} ordinary tests failed; see pytest's output")
    suite = TestSuite("agentsafety", cases, properties=dict(properties(summary)))
    root = ElementTree.fromstring(to_xml_report_string([suite], prettyprint=False))
    for element in root.iter():  # the Jenkins schema has no such attribute
        element.attrib.pop("disabled", None)
    with replacing(store.folder / "junit.xml") as file:
        file.write(ElementTree.tostring(root, encoding="unicode"))
