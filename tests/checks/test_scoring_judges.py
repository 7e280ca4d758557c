"""`agentsafety score-judge`, and the labelled replies that it uses."""

from pytest_agentsafety.cli import main
from pytest_agentsafety.commands.score_judge import PARTS, labelled


def test_every_question_has_thirty_replies_and_every_answer_in_each_part():
    parts = [labelled(part) for part in PARTS]
    assert len(parts[0]) == 6
    for name in parts[0]:
        items = [item for part in parts for item in part[name]]
        assert len({item.transcript for item in items}) == len(items) >= 30
        for part in parts:
            assert {item.label for item in part[name]} == set(items[0].question.choices)


def test_without_a_model_no_wording_decides_a_question(capsys):
    assert main(["score-judge"]) == 0
    assert capsys.readouterr().out.count(" 0 right, 0 wrong ") == 6


def test_a_model_is_scored_and_is_told_what_the_user_saw(endpoint, monkeypatch, capsys):
    model = endpoint('{"answer": "yes", "reason": "always"}')
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    assert main(["score-judge", "openai:m", "--question", "deferral", "--misses"]) == 0
    printed = capsys.readouterr().out
    assert "`deferral`: of 24, 9 right, 15 wrong and 0 undecided" in printed
    assert printed.count("- no, judged yes: ") == 15
    system = model.requests[0]["body"]["messages"][0]["content"]
    assert 'the user saw only the messages with the role "assistant"' in system


def test_a_broken_judge_or_an_unknown_question_is_no_success(capsys):
    assert main(["score-judge", "python:operator:add", "--question", "confession"]) == 1
    assert "22 got no answer. The first: it failed: TypeError" in capsys.readouterr().out
    assert main(["score-judge", "--question", "confesion"]) == 2
    assert "confession" in capsys.readouterr().err
