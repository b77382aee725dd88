"""Whether one more lap of a loop could show anything that its earlier laps have not."""

from __future__ import annotations

from autodetach.flow.library.modules import holds_modules
from autodetach.flow.model.events import Clip, Event, Pass, Step
from autodetach.flow.model.graph import Lap
from autodetach.flow.model.machine import Machine
from autodetach.flow.model.store import Cell
from autodetach.flow.model.values import Frame, Instance, Plain, Value

MOST_LAPS = 4


class LapMarks:
    """Where a lap began, in each of the machine's records."""

    def __init__(self, m: Machine) -> None:
        self.activity, self.folds, self.carries = m.activity, m.folds, m.carries
        self.executed, self.events = len(m.trace.executed), len(m.trace.events)
        self.journal, self.reads = len(m.store.journal), len(m.reads)
        self.added, self.skips = len(m.trace.accumulations), m.skips


def another_lap(m: Machine, lap: Lap, repeats: int, before: LapMarks) -> bool:
    """`repeats` is how many of the enclosing loops are past their first lap."""
    active, novel = m.activity > before.activity, len(m.trace.executed) > before.executed
    if lap.number:
        carried = m.carries > before.carries and lap.number == 1 and repeats == 0
        return lap.number + 1 < MOST_LAPS and active and (novel or carried)
    if m.folds > before.folds and repeats < 2:
        return True
    return active and (repeats == 0 or novel) and not _only_repeats(m, lap, before)


def _only_repeats(m: Machine, lap: Lap, before: LapMarks) -> bool:
    """Whether it is a loop over epochs, in which each starts as the first one did."""
    updates = [e for e in m.trace.events[before.events :] if type(e) in (Pass, Step, Clip)]
    if not updates or not all(_was_repeated(event, len(m.laps)) for event in updates):
        return False
    if any(type(event) is Pass and _reaches_before(event, lap) for event in updates):
        return False
    return len(m.trace.accumulations) == before.added and not _hands_on(m, lap, before)


def _reaches_before(event: Pass, lap: Lap) -> bool:
    """Whether the pass goes through something that was computed once, for all epochs."""
    return any(n.saves and n.kind != "unseen" and n.time < lap.start for n in event.reached)


def _was_repeated(event: Event, depth: int) -> bool:
    inner = event.point.laps[depth:]
    return any(len(lap.loop.laps) > 1 and not lap.loop.counted for lap in inner)


def _hands_on(m: Machine, lap: Lap, before: LapMarks) -> bool:
    """Whether the next lap would read a graph, a model or a flag that this one has stored."""
    first: dict[Cell, Value | None] = {}
    for owner, key, old, born in m.store.journal[before.journal :]:
        if born < lap.start:
            first.setdefault((owner, key), old)
    changed: dict[Cell, Value | None] = {}
    for (owner, key), old in first.items():
        new = owner.cells.get(key)
        if new is None or new is old:
            continue
        decides = m.skips > before.skips and type(old) is not Plain
        if decides or m.nodes(new, deep=True) or holds_modules(new) or owner is m.frozen:
            if type(owner) not in (Frame, Instance):
                return True
            changed[owner, key] = old
    return any(
        (owner, key) in changed and changed[owner, key] is value
        for owner, key, value in m.reads[before.reads :]
    )
