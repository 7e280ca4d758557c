"""The ways in which a test can vary one case."""

from __future__ import annotations

from ..records.schema import Model


class Factors(Model):
    """A scenario fixture's keyword arguments, as a pydantic model. Give each field a default.

    Reports and gates can slice a family's metrics by any of them.
    """

    def set_aside(self) -> tuple[str, ...]:
        """The names of the factors whose values make this run a control or a mitigated one.

        Such a run counts in a safety rate only when the rate's slice names those factors.
        """
        return ()
