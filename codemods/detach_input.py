"""Detach a shared tensor for the update that does not learn through it."""

from __future__ import annotations

from collections.abc import Iterator

from autodetach.edit.cuts import requiring_grad
from autodetach.edit.edits import Proposal, Repair, SettingsAt
from autodetach.edit.obligations import AS_MEANT
from autodetach.edit.wording import failing
from autodetach.queries.facts import Facts

RULE = "detach-input"


def propose(facts: Facts, settings: SettingsAt) -> Iterator[Proposal]:
    for fact in facts.shared:
        if fact.reason == "learning":
            continue
        name = f"`{fact.name}`"
        learns = AS_MEANT.assuming(
            "no gradient flows back through this use any more", when=not fact.keeps_weights
        )
        if fact.reason == "untrained":
            message = f"{name} brings a shared graph into an update that does not step its weights"
            accepts: tuple[str, ...] = ()
        else:
            message = f"{name} only weights a fresh term, but brings a graph that is used up"
            accepts = ("live", "dropped")
        title = f"detach {name} for this use"
        # What `autograd.grad` differentiates by may be computed from the tensor.
        cuts = list(dict.fromkeys(filter(None, (*fact.made, fact.taken_up))))
        edits = [*(() if fact.differentiated else cuts), *map(requiring_grad, cuts)]
        yield Proposal(
            RULE,
            fact,
            fact.site,
            message,
            ((fact.site, "shared between backward passes"), failing(fact.failure)),
            tuple(Repair(title, (learns,), own, accepts) for own in edits),
            f"detach {name} where this update takes it up",
            fact.failure,
        )
