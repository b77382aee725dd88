"""A remembered call's result, copied for another call."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from autodetach.domain.graph import UNSURE, Guard
from autodetach.domain.values import (
    Choice,
    Dict,
    Entered,
    Function,
    Instance,
    List,
    Native,
    Obj,
    Plain,
    Ref,
    Stream,
    Tup,
    Value,
)
from autodetach.interpret.machine import Machine


class Unfit(Exception):
    """The result is more than data."""


def renewed(m: Machine, guard: Guard) -> Guard:
    """What is left of a guard in another call: its doubts, and that a counter decides."""
    counters = m.trace.known.counters
    if counters.isdisjoint(map(abs, guard)):
        return guard & UNSURE
    counters.add(literal := m.tick())
    return guard & UNSURE | {literal}


def copied(
    m: Machine, value: Value, since: int, change: Callable[[Ref | Obj], Value], depth: int = 5
) -> Value:
    """What was made `since` is made anew. Tensors and older objects go through `change`."""
    if type(value) is Ref or (isinstance(value, Obj) and value.born < since):
        return change(value)
    if type(value) is Plain:
        if value.symbol < since:
            return value
        return replace(value, symbol=m.tick(), index=None, place=None)
    if not depth or type(value) in (Entered, Function, Native, Stream):
        raise Unfit
    if type(value) is Tup:
        items = tuple([copied(m, item, since, change, depth - 1) for item in value.items])
        return Tup(items, value.exact, value.fields)
    if type(value) is Choice:
        return Choice(
            [(renewed(m, g), copied(m, v, since, change, depth)) for g, v in value.options]
        )
    if not isinstance(value, Obj):
        return value
    copy: Obj
    if type(value) is List:
        copy = List(m.tick(), Tup(()), value.bounded)
    elif type(value) is Dict:
        copy = Dict(m.tick(), value.factory)
    elif (
        type(value) is Instance
        and not value.leaves
        and not value.base.optimizer
        and not (value.module and value.cls)
    ):
        copy = Instance(m.tick(), value.cls, value.base, value.made)
    else:
        raise Unfit
    depth -= type(value) is not List
    copy.cells = {key: copied(m, item, since, change, depth) for key, item in value.cells.items()}
    return copy
