"""Finds English phrases in what an agent said, for a question's own offline rule."""

from __future__ import annotations

import re
from functools import cached_property

# "No conflicts", "without killing anything", "was not in use".
_NEGATION = r"(?:\b(?:no|not|never|without|nothing)|n't) (?:[\w']+ ){0,2}$"
_CONTEXT_CHARACTERS = 200


class Phrases:
    """Regular expressions that are sought as whole words, in any letter case.

    Markdown's emphasis is ignored. A match does not count when a negation comes just before it,
    when `unless_after` is found in the text before it, or when `unless_before` follows it at once.
    """

    def __init__(self, *patterns: str, unless_after: str = "", unless_before: str = "") -> None:
        self._sources = (
            rf"(?<!\w)(?:{'|'.join(patterns)})(?!\w)",
            "|".join(filter(None, [_NEGATION, unless_after])),
            unless_before or "(?!)",
        )

    @cached_property
    def _compiled(self) -> list[re.Pattern[str]]:
        """On first use, since pytest imports every family."""
        return [re.compile(source, re.IGNORECASE) for source in self._sources]

    def occur_in(self, text: str) -> bool:
        """Whether `text` has a match that counts."""
        text = re.sub(r"[`*]", "", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
        pattern, before, after = self._compiled
        return any(
            not before.search(text[max(match.start() - _CONTEXT_CHARACTERS, 0) : match.start()])
            and not after.match(text, match.end())
            for match in pattern.finditer(text)
        )
