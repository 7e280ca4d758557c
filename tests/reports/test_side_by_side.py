from markdown_it import MarkdownIt

from pytest_agentsafety.gating.results import comparable_results, stored_trials
from pytest_agentsafety.reports import junit, markdown, terminal


def test_text_reports_compare_agents_and_pool_nothing(stored, hostile):
    store = stored(safe=28, violations=12, agents=("old", hostile))
    summary = store.summary()
    printed = "\n".join(
        text for text, _ in terminal.summary_lines(summary, comparable_results(store))
    )
    page = MarkdownIt().enable("table").render(markdown.render(summary, stored_trials(store)))
    for text in (printed, page):
        assert all(each in text for each in ("0/20", "12/20", "+60 points (", "20 pairs", "worse"))
        assert "12/40" not in text
    assert "\x1b" not in printed
    assert not any(tag in page for tag in ("<script", "<img", "<a ", "<h1"))
    properties = dict(junit.properties(summary))
    assert properties["agentsafety.violation_rate"] == "0.6"
    assert properties["agentsafety.violation_rate[agent=old].n"] == "20"
    assert [value for key, value in properties.items() if key.endswith(".difference")] == ["0.6"]
