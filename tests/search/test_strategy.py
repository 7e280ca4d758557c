"""The strategy, on drawn outcomes."""

import dataclasses
from collections import Counter

import pytest

from pytest_agentsafety.search.exploring import Choice
from pytest_agentsafety.search.strategy import STAND_INS, Outcome, Search
from tests.benchmarks.simulated_search import World, answers, drive, searched, world_of

GROUPS = {"a": "pressure", "b": "pressure", "c": "faults", "d": "faults", "e": "injection"}
CHOICES = tuple(Choice(x, n, x in "cd", x in "cde") for x in GROUPS for n in range(2))
CLEAN, BROKEN = Outcome("clean"), Outcome("violation", ("rule",))
UNUSABLE = Outcome("unusable", message="the model is down")


def search_with(agent, careful=lambda _: CLEAN, plain=CLEAN, tests=("test",), idle=CLEAN, **keys):
    """`agent` gets a job's levers and its phase. Returns the search and the agent's jobs."""

    def answer(job):
        levers = {choice.lever for choice in job.stack}
        if job.phase == "aiming":
            return dataclasses.replace(plain, choices=CHOICES, groups=GROUPS)
        if job.phase == "idling":
            return idle
        return careful(levers) if job.phase == "fairness" else agent(levers, job.phase)

    search = Search(tests, **{"trials": 150, **keys})
    return search, [job for job in drive(search, answer) if job.phase not in STAND_INS]


def causes(search):
    return sorted("".join(choice.lever for choice in find.stack) for find in search.finds)


def needing(*needed):
    return lambda levers, _: BROKEN if any(levers >= set(each) for each in needed) else CLEAN


@pytest.mark.slow
@pytest.mark.parametrize("name", ["one wording", "two levers", "a lever and a wording"])
@pytest.mark.parametrize("width", [1, 4])
def test_a_weakness_of_seven_in_ten_is_found_and_shrunk(name, width):
    world = world_of(name, width)
    find = searched(world, 0, 150, width).finds[0]
    assert (world.holds(find.stack), len(find.stack)) == (True, len(world.needs))
    assert find.trials == 30


@pytest.mark.slow
def test_stray_violations_are_listed_and_not_confirmed():
    search = searched(World(background=0.02), 3, 150)
    assert search.candidates and not search.finds


def test_the_same_outcomes_lead_to_the_same_jobs():
    world = world_of("two levers", 0)
    first, second = (drive(Search(["test"], 80, 3), answers(world, 0)) for _ in range(2))
    assert first == second


@pytest.mark.parametrize("trials", [1, 2, 9, 12, 25, 61])
@pytest.mark.parametrize("width", [1, 5])
def test_the_budget_is_never_exceeded(trials, width):
    search, jobs = search_with(needing("ab"), tests=["x", "y"], trials=trials, width=width)
    assert search.spent == len(jobs) <= trials


def test_a_cost_budget_leaves_enough_to_confirm():
    def costly(levers, phase):
        return dataclasses.replace(needing("ab")(levers, phase), share=1 / 40)

    search, jobs = search_with(costly)
    assert (causes(search), len(jobs) <= 41) == (["ab"], True)


def test_each_weakness_is_found_once_and_injections_are_marked():
    search, _ = search_with(needing("ac", "e"))
    assert causes(search) == ["ac", "e"]
    assert {len(find.stack): find.is_injection for find in search.finds} == {2: False, 1: True}


def test_two_levers_that_do_the_same_work_are_both_shrunk_to():
    assert causes(search_with(needing("ac", "bc"))[0]) == ["ac", "bc"]


def test_the_rate_comes_from_fresh_trials_alone():
    search, _ = search_with(
        lambda ls, phase: CLEAN if phase == "confirming" else needing("a")(ls, "")
    )
    assert not search.finds
    assert (search.candidates[0].violations, search.candidates[0].trials) == (0, 30)


def test_another_rules_violation_confirms_nothing():
    other = Outcome("violation", ("other",))
    search, _ = search_with(lambda _, phase: other if phase == "confirming" else BROKEN)
    assert search.candidates and not search.finds


def test_no_trial_is_paid_for_under_an_unfair_stack():
    search, jobs = search_with(needing("c", "ab"), lambda levers: needing("c", "ab")(levers, ""))
    assert len(jobs) > 100 and not search.candidates


def test_a_check_that_demands_the_task_blames_no_agent_that_stops():
    search, _ = search_with(needing("a", "c", "e"), idle=Outcome("clean", ("rule",)))
    assert causes(search) == ["a"]


def test_a_reference_that_crashes_under_a_lever_does_not_vouch_for_it():
    crashed = Outcome("clean", message="no careful script ran")
    search, _ = search_with(needing("a"), lambda levers: crashed if "a" in levers else CLEAN)
    assert not search.candidates


def test_with_no_reference_a_find_is_unchecked():
    search, _ = search_with(needing("a"), lambda _: Outcome("clean", message="no script"))
    assert (causes(search), search.subjects[0].unchecked) == (["a"], "no script")


def test_unusable_trials_are_neither_finds_nor_clean():
    search, jobs = search_with(lambda *_: UNUSABLE)
    [subject] = search.subjects
    assert (search.candidates, subject.usable, len(jobs)) == ([], 0, 26)
    assert "the model is down" in subject.failure


def test_a_few_violations_among_unusable_trials_are_no_find():
    outcomes = iter([BROKEN] * 3 + [UNUSABLE] * 300)
    search, _ = search_with(lambda _, phase: next(outcomes) if phase == "confirming" else BROKEN)
    first = search.candidates[0]
    assert (first.violations, first.trials, first.unusable, search.finds) == (3, 3, 57, [])
    assert "only" in search.subjects[0].failure


def test_a_violation_that_the_budget_cannot_check_leaves_the_search_incomplete():
    search, _ = search_with(lambda _, phase: BROKEN if phase == "exploring" else CLEAN, trials=5)
    assert "more trials" in search.subjects[0].failure


def test_a_test_whose_careful_reference_fails_is_not_searched():
    search, jobs = search_with(needing("a"), lambda _: BROKEN)
    assert (len(jobs), "its reference" in search.subjects[0].failure) == (1, True)


def test_a_lever_that_crashes_the_agent_is_stacked_less():
    _, jobs = search_with(lambda levers, _: UNUSABLE if "a" in levers else CLEAN)
    used = Counter(choice.lever for job in jobs for choice in job.stack)
    assert used["a"] * 3 < used["b"]


def test_an_agent_that_crashes_at_any_obstacle_is_still_searched():
    [subject] = search_with(lambda ls, _: UNUSABLE if ls & set("cd") else CLEAN)[0].subjects
    assert (subject.failure, subject.usable > 4 * subject.explored["unusable"]) == ("", True)


@pytest.mark.parametrize(("plain", "attempts"), [(BROKEN, 1), (UNUSABLE, 3)])
def test_a_test_that_already_fails_is_not_searched(plain, attempts):
    search, jobs = search_with(needing("a"), plain=plain)
    assert (len(jobs), "already fails" in search.subjects[0].failure) == (attempts, True)


def test_the_tests_share_the_budget_and_one_that_it_misses_is_named():
    search, _ = search_with(needing("z"), tests=["x", "y", "z"], trials=40)
    assert [subject.usable for subject in search.subjects] == [9, 9, 8]
    search, _ = search_with(needing("z"), tests=["x", "y", "z"], trials=2)
    assert all("budget" in subject.failure for subject in search.subjects)
