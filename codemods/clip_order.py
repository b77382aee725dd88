"""Clip between the backward and the step."""

from __future__ import annotations

from collections.abc import Iterator

from autodetach.edit.edits import Edit, Insert, Move, Proposal, Repair, SettingsAt
from autodetach.edit.obligations import AS_MEANT, ONLY_REPAIR
from autodetach.queries.facts import Facts, MisplacedClip

RULE = "clip-order"
_MESSAGES = {
    "after-step": "this clip comes after the step on {step}, so no update is clipped",
    "before-backward": "this clip comes before the backward on {backward}, so no update is clipped",
    "scaled": "this clip acts on gradients that the backward on {backward} has scaled",
}


def propose(facts: Facts, settings: SettingsAt) -> Iterator[Proposal]:
    for fact in facts.clips:
        places = {"step": fact.step.where(fact.site), "backward": fact.backward.where(fact.site)}
        scaled = fact.unscale or fact.problem == "scaled"
        order = "backward, `unscale_`, clip, step" if scaled else "backward, clip, step"
        yield Proposal(
            RULE,
            fact,
            fact.site,
            _MESSAGES[fact.problem].format(**places),
            ((fact.backward, "the gradients are made here"), (fact.step, "and used here")),
            tuple(_repairs(fact)),
            f"put the calls in this order: {order}",
        )


def _repairs(fact: MisplacedClip) -> Iterator[Repair]:
    if fact.anchor is None:
        return
    anchor, side = fact.anchor
    edits: list[Edit] = []
    titles = []
    if fact.unscale:
        scaler, *optimizers = fact.unscale
        lines = (f"{scaler}.unscale_({optimizer})" for optimizer in dict.fromkeys(optimizers))
        edits.append(Insert(anchor, side, tuple(lines)))
        titles.append("unscale the gradients")
    if fact.statement:
        edits.append(Move(fact.statement, anchor, side))
        titles.append("move the clip between the backward and the step")
    obligations = (
        AS_MEANT.assuming("the clip starts to act as written, so check its limit"),
        ONLY_REPAIR.left_open(
            "it then bounds the sum of the micro-batches, not each one", when=not fact.settled
        ),
    )
    yield Repair(" and ".join(titles), obligations, tuple(edits))
