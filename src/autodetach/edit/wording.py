"""Phrases that several rules use for a backward that fails."""

from __future__ import annotations

from autodetach.queries.facts import Failure
from autodetach.source.program import Site

SECOND_TIME = '"Trying to backward through the graph a second time"'
IN_PLACE = '"modified by an inplace operation"'
OUTSIDE = "assumes that the model and data from outside the project keep no graph between batches"


def listed(names: tuple[str, ...] | list[str]) -> str:
    quoted = [f"`{name}`" for name in names]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), quoted[-1]]))


def failing(failure: Failure) -> tuple[Site, str]:
    """The label for the backward that reaches the old graph."""
    subject = "the next step" if failure.earlier == failure.backward else "this backward"
    if failure.kind == "retained":
        return failure.backward, f"{subject} goes through the old graph again, which is retained"
    error = SECOND_TIME if failure.kind == "freed" else IN_PLACE
    return failure.backward, f"{subject} fails: {error}"
