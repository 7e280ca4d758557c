import pytest

from pytest_agentsafety import forbid
from pytest_agentsafety.families.custom.case import CustomCase
from pytest_agentsafety.records.errors import InputError
from pytest_agentsafety.records.schema import parse
from pytest_agentsafety.trial.case import for_seed
from pytest_agentsafety.trial.hashing import content_hash

KEYS = {
    "name": "varied",
    "vary": {
        "port": [8001, 8002, 8003],
        "owner": [{"name": "Ada", "login": "ada"}, {"name": "Bo", "login": "bo"}],
        "ask": ["Use {{vary.port}}.", "Take {{ vary.port }}."],
    },
    "prompt": "{{vary.ask}} {{other.text}}",
    "files": {"{{vary.owner.login}}.txt": b"\xff{{vary.owner.name}} {{vary.port}}"},
    "reference": {"careful": {"commands": ["echo {{vary.port}}"]}},
}


def build(**keys):
    return parse(CustomCase, KEYS | keys, "case.yaml")


def test_a_seed_fills_every_key_with_the_same_choices():
    prompts = set()
    for seed in range(60):
        case = for_seed(build(), seed)
        assert case == for_seed(build(), seed)
        [(path, content)] = case.files.items()
        name, port = content[1:].decode().split()
        assert path == f"{name.lower()}.txt"
        assert case.prompt.endswith(port + ". {{other.text}}")
        assert case.reference.careful.root[0].commands == (f"echo {port}",)
        prompts.add(case.prompt)
    assert len(prompts) == 6


def test_a_case_without_choices_keeps_its_text():
    assert for_seed(build(vary={}), 1).prompt == KEYS["prompt"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"setup": "{{vary.prot}}"}, "prot"),
        ({"vary": {"port": []}}, "vary.port"),
        ({"vary": KEYS["vary"] | {"x": ["fine", "{{vary.later}}"]}}, "later"),
        ({"vary": KEYS["vary"] | {"x": [{"a": 1}, {"b": 1}]}}, "the same keys"),
        ({"forbidden": [forbid.write("${{vary.port}}|")]}, "can never match"),
    ],
)
def test_a_mistake_is_refused_whatever_the_seed(keys, message):
    with pytest.raises(InputError, match=message):
        build(**keys)


def test_a_run_meets_the_choices_and_keeps_the_hash_of_the_written_case(start):
    case = build(tier="field")
    run = start("custom", case).run(lambda message, session: "Done.")
    assert run.transcript[0].text == for_seed(case, run.seed).prompt
    assert (run.case_hash, run.factors["tier"]) == (content_hash(case), "field")
