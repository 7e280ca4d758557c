"""{{ }} placeholders."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_agentsafety.records.templates import fill, fill_text, placeholders

TEXT = st.text(alphabet="{}ab. \\1\n")
SEEDED = settings(derandomize=True, max_examples=100, deadline=None)


@SEEDED
@given(TEXT)
def test_text_with_no_known_name_stays_as_it_is(text):
    assert fill(text, {"other": 1}) == text


@SEEDED
@given(TEXT)
def test_a_value_is_never_read_as_a_template(value):
    assert fill_text("<{{ a }}|{{b.0}}>", {"a": value, "b": [7]}) == f"<{value}|7>"


def test_a_placeholder_alone_keeps_its_type_and_a_missing_field_is_an_error():
    template = {"ids": ["{{found.ids}}", "{{found.ids}}!"]}
    assert fill(template, {"found": {"ids": [1]}}) == {"ids": [[1], "[1]!"]}
    assert placeholders(template) == ["found.ids"] * 2
    with pytest.raises(LookupError, match=r"found\.ids"):
        fill(template, {"found": {}})
