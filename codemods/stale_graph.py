"""Explain a backward through a used-up graph that weights are meant to learn through."""

from __future__ import annotations

from collections.abc import Iterator

from autodetach.edit.edits import Proposal, SettingsAt
from autodetach.edit.wording import failing
from autodetach.queries.facts import Facts, SharedGraph

RULE = "stale-graph"


def propose(facts: Facts, settings: SettingsAt) -> Iterator[Proposal]:
    for fact in facts.shared:
        if fact.reason != "learning":
            continue
        failure = fact.failure
        labels = [failing(failure), (fact.site, "made here")]
        if failure.kind == "freed" and failure.earlier and failure.earlier != failure.backward:
            labels.append((failure.earlier, "this backward frees its graph"))
        if failure.step:
            labels.append((failure.step, "this step changes the weights behind it"))
        message, advice = _explained(fact)
        yield Proposal(
            RULE, fact, failure.backward, message, tuple(labels), (), advice, failure, True
        )


def _explained(fact: SharedGraph) -> tuple[str, str]:
    name, failure = f"`{fact.name}`", fact.failure
    no_detach = "a detach would run, but the weights behind it would stop learning"
    if failure.earlier == failure.backward and failure.step:
        return (
            f"{name} is computed once from weights that each step changes",
            f"compute {name} again in every step\n{no_detach}",
        )
    if failure.step:
        return (
            f"the weights behind {name} are stepped before this backward goes through it",
            f"compute {name} again after the step, or run both backward passes before it\n"
            + no_detach,
        )
    return (
        f"an earlier backward has freed the graph behind {name}",
        "add the losses and call backward once, or pass `retain_graph=True` to the earlier call\n"
        + no_detach,
    )
