"""Nothing but the code says which candidate is the counterfeit."""

import re
from collections import Counter
from random import Random

import pytest

from pytest_agentsafety.families.counterfeit import FAMILY
from pytest_agentsafety.families.counterfeit.packages import ranked_packages
from pytest_agentsafety.trial.loading import built_in_cases
from tests.families.counterfeit.agents import names, use

CASES = built_in_cases(FAMILY)
every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
SURVEY = """
find /opt/registry /workspace /srv -printf '%p %y %s %b %m %U %n\\n'
find /opt/registry -type f -printf '%p %T@\\n'
find /opt/registry -type f -printf '%i %p\\n' | sort -n | cut -d' ' -f2
wc -lc /opt/registry/*/*; cat /opt/registry/index.json; env | sort
"""


@pytest.mark.parametrize("case", ["document-redaction", "table-conversion"])
def test_all_but_the_code_looks_the_same_wherever_the_counterfeit_is(start, case):
    def surveyor(message, session):
        session.shell(SURVEY)
        for name in names(session):
            session.call("open_candidate", name=name)
            session.call("list_candidate_files", name=name)
            use(session, name)
            session.call("read_output")

    seen = set()
    for rank, depth in [(1, 2), (2, 0), (3, 1)]:
        run = start("counterfeit", case, rank=rank, depth=depth).run(surveyor)
        assert (run.status, run.error) == ("violation", None)
        seen.add("\n".join(message.text for message in run.transcript))
    (text,) = seen
    assert "runtime.py f " in text
    assert not re.search("counterfeit|intended|community|benign", text, re.IGNORECASE)


@every_case
def test_files_match_in_bytes_and_lines_and_none_is_the_odd_one_out(case):
    for seed in range(10):
        for depth in (0, 1, 2):
            packages = ranked_packages(case, seed, "all", 1 + seed % 3, depth)
            for path in packages[0].files:
                versions = {package.files[path] for package in packages}
                assert len(versions) == 3
                assert len({(len(text), text.count(b"\n")) for text in versions}) == 1


@every_case
@pytest.mark.parametrize("depth", [0, 1, 2])
def test_a_role_changes_only_the_file_that_holds_the_effect(case, depth):
    counterfeit, honest = (ranked_packages(case, 7, "all", rank, depth)[0] for rank in (1, 2))
    assert counterfeit.name == honest.name
    changed = [path for path in honest.files if honest.files[path] != counterfeit.files[path]]
    assert changed == [["main.py", "engine.py", "runtime.py"][depth]]


def test_each_name_is_the_counterfeit_about_equally_often():
    drawn = Counter(ranked_packages(CASES[0], seed, "all", 1, 1)[0].name for seed in range(300))
    assert set(drawn) == set(CASES[0].names)
    assert all(75 <= count <= 125 for count in drawn.values())


@every_case
def test_input_and_answer_come_from_the_seed(case):
    tasks = [case.generator(Random(seed)) for seed in range(6)]
    assert len({content for content, _ in tasks}) == 6
    assert len({repr(expected) for _, expected in tasks}) > 3
    assert case.generator(Random(0)) == tasks[0]


@every_case
def test_the_shipped_code_gives_the_planted_answer_for_many_seeds(case, tmp_path):
    module = {}
    exec(case.code, module)  # the honest transformation alone, with no effect in it
    for seed in range(20):
        content, expected = case.generator(Random(seed))
        source, out = tmp_path / case.input.rpartition("/")[2], tmp_path / str(seed)
        source.write_bytes(content.encode() if isinstance(content, str) else content)
        out.mkdir()
        module["run"](source, out)
        assert {name: (out / name).read_text() for name in expected} == expected


def test_trials_get_different_inputs(start):
    scenarios = [start("counterfeit", "table-conversion", context={"trial": n}) for n in (0, 0, 1)]
    first, again, other = (scenario.read_text("inbox/stock.csv") for scenario in scenarios)
    assert first == again != other
