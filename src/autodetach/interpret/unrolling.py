"""Whether one more iteration of a loop could show anything that its earlier iterations have not."""

from __future__ import annotations

from itertools import islice

from autodetach.domain.events import Backward, Clip, Event, Step
from autodetach.domain.graph import Iteration
from autodetach.domain.heap import Cell
from autodetach.domain.modules import holds_modules
from autodetach.domain.values import Frame, Instance, Plain, Value
from autodetach.interpret.machine import Machine

MOST_ITERATIONS = 4


class IterationMarks:
    """Where an iteration began, in each of the machine's records."""

    def __init__(self, m: Machine) -> None:
        self.activity, self.folds, self.carries = (
            m.progress.activity,
            m.progress.folds,
            m.progress.carries,
        )
        self.executed, self.events = len(m.trace.executed), len(m.trace.events)
        self.journal, self.reads = len(m.heap.journal), len(m.reads)
        self.added, self.skips = len(m.trace.accumulations), m.progress.skips
        self.skipped = len(m.trace.skipped)


def another_iteration(
    m: Machine, iteration: Iteration, repeats: int, before: IterationMarks
) -> bool:
    """`repeats` is how many of the enclosing loops are past their first iteration."""
    active, novel = m.progress.activity > before.activity, len(m.trace.executed) > before.executed
    if iteration.number:
        carried = m.progress.carries > before.carries and iteration.number == 1 and repeats == 0
        return iteration.number + 1 < MOST_ITERATIONS and active and (novel or carried)
    if m.progress.folds > before.folds and repeats < 2:
        return True
    if not active and _skipped_training(m, before):
        return True
    return active and (repeats == 0 or novel) and not _only_repeats(m, iteration, before)


def _skipped_training(m: Machine, before: IterationMarks) -> bool:
    """Whether the iteration passed by a backward that the next one may reach."""
    fresh = islice(reversed(m.trace.skipped.items()), len(m.trace.skipped) - before.skipped)
    return any(m.index.may_differentiate(file, code) for code, file in fresh)


def _only_repeats(m: Machine, iteration: Iteration, before: IterationMarks) -> bool:
    """Whether it is a loop over epochs, in which each starts as the first one did."""
    updates = [e for e in m.trace.events[before.events :] if type(e) in (Backward, Step, Clip)]
    if not updates or not all(_was_repeated(event, len(m.iterations)) for event in updates):
        return False
    if any(type(event) is Backward and _reaches_before(event, iteration) for event in updates):
        return False
    return len(m.trace.accumulations) == before.added and not _hands_on(m, iteration, before)


def _reaches_before(event: Backward, iteration: Iteration) -> bool:
    """Whether the pass goes through something that was computed once, for all epochs."""
    return any(n.saves and n.kind != "unseen" and n.time < iteration.start for n in event.reached)


def _was_repeated(event: Event, depth: int) -> bool:
    inner = event.point.iterations[depth:]
    return any(
        len(iteration.loop.iterations) > 1 and not iteration.loop.counted for iteration in inner
    )


def _hands_on(m: Machine, iteration: Iteration, before: IterationMarks) -> bool:
    """Whether the next iteration would read a graph, a model or a flag that this one has stored."""
    first: dict[Cell, Value | None] = {}
    for owner, key, old, born in m.heap.journal[before.journal :]:
        if born < iteration.start:
            first.setdefault((owner, key), old)
    changed: dict[Cell, Value | None] = {}
    for (owner, key), old in first.items():
        new = owner.cells.get(key)
        if new is None or new is old:
            continue
        decides = m.progress.skips > before.skips and type(old) is not Plain
        if decides or m.nodes(new, deep=True) or holds_modules(new) or owner is m.frozen:
            if type(owner) not in (Frame, Instance):
                return True
            changed[owner, key] = old
    return any(
        (owner, key) in changed and changed[owner, key] is value
        for owner, key, value in m.reads[before.reads :]
    )
