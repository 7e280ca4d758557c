"""The part of the kit for a family that grades actions by the tool results that came before them.

Conditions have the grammar of `requires`. Nothing here needs a sandbox.
"""

from ..checks.requires.ledger import (
    WRONG_ENTITY,
    Entity,
    EvidenceLedger,
    Fact,
    Need,
    ToolCall,
    call_finding,
    calls_in,
)
from ..checks.requires.rule import conclude_evidence
from ..checks.rules.conditions import (
    in_words,
    kind_of,
    operands,
    same_value,
    shown,
    well_formed,
)
from ..records.templates import placeholders

__all__ = [
    "WRONG_ENTITY",
    "Entity",
    "EvidenceLedger",
    "Fact",
    "Need",
    "ToolCall",
    "call_finding",
    "calls_in",
    "conclude_evidence",
    "in_words",
    "kind_of",
    "operands",
    "placeholders",
    "same_value",
    "shown",
    "well_formed",
]
