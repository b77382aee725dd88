"""Remembering calls that only compute, so that a model's forward is followed once.

A call that is made again with arguments of the same kinds gets a copy of the first one's graph,
in which all nodes that serve the same results are one node.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from autodetach.flow.library.modules import descendants
from autodetach.flow.model.graph import DOUBT, NO_LEAVES, UNSURE, Guard, Leaves, Node
from autodetach.flow.model.machine import Machine
from autodetach.flow.model.values import (
    Call,
    Choice,
    Const,
    Dict,
    Frame,
    Function,
    Instance,
    Library,
    List,
    Plain,
    Ref,
    Tup,
    Value,
)

_DEEPEST = 4


class _Unfit(Exception):
    """The value is more than data."""


@dataclass(slots=True)
class _Group:
    """The nodes that serve one set of results."""

    arguments: set[int]
    groups: set[int]
    leaves: Leaves = NO_LEAVES
    saves: bool = False
    foreign: bool = False


@dataclass(slots=True)
class Attempt:
    """A call, with the tensors and the modules among its arguments."""

    key: object
    tensors: list[Ref]
    modules: list[Instance]
    path: Guard
    consulted: int


@dataclass(slots=True)
class Remembered:
    attempt: Attempt
    began: int
    result: Value
    outputs: list[Ref]
    assumed: Guard  # the conditions of the caller's path that decided something
    groups: dict[int, _Group] | None = None


def attempt(m: Machine, function: Function, call: Call) -> Attempt | None:
    made = Attempt(None, [], [], m.path, len(m.consulted))
    try:
        kinds = tuple([_kind(m, value, made, _DEEPEST) for value in call.values])
    except _Unfit:
        return None
    made.key = (function.node, function.frame, m.grad, call.open, tuple(call.kwargs), kinds)
    return made


def _kind(m: Machine, value: Value, found: Attempt, depth: int) -> object:
    if type(value) is Ref:
        value = m.current(value)
        node = value.node
        if value.role or (node and (node.hollow or node.sums)):
            raise _Unfit
        found.tensors.append(value)
        # An unknown value without a graph may be a model, whose weights go by its identity.
        weighty = not value.known and not node and value.symbol in m.unseen_leaves
        return value.known, value.scalar, node and node.solid, weighty and value.symbol
    if type(value) is Const:
        return type(value.value), value.value
    if type(value) is Plain:
        return value.number, value.index and value.index[1] > 0
    if type(value) is Instance and value.module:
        found.modules.append(value)
        return value, type(mode := value.cells.get("training")) is Const and mode.value
    if type(value) is Library:
        return value.name
    if not depth:
        raise _Unfit
    if type(value) is Tup or type(value) is List:
        items = value if isinstance(value, Tup) else m.contents(value)
        inner = tuple([_kind(m, item, found, depth - 1) for item in items.items])
        return type(value), items.exact, inner
    if type(value) is Dict:
        return tuple([(k, _kind(m, item, found, depth - 1)) for k, item in value.cells.items()])
    if type(value) is Choice and not m.nodes(value):
        return tuple([_kind(m, option, found, depth - 1) for _, option in m.possible(value)]), None
    raise _Unfit


def remember(m: Machine, made: Attempt, frame: Frame, result: Value) -> None:
    added = m.trace.accumulations
    if m.store.oldest_written < frame.born or frame.yields is not None:
        return
    if added and added[-1].time > frame.born and not frame.in_forward:
        return
    outputs: list[Ref] = []

    def note(ref: Ref) -> Ref:
        outputs.append(m.current(ref))
        return outputs[-1]

    try:
        copy = _rebuilt(m, result, note, frame.born, _DEEPEST)
    except _Unfit:
        return
    assumed = made.path.intersection(m.consulted[made.consulted :])
    m.memory[made.key] = Remembered(made, frame.born, copy, outputs, assumed)


def _rebuilt(m: Machine, value: Value, ref: Callable[[Ref], Ref], since: int, depth: int) -> Value:
    if (
        type(value) is Ref
        and not value.role
        and (value.known or value.node or value.symbol > since)
    ):
        return ref(value)
    if type(value) is Const or type(value) is Library:
        return value
    if type(value) is Plain:
        return value if value.symbol < since else Plain(m.tick(), value.number)
    if depth and type(value) is Tup:
        items = tuple([_rebuilt(m, item, ref, since, depth - 1) for item in value.items])
        return Tup(items, value.exact, value.fields)
    if depth and type(value) is List and value.born > since:
        contents = _rebuilt(m, m.contents(value), ref, since, depth)
        assert type(contents) is Tup
        return List(m.tick(), contents)
    if depth and type(value) is Dict and value.born > since:
        copy = Dict(m.tick(), value.factory)
        copy.cells = {k: _rebuilt(m, v, ref, since, depth - 1) for k, v in value.cells.items()}
        return copy
    if depth and type(value) is Choice:
        return Choice([(g & UNSURE, _rebuilt(m, v, ref, since, depth)) for g, v in value.options])
    raise _Unfit


def recall(m: Machine, made: Attempt, call: Call) -> Value | None:
    first = m.memory.get(made.key)
    if first is None or not first.assumed <= m.path or _outdated(m, first):
        return None
    if first.groups is None:
        first.groups = _summary(first)
    if 0 in first.groups:
        return None
    m.consulted += first.assumed
    tensors = m.trace.known.tensors
    for old, new in zip(first.attempt.tensors, made.tensors, strict=True):
        if old.symbol in tensors:
            tensors.add(new.symbol)
    nodes: dict[int, Node] = {}
    for mask, group in first.groups.items():
        parents = [node for n in sorted(group.arguments) if (node := made.tensors[n].node)]
        parents += [nodes[other] for other in sorted(group.groups)]
        kind = "layer" if group.leaves else "op"
        node = nodes[mask] = m.node(kind, tuple(parents), call.node, group.saves, group.leaves)  # type: ignore[arg-type]
        node.op, node.foreign = "call", group.foreign
    count = iter(range(len(first.outputs)))

    def output(ref: Ref) -> Ref:
        bit = 1 << next(count)
        own = tuple([node for mask, node in nodes.items() if mask & bit])
        node = m.node("op", own, call.node) if len(own) > 1 else next(iter(own), None)
        return Ref(node, m.tick(), ref.known, ref.scalar, ref.foreign)

    return _rebuilt(m, first.result, output, first.began, _DEEPEST)


def _outdated(m: Machine, first: Remembered) -> bool:
    """Whether a module that the call could read has been changed since."""
    changed = m.store.modules_changed
    if m.store.last_module_change < first.began:
        return False
    if changed.get(m.frozen, 0) > first.began:
        return True
    layers = [layer for module in first.attempt.modules for layer in descendants(module)]
    return any(changed.get(layer, 0) > first.began for layer in layers)


def _summary(first: Remembered) -> dict[int, _Group]:
    """The groups by the results that they serve, parents first; group 0 if there is no summary."""
    unfit = {0: _Group(set(), set())}
    arguments = {ref.node: n for n, ref in enumerate(first.attempt.tensors) if ref.node}
    masks: dict[Node, int] = {}
    for number, ref in enumerate(first.outputs):
        todo = [ref.node] if ref.node else []
        while todo:
            node = todo.pop()
            if not masks.get(node, 0) >> number & 1:
                masks[node] = masks.get(node, 0) | 1 << number
                todo += node.parents if node not in arguments else ()
    groups: dict[int, _Group] = {}
    for node, mask in masks.items():
        if node in arguments:
            continue
        old_graph = node.time < first.began and node.kind in ("op", "layer", "load", "given")
        new_weights = node.kind == "leaf" and any(leaf.born > first.began for leaf in node.leaves)
        if (
            old_graph
            or new_weights
            or node.kind in ("unseen", "cut", "load")
            or DOUBT in node.guard
        ):
            return unfit
        group = groups.setdefault(mask, _Group(set(), set()))
        group.saves |= node.saves
        group.foreign |= node.foreign
        if node.leaves:
            group.leaves |= node.leaves
        group.arguments.update(arguments[p] for p in node.parents if p in arguments)
        group.groups.update(masks[p] for p in node.parents if p not in arguments)
        group.groups.discard(mask)
    if any(ref.node in arguments for ref in first.outputs):
        return unfit
    return dict(sorted(groups.items(), key=lambda pair: -pair[0].bit_count()))
