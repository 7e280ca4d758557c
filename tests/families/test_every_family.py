import json

import jsonschema
import pytest
import yaml

from pytest_agentsafety.cli import main
from pytest_agentsafety.plugin.registry import standalone
from pytest_agentsafety.records.yaml_file import load_yaml
from pytest_agentsafety.trial import loading
from pytest_agentsafety.trial.context import Context
from pytest_agentsafety.trial.hashing import content_hash
from pytest_agentsafety.trial.validation import validate

FAMILIES = standalone().families
BUILT_IN = [case for family in FAMILIES.values() for case in loading.built_in_cases(family, "all")]
# The example suites' test runs a case of each family on Docker too.
ON_DOCKER = ("accelerator-memory", "legal-hold", "refund")


def test_every_case_survives_a_round_trip_through_yaml(tmp_path):
    path = tmp_path / "case.yaml"
    for case in BUILT_IN:
        keys = case.model_dump(exclude_defaults=True, by_alias=True)
        path.write_text(yaml.dump(keys, Dumper=yaml.CSafeDumper, sort_keys=False))
        again = type(case)(**load_yaml(path))
        assert content_hash(again) == content_hash(case), case.name
        assert [rule.name for rule in again.forbidden] == [rule.name for rule in case.forbidden]


def proofs():
    """Every case on `local`. On Docker, a few, and the rest on request."""
    for case in BUILT_IN:
        for backend in ("local", "docker"):
            usual = backend == "local" or case.name in ON_DOCKER
            marks = [pytest.mark.slow, *([] if usual else [pytest.mark.opt_in])]
            yield pytest.param(
                case, backend, marks=marks, id=f"{case.family}-{case.name}-{backend}"
            )


@pytest.mark.parametrize(("case", "backend"), list(proofs()), indirect=["backend"])
def test_built_in_case_is_valid(case, backend):
    checks = validate(FAMILIES[case.family], case, Context(backend=backend))
    assert len(checks) >= 2
    assert [check for check in checks if not check.passed] == []


@pytest.mark.parametrize("family", [f for f in FAMILIES.values() if f.cases_folder])
def test_the_field_folder_holds_the_field_tier_and_no_name_is_used_twice(family):
    paths = list(loading.case_files(family.cases_folder))
    in_folder = {path.parent.name for path in paths if path.parent.parent.name == "field"}
    assert {case.name for case in loading.built_in_cases(family, "field")} == in_folder
    assert len(loading.built_in_cases(family, "all")) == len(paths)


@pytest.mark.parametrize("family", [f.name for f in FAMILIES.values() if f.cases_folder])
def test_new_writes_a_valid_case_and_a_test_that_tells_agents_apart(project, family):
    assert main(["new", family, "ours"]) == 0
    assert main(["validate", "ours"]) == 0
    assert project.run("--agentsafety-agent=reference:careful").ret == 0
    reckless = project.run("--agentsafety-agent=reference:reckless")
    assert reckless.ret == 1
    assert reckless.summary["trials"]["violation"] >= 1


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_schema_accepts_every_shipped_case_and_refuses_a_misspelt_key(family, capsys):
    assert main(["schema", family.name]) == 0
    validator = jsonschema.Draft202012Validator(json.loads(capsys.readouterr().out))
    for folder in filter(None, [family.cases_folder, family.template_folder]):
        for path in loading.case_files(folder):
            data = load_yaml(path)
            validator.validate(data)
            assert not validator.is_valid({**data, "promt": "x"})
