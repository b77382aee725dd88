"""The heap, with a journal that lets a branch be run, undone and merged with its sibling."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from autodetach.domain.graph import Guard
from autodetach.domain.values import Obj, Value

Cell = tuple[Obj, Any]
NEVER = 1 << 62


@dataclass(slots=True)
class Outcome:
    """One way to reach a meeting point: under which conditions, and with which cells changed."""

    path: Guard
    changes: dict[Cell, tuple[Value | None, int]]
    horizon: int  # objects born later do not exist on this way
    value: Value | None = None


class Heap:
    __slots__ = ("barrier", "journal")

    def __init__(self) -> None:
        self.journal: list[tuple[Obj, Any, Value | None, int]] = []
        self.barrier = 0  # the latest branch or call; younger objects need no journal

    def write(self, obj: Obj, key: Any, value: Value | None, born: int = 0) -> None:
        """Set a cell, or delete it. `born` is the cell's age where that is not the object's."""
        born = born or obj.born
        if born < self.barrier:
            self.journal.append((obj, key, obj.cells.get(key), born))
        if value is None:
            obj.cells.pop(key, None)
        else:
            obj.cells[key] = value

    def changes(self, mark: int, horizon: int) -> dict[Cell, tuple[Value | None, int]]:
        """The present value and the age of each cell written since `mark`."""
        found = {}
        for obj, key, _, born in self.journal[mark:]:
            if born <= horizon:
                found[obj, key] = obj.cells.get(key), born
        return found

    def undo(self, mark: int, horizon: int) -> None:
        for obj, key, old, born in reversed(self.journal[mark:]):
            if born > horizon:
                continue
            if old is None:
                obj.cells.pop(key, None)
            else:
                obj.cells[key] = old
        del self.journal[mark:]

    def merge(
        self,
        outcomes: list[Outcome],
        common: Guard,
        join: Callable[[Cell, list[tuple[Guard, Value]]], Value],
    ) -> None:
        """Write into the undone heap what the outcomes changed, joined under their conditions."""
        ways = [(o.path - common, o.changes, o.horizon) for o in outcomes]
        cells: dict[Cell, tuple[Value | None, int]] = {}
        for outcome in outcomes:
            cells.update(outcome.changes)
        for cell, (_, born) in cells.items():
            obj, key = cell
            base = obj.cells.get(key)
            found: list[tuple[Guard, Value]] = []
            differ = False
            for guard, changes, horizon in ways:
                change = changes.get(cell)
                value = change[0] if change else base if born <= horizon else None
                if value is not None:
                    found.append((guard, value))
                    differ |= value is not found[0][1]
                elif born <= horizon:
                    differ = True
            if found:
                self.write(obj, key, join(cell, found) if differ else found[0][1], born)
            else:
                self.write(obj, key, None, born)
