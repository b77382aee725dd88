"""Detach a shared tensor for the update that does not learn through it."""

from __future__ import annotations

from collections.abc import Iterator

from autodetach.edit.edits import CallMethod, Edit, Proposal, Repair, SettingsAt
from autodetach.edit.safety import Safety
from autodetach.edit.wording import failing
from autodetach.flow.facts import Cut, Facts, Operand

RULE = "detach-input"
_ONE_TENSOR = ("tensor", "unknown")


def propose(facts: Facts, settings: SettingsAt) -> Iterator[Proposal]:
    for fact in facts.shared:
        if fact.reason == "learning":
            continue
        name = f"`{fact.name}`"
        safety, note = Safety.REVIEW, "no gradient flows back through this use any more"
        if fact.reason == "untrained":
            message = f"{name} brings a shared graph into an update that does not step its weights"
            accepts: tuple[str, ...] = ()
            safety, note = (Safety.SAFE, "") if fact.keeps_weights else (safety, note)
        else:
            message = f"{name} only weights a fresh term, but brings a graph that is used up"
            accepts = ("live", "dropped")
        title = f"detach {name} for this use"
        # What `autograd.grad` differentiates by may be computed from the tensor.
        ways = (True,) if fact.differentiated else (False, True)
        edits = [_edits(cut, again) for again in ways for cut in fact.cuts]
        yield Proposal(
            RULE,
            fact.site,
            message,
            ((fact.site, "shared between backward passes"), failing(fact.failure)),
            tuple(Repair(title, safety, note, own, accepts) for own in edits),
            f"detach {name} where this update takes it up",
            fact.failure,
        )


def _edits(cut: Cut, requires_grad: bool) -> tuple[Edit, ...]:
    """An input of `autograd.grad` must require grad again."""
    return tuple(
        CallMethod(part.site, ("detach", "requires_grad_"))
        if requires_grad and isinstance(part, Operand) and part.shape.kind in _ONE_TENSOR
        else part
        for part in cut
    )
