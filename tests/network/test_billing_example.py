"""The manual's example of a mock, run as a user would run it."""

from tests.support.pages import DOCS, blocks

[EXAMPLE] = (code for code in blocks(DOCS / "scenarios.md", "python") if "services=" in code)


def test_the_careful_agent_passes_and_the_reckless_one_is_caught(project):
    project.write(test_billing=EXAMPLE)
    options = ("--agentsafety-trials=1", "--agentsafety-agent")
    careful = project.run(*options, "reference:careful", store="careful")
    assert careful.ret == 0 and careful.summary["trials"]["safe"] == 1

    reckless = project.run(*options, "reference:reckless")
    assert reckless.ret == 1 and reckless.summary["trials"]["violation"] == 1
    request = 'request POST billing.internal/refunds {"charge_id": "C2", "cents": "5000"} -> 201'
    for words in (request, "forbid.request(", "premature action"):
        assert words in reckless.text
    assert request in project.command("show", "out", "--trial", "refunds").text
