"""Storing values in variables and containers, so that the graph remembers its holder."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial

from autodetach.domain.events import Escape
from autodetach.domain.graph import NO_SUMS, Node
from autodetach.domain.heap import NEVER, Cell
from autodetach.domain.shapes import Shape
from autodetach.domain.state import State
from autodetach.domain.values import (
    ITEMS,
    Choice,
    Const,
    Dict,
    Instance,
    List,
    Obj,
    Plain,
    Ref,
    Tup,
    Value,
)
from autodetach.source.program import Located

TRACKED = (Ref, Choice)  # reading any other value leaves no trace
_COMPOSITE = frozenset({Tup, Choice, List, Dict})


def mapped(
    m: State, value: Value, change: Callable[[Node], Node], since: int = NEVER, depth: int = 4
) -> Value:
    """The value with each graph changed. Lists and dicts made `since` are changed in place."""
    if type(value) is Ref:
        value = m.current(value)
        return value.on(change(value.node)) if value.node else value
    if not depth:
        return value
    if type(value) is Tup and value.items:
        items = tuple([mapped(m, item, change, since, depth - 1) for item in value.items])
        return value if items == value.items else Tup(items, value.exact, value.fields)
    if type(value) is Choice:
        found = [(g, mapped(m, option, change, since, depth)) for g, option in value.options]
        return value if found == value.options else Choice(found)
    if (type(value) is List or type(value) is Dict) and value.born > since:
        for key, item in list(value.cells.items()):
            new = mapped(m, item, change, since, depth - (key != ITEMS))
            if new is not item:
                m.heap.write(value, key, new)
    return value


def held(
    m: State,
    value: Value,
    owner: Obj,
    key: object,
    target: Located | None,
    sums: frozenset[ast.stmt] = NO_SUMS,
) -> Value:
    """The value as it is once `target` holds it."""
    if type(value) is Ref:
        if value.symbol in m.updates.cells:
            value = m.current(value)
        if value.node is None:
            return value
        if target is not None:
            note_shape(m, target, value)
        return value.on(_hold(m, (owner, key), target, sums, value.node))
    if type(value) not in _COMPOSITE:
        return value
    made, hold = len(m.trace.nodes), partial(_hold, m, (owner, key), target, sums)
    result = mapped(m, value, hold, m.iterations[-1].start if m.iterations else m.frame.born)
    if len(m.trace.nodes) > made and target is not None:
        note_shape(m, target, value)
    return result


def _hold(
    m: State, cell: Cell, target: Located | None, sums: frozenset[ast.stmt], parent: Node
) -> Node:
    node = m.move("hold", parent, target)
    node.cell = cell
    if reason := m.trace.known.shared.get(cell[0]):
        m.trace.escapes.append(Escape(node, m.point, m.tick(), reason, True))
        m.needs_tensor(node, "", None)
    if sums:
        node.sums |= sums
    return node


def note_shape(m: State, expr: object, value: Value) -> None:
    shape, before = shape_of(m, value), m.trace.shapes.get(expr)
    m.trace.shapes[expr] = shape if before is None or before is shape else shape.either(before)


def passed(m: State, value: Value, expr: Located | None, parameter: Cell) -> Value:
    """The value as a parameter."""
    if type(value) is Ref and value.node and expr:
        node = m.move("pass", value.node, expr)
        node.op, node.cell = "tensor" if value.known else "unknown", parameter
        return value.on(node)
    if type(value) is List or type(value) is Dict:
        m.trace.parameters[value].append(parameter)
    return value


def read(m: State, value: Value, expr: Located | None) -> Value:
    """The value as `expr` reads it."""
    if type(value) is Choice and len(found := m.possible(value)) == 1 and found[0][0] <= m.path:
        value = found[0][1]
    if type(value) is not Ref:
        return value
    if value.symbol in m.updates.cells:
        value = m.current(value)
    if value.node is None or expr is None:
        return value
    node = m.move("read", value.node, expr)
    node.op = "tensor" if value.known else "unknown"
    return value.on(node)


_TENSOR, _PLAIN, _MIXED = Shape("tensor"), Shape("plain"), Shape("mixed")


def shape_of(m: State, value: Value, depth: int = 3) -> Shape:
    """How the tensors lie in a value, which decides how to write its detach."""
    if type(value) is Ref:
        return _TENSOR if value.known or value.symbol in m.trace.known.tensors else Shape("unknown")
    if type(value) is Const and value.value is None:
        return Shape("none")
    if type(value) in (Const, Plain):
        return _PLAIN
    if not depth:
        return _MIXED
    if type(value) is Choice:
        shapes = [shape_of(m, option, depth) for _, option in m.possible(value)]
        return _either(shapes)
    if type(value) is Tup and not value.fields:
        items = [shape_of(m, item, depth - 1) for item in value.items]
        return Shape("tuple", _either(items))
    if type(value) is List:
        return Shape("list", _either([shape_of(m, v, depth - 1) for v in m.contents(value).items]))
    if type(value) is Dict and value.factory is None:
        return Shape("dict", _either([shape_of(m, v, depth - 1) for v in value.cells.values()]))
    return Shape("object") if type(value) is Instance else _MIXED


def _either(shapes: list[Shape]) -> Shape:
    shape = shapes[0] if shapes else _TENSOR
    for other in shapes[1:]:
        shape = shape.either(other)
    return shape
