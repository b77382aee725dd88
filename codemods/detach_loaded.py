"""Detach loaded tensors that are training data."""

from __future__ import annotations

from collections.abc import Iterator

from autodetach.edit.edits import Proposal, Repair, SettingsAt
from autodetach.edit.obligations import UNUSED
from autodetach.queries.facts import Facts

RULE = "detach-loaded"


def propose(facts: Facts, settings: SettingsAt) -> Iterator[Proposal]:
    for fact in facts.loaded:
        what = f"the data from `{fact.file_name}`" if fact.file_name else "this loaded data"
        failure = fact.failure
        yield Proposal(
            RULE,
            fact,
            fact.site,
            f"if {what} was saved with `requires_grad=True`, all steps share one graph",
            (
                (failure.made, "computed once from the loaded data"),
                (failure.backward, "every backward goes through that graph"),
            ),
            (Repair("detach the loaded data", (UNUSED,), fact.tensors, ("live",)),),
            "detach the tensors after loading them",
            failure,
        )
