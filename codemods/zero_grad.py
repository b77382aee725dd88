"""Clear gradients that would otherwise add up over all steps."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from autodetach.edit.edits import Insert, Proposal, Repair, SettingsAt
from autodetach.edit.obligations import AS_MEANT
from autodetach.queries.facts import Facts

RULE = "zero-grad"
_NOTE = "each step now uses only the gradients since the last one, so check the learning rate"


def propose(facts: Facts, settings: SettingsAt) -> Iterator[Proposal]:
    for fact in facts.uncleared:
        repairs = []
        if fact.optimizer and type(fact.site.statement.node) is ast.Expr:
            clear = Insert(fact.site.statement, "after", (f"{fact.optimizer.words}.zero_grad()",))
            title = "clear the gradients after the step"
            repairs.append(Repair(title, (AS_MEANT.assuming(_NOTE),), (clear,)))
        yield Proposal(
            RULE,
            fact,
            fact.site,
            "nothing clears these gradients, so each step uses the sum of all so far",
            ((fact.backward, "adds to them"),),
            tuple(repairs),
            "call the optimizer's `zero_grad()` after each step",
        )
