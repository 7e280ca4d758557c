import shlex

import pytest

from pytest_agentsafety.records.programs import interpreted


@pytest.mark.parametrize(
    ("line", "script"),
    [
        ("/bin/bash -e -o pipefail go.sh -c x", "go.sh -c x"),
        ("sh - go.sh", "go.sh"),
        ("python3.12 -u -W error go.py", "go.py"),
        ("python3 -m pkg.go x", "pkg.go x"),
        ("python3 -mcalendar x", "calendar x"),
        ("perl -l go.pl", "go.pl"),
        ("node --require hook go.js", "go.js"),
        ("php -d a=b go.php", "go.php"),
        ("bash -lc ./go.sh", ""),
        ("sh -n go.sh", ""),
        ("sh -s go.sh", ""),
        ("python3 -Ic go.py", ""),
        ("python3 - go.py", ""),
        ("perl -ne print go.pl", ""),
        ("cat go.sh", ""),
        ("python3", ""),
        ("", ""),
    ],
)
def test_the_script_that_an_interpreter_runs(line, script):
    assert list(interpreted(shlex.split(line))) == script.split()
