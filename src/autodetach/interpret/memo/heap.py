"""What a remembered call read and wrote of the objects that were there before it."""

from __future__ import annotations

from typing import Any

from autodetach.domain.heap import Cell
from autodetach.domain.values import (
    Choice,
    Const,
    Dict,
    Instance,
    List,
    Obj,
    Plain,
    Ref,
    Stream,
    Tup,
    Value,
)
from autodetach.interpret.machine import Machine

Cells = dict[Cell, Value | None]
_KEYS = object()  # stands for the set of a dict's keys


def read_since(m: Machine, mark: int, began: int) -> Cells:
    """The older cells that were read, each with what it held at first."""
    found: Cells = {}
    for owner, key, value in m.reads[mark:]:
        if owner.born < began and (owner, key) not in found:
            found[owner, key] = value
            if type(value) in (List, Dict, Ref, Tup, Choice) and value:
                _inside(m, value, found, 3)
    return found


def _inside(m: Machine, value: Value, found: Cells, depth: int) -> None:
    if type(value) is Ref:
        found.setdefault((m.updates, value.symbol), m.updates.cells.get(value.symbol))
    elif depth and type(value) is Tup:
        for item in value.items:
            _inside(m, item, found, depth - 1)
    elif depth and type(value) is Choice:
        for _, option in value.options:
            _inside(m, option, found, depth)
    elif depth and (type(value) is List or type(value) is Dict):
        if type(value) is Dict:
            found.setdefault((value, _KEYS), _cell(value, _KEYS))
        for key, item in value.cells.items():
            if found.setdefault((value, key), item) is item:
                _inside(m, item, found, depth - (type(value) is Dict))


def _cell(owner: Obj, key: Any) -> Value | None:
    return Const(tuple(owner.cells)) if key is _KEYS else owner.cells.get(key)


def still_holds(m: Machine, cells: Cells) -> bool:
    for (owner, key), value in cells.items():
        now = _cell(owner, key) if key is _KEYS else owner.cells.get(key)
        if now is not value and not _alike(m, value, now):
            return False
    return True


def _alike(m: Machine, old: Value | None, new: Value | None) -> bool:
    """Whether code that reads one in place of the other does the same to graphs."""
    if old is None or new is None:
        return False
    if type(old) is Const or type(new) is Const:
        if type(old) is not Const or type(new) is not Const:
            return False
        settings = m.conditions.settings
        return old.value == new.value and settings.get(old) == settings.get(new)
    if type(old) is Ref and type(new) is Ref and not (old.known and new.known):
        if old.symbol != new.symbol and old.symbol in m.weights.unknown:
            return False
    return type(old) is type(new) and is_inert(m, old) and is_inert(m, new)


def is_inert(m: Machine, value: Value | None, depth: int = 4) -> bool:
    """Whether the value is data without a graph: no weights, optimizer or function is in it."""
    if value is None or type(value) is Const or type(value) is Plain:
        return True
    if type(value) is Ref:
        return not (value.node or value.role or m.current(value).node)
    if not depth:
        return False
    if type(value) is Tup:
        return all(is_inert(m, item, depth - 1) for item in value.items)
    if type(value) is Choice:
        return all(is_inert(m, option, depth) for _, option in value.options)
    if type(value) is Stream:
        return is_inert(m, value.source, depth)
    if type(value) is Instance and (value.module or value.born in m.trace.known.optimizers):
        return False
    if type(value) is List or type(value) is Dict or type(value) is Instance:
        return all(
            is_inert(m, item, depth - (type(value) is not List)) for item in value.cells.values()
        )
    return False


def written_since(m: Machine, mark: int, began: int) -> Cells | None:
    """The older cells that were written, if they held no graph before and hold none now."""
    found: Cells = {}
    for owner, key, old, born in m.heap.journal[mark:]:
        if born < began and (owner, key) not in found:
            new = found[owner, key] = owner.cells.get(key)
            if owner is m.frozen or not (is_inert(m, old) and is_inert(m, new)):
                return None
    return found


def may_write(m: Machine, cells: Cells) -> bool:
    return all(is_inert(m, owner.cells.get(key)) for owner, key in cells)


def write_again(m: Machine, cells: Cells) -> None:
    """Flags get their values again, and counters new ones."""
    for (owner, key), value in cells.items():
        if type(value) is Plain:
            value = Plain(m.tick(), value.number)
        elif type(value) is not Const:
            value = owner.cells.get(key, value)
        m.heap.write(owner, key, value)
