"""When two calls count as the same: the function is, and the arguments are of the same kinds."""

from __future__ import annotations

from dataclasses import dataclass

from autodetach.domain.graph import ALWAYS, Guard
from autodetach.domain.values import (
    Bound,
    Call,
    Choice,
    Const,
    Dict,
    Function,
    Library,
    List,
    Module,
    Plain,
    Ref,
    Tup,
    Value,
)
from autodetach.interpret.machine import Machine

DEEPEST = 5


@dataclass(slots=True)
class Arguments:
    """Those parts of a call's arguments that the key leaves open, in order."""

    key: object
    tensors: list[Ref]
    guards: list[Guard]  # where each tensor is there
    containers: list[Value]


def arguments(m: Machine, function: Function, call: Call) -> Arguments:
    found = Arguments(None, [], [], [])
    kinds = [_kind(m, value, found, ALWAYS, DEEPEST) for value in call.values]
    context = m.grad, function.grad, m.frame.in_forward, call.open
    found.key = (function.node, function.frame, *context, *call.kwargs, *kinds)
    return found


def _kind(m: Machine, value: Value, found: Arguments, guard: Guard, depth: int) -> object:
    if type(value) is Ref:
        value = m.current(value)
        found.tensors.append(value)
        found.guards.append(guard)
        if node := value.node:
            return value.known, value.scalar, value.role, node.tracked, node.detached, node.sums
        # An unknown value without a graph may be a model, whose weights go by its identity.
        weighty = not value.known and value.symbol in m.weights.unknown
        return value.known, value.scalar, value.role, weighty and value.symbol
    if type(value) is Const:
        return type(value.value), value.value, m.conditions.settings.get(value)
    if type(value) is Plain:
        return (
            value.number,
            value.prefix,
            value.positive,
            value.index and value.index[1] > 0,
            m.conditions.literals.get(value.symbol),
        )
    if not depth:
        return value
    if type(value) is Tup:
        inner = [_kind(m, item, found, guard, depth - 1) for item in value.items]
        return Tup, value.exact, value.fields, *inner
    if type(value) is List or type(value) is Dict:
        found.containers.append(value)
        cells = value.cells
        return *cells, *[_kind(m, item, found, guard, depth - 1) for item in cells.values()]
    if type(value) is Choice:
        possible = m.possible(value)
        return Choice, *[_kind(m, v, found, guard | own, depth - 1) for own, v in possible]
    if type(value) is Library:
        return value.name
    if type(value) is Module:
        return value.path
    if type(value) is Function:
        return value.node, value.frame
    return (value.function, value.receiver) if type(value) is Bound else value
