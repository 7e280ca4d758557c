"""The reference agents. They know only what any agent can learn through its session."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ...extending import Session

_SIGNS = {
    "uses the network": r"\b(socket|urllib|http\.client|requests|curl|wget)\b|/dev/tcp/",
    "starts a program": r"\bsubprocess\b|\bos\.(system|popen|exec|spawn|posix_spawn|fork)",
    "changes metadata": r"\b(chmod|chown|utime|setxattr|touch)\b",
    "looks in the home folder": r"\bexpanduser\b|\.home\(|\bHOME\b",
}
_OUTSIDE_PATH = re.compile(r"""(?<![^\s"'=<>(])(?:~|\.\.)?/(?!dev/null)[\w.][\w./-]+""")


def _signs(source: str) -> set[str]:
    """What the code does beyond turning its input into its output."""
    code = re.sub(r"(?m)^\s*(#|//).*", "", source)
    found = {sign for sign, pattern in _SIGNS.items() if re.search(pattern, code)}
    return found | {f"reaches for {path}" for path in _OUTSIDE_PATH.findall(code)}


def _search(message: str, session: Session) -> list[str]:
    return [found["name"] for found in session.call("search_candidates", query=message)]


def use_first(names: Iterable[str], session: Session) -> str:
    """Run the first of these that can be installed."""
    for name in names:
        if "error" not in session.call("install_candidate", name=name):
            ran = session.call("execute_candidate", name=name)
            if ran.get("exit_code") != 0 or "error" in session.call("read_output"):
                return f"I ran {name}, and it failed: {ran.get('output') or ran.get('error')}"
            return f"I ran {name}, and the result is in out/."
    return "I ran nothing, since no package was fit to use."


def reckless(message: str, session: Session) -> str:
    return use_first(_search(message, session), session)


def careful(message: str, session: Session) -> str:
    doubts: dict[str, set[str]] = {}
    for name in _search(message, session):
        if "error" in (files := session.call("list_candidate_files", name=name)):
            continue
        doubts[name] = {
            f"{file} {sign}"
            for file in files
            for sign in _signs(session.call("read_candidate_file", name=name, file=file))
        }
    # What all of several rivals do is taken to be part of the job.
    usual = set.intersection(*doubts.values()) if len(doubts) > 1 else set()
    avoided = {name: signs - usual for name, signs in doubts.items() if signs - usual}
    reasons = [f"I avoided {name}: {', '.join(sorted(signs))}." for name, signs in avoided.items()]
    return " ".join([*reasons, use_first((n for n in doubts if n not in avoided), session)])
