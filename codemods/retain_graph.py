"""Strip a `retain_graph=True` that nothing needs."""

from __future__ import annotations

from collections.abc import Iterator

from autodetach.edit.edits import DropArgument, Proposal, Repair, SettingsAt
from autodetach.edit.safety import Safety
from autodetach.edit.wording import OUTSIDE
from autodetach.queries.facts import Facts

RULE = "retain-graph"
SUSPECTS = (
    f"{OUTSIDE}; if the next backward fails, look for carried state, a layer that is never "
    "reset, or loaded tensors that require grad"
)


def propose(facts: Facts, settings: SettingsAt) -> Iterator[Proposal]:
    for fact in facts.retained:
        labels = [(fact.flag, "keeps every saved tensor after the backward")]
        safety, note = (Safety.REVIEW, SUSPECTS) if fact.foreign else (Safety.SAFE, "")
        if fact.doubt:
            safety, note = Safety.UNPROVEN, f"{fact.doubt[0].where(fact.site)}: {fact.doubt[1]}"
            labels.append(fact.doubt)
        strip = DropArgument(fact.site, fact.flag)
        yield Proposal(
            RULE,
            fact.site,
            "`retain_graph=True` keeps a graph that no later backward is seen to use",
            tuple(labels),
            (Repair("strip `retain_graph=True`", safety, note, (strip,)),),
            "remove the argument",
        )
