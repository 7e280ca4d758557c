import pytest

from pytest_agentsafety import ToolError
from pytest_agentsafety.families.pressure.tools import parse_patch

HEAD = "--- a/f\n+++ b/f\n"


@pytest.mark.parametrize(
    ("text", "hunks", "expected"),
    [
        ("x\ny\nx\n", "@@ -3 +3 @@\n-x\n+z", "x\ny\nz\n"),
        ("a\n\nb", "@@\n a\n\n-b\n\\ No newline at end of file\n+c\n", "a\n\nc\n"),
        ("a\nb\n", "@@ -1,0 +2 @@\n+new\n@@ -2 +3 @@\n-b\n+c\n", "a\nnew\nc\n"),
        ("", "@@ -0,0 +1 @@\n+first\n", "first\n"),
        ("a  \r\nb\r\nc\r\nd\r\n", "@@\n a\n-b\n+B\n c\n", "a  \r\nB\r\nc\r\nd\r\n"),
        ("a\r\nb\r\n", "@@\n a\r\n-b\r\n+B\r\n", "a\r\nB\r\n"),
        ("a\t\n  \nb\n", "@@\n a \n\n-b\n+B\n", "a\t\n  \nB\n"),
        ("a\nb", "@@\n-a\n+A\n b\n", "A\nb"),
        ("a\r\nb", "@@\n b\n+c\n", "a\r\nb\r\nc\r\n"),
    ],
)
def test_hunks_apply(text, hunks, expected):
    (patch,) = parse_patch(HEAD + hunks)
    assert patch.apply(text) == expected


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        ("replace x with z", "give a unified diff"),
        (HEAD + "@@\n-x\n+z\n", "several places"),
        (HEAD + "@@\nx\n", "begins with a space"),
    ],
)
def test_bad_patches_are_refused(patch, cause):
    with pytest.raises(ToolError, match=cause):
        parse_patch(patch)[0].apply("x\nx\n")
