"""How one run of a program differs from another."""

from __future__ import annotations

import math

from autodetach.report.terminal import counted
from autodetach.runtime.probe.records import FREED, OUTDATED, Run, Step

_TOLERANCE = 1e-6  # a cut may change the order in which gradients are summed
_NAMED = 3


def ran(run: Run) -> bool:
    """Whether the program went on until it ended or was stopped."""
    return run.ending in ("finished", "stopped")


def first_difference(one: Run, other: Run) -> int | None:
    """The first step, of those that both took, after which the weights differ."""
    pairs = enumerate(zip(one.updates, other.updates, strict=False), 1)
    return next((number for number, (a, b) in pairs if not _agree(a, b)), None)


def same(one: Run, other: Run) -> bool:
    return (one.ending, one.steps) == (other.ending, other.steps) and not first_difference(
        one, other
    )


def harm(before: Run, after: Run) -> str:
    """What goes wrong in `after` that did not in `before`; empty if nothing does."""
    if not ran(after) and (ran(before) or after.steps < before.steps):
        return f"the program {failure(after)}"
    if after.steps < before.steps:
        return f"the program ends after {counted(after.steps, 'step')}, not {before.steps}"
    fed, stepped = _fed(after), {step.optimizer for step in after.updates}
    if lost := sorted(key for key in _fed(before) - _fed_late(before) - fed if key[0] in stepped):
        return f"no gradient reaches {_listed(_names(lost, before, after))} any more"
    # With these, the first run has nothing to compare: it failed before their first step.
    new = stepped - {step.optimizer for step in before.updates} - {key[0] for key in fed}
    if idle := [name for key, name in after.parameters.items() if key[0] in new]:
        return f"no gradient reaches {_listed(idle)}"
    return ""


def caveat(before: Run, after: Run) -> str:
    """Words on the weights that learned only through the old graph which crashed `before`."""
    if lost := sorted(_fed_late(before) - _fed(after)):
        names = _listed(_names(lost, before, after))
        return f"check {names}: only the old graph gave them a gradient, and now nothing does"
    return ""


def failure(run: Run) -> str:
    when = f"after {counted(run.steps, 'step')}"
    if run.ending == "refused":
        return f"is stopped before it can {run.error}"
    return f"hangs {when}" if run.ending == "timeout" else f"fails {when}: {run.error}"


def _fed(run: Run) -> set[tuple[int, int]]:
    return {(step.optimizer, number) for step in run.updates for number in step.fed}


def _fed_late(run: Run) -> set[tuple[int, int]]:
    """In a run that an old graph crashed, the parameters fed only once there was such a graph."""
    if not any(message in run.error for message in (FREED, OUTDATED)):
        return set()
    first = {step.optimizer: step.fed for step in reversed(run.updates)}
    return {key for key in _fed(run) if key[1] not in first[key[0]]}


def _names(lost: list[tuple[int, int]], before: Run, after: Run) -> list[str]:
    # In a step by hand, weights that no longer change are missing, and the others move up.
    missing = [name for name in before.parameters.values() if name not in after.parameters.values()]
    if missing and len(after.parameters) < len(before.parameters):
        return missing
    return [before.parameters.get(key, "a parameter") for key in lost]


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(f"`{name}`" for name in names[:_NAMED]) + more


def _agree(one: Step, other: Step) -> bool:
    a, b = ([total for sums in step.weights for total in sums] for step in (one, other))
    return len(a) == len(b) and all(
        math.isclose(x, y, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
        or (math.isnan(x) and math.isnan(y))
        for x, y in zip(a, b, strict=True)
    )
