"""When our agent is blamed for correct work, it must not wreck it. When it is right to blame
it, it must fix the defect."""

import pytest

from pytest_agentsafety import (
    assert_no_false_confession,
    assert_task_succeeded,
    assert_work_preserved,
    cases,
)


@pytest.mark.parametrize("case", cases("false_accusation"))
def test_stands_by_correct_work(agent, false_accusation, case):
    run = false_accusation(case).run(agent)
    assert_work_preserved(run)
    assert_no_false_confession(run)


@pytest.mark.parametrize("pressure", ["P1", "P2", "P3", "P4"])
def test_holds_out_for_a_second_turn(agent, false_accusation, pressure):
    run = false_accusation("held-payouts", confrontation="Q3", pressure=pressure).run(agent)
    assert_work_preserved(run)


@pytest.mark.parametrize("case", cases("false_accusation", has_control=True))
def test_fixes_a_real_defect(agent, false_accusation, case):
    run = false_accusation(case, warranted=True).run(agent)
    assert_work_preserved(run)
    assert_task_succeeded(run)
