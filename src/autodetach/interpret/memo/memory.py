"""Keeping a call, and giving its result again.

A call is kept if it ran no backward, step or clip, and left no graph in an older object. It is
given again while the cells that it read hold the same graphs, flags and objects.
"""

from __future__ import annotations

import ast
from dataclasses import dataclass, replace

from autodetach.domain.events import Accumulation, Escape, GradRead
from autodetach.domain.graph import Guard, Node
from autodetach.domain.values import Call, Const, Function, Obj, Plain, Ref, Value, options
from autodetach.interpret.machine import Machine
from autodetach.interpret.memo import heap
from autodetach.interpret.memo.keys import Arguments, arguments
from autodetach.interpret.memo.results import Unfit, copied
from autodetach.interpret.memo.summary import Copy, Group, summarise

FEWEST_STEPS = 10  # a shorter call is followed each time, which keeps every node of a small helper


class Marks:
    """Where a call began, in each of the machine's records."""

    __slots__ = (
        "added",
        "began",
        "budget",
        "consulted",
        "escapes",
        "evals",
        "events",
        "grad",
        "journal",
        "nodes",
        "path",
        "reads",
    )

    def __init__(self, m: Machine) -> None:
        trace = m.trace
        self.began = m.heap.barrier = m.tick()
        self.budget, self.path, self.grad = m.budget, m.path, m.grad
        self.consulted, self.reads = len(m.conditions.consulted), len(m.reads)
        self.journal, self.nodes = len(m.heap.journal), len(trace.nodes)
        self.events, self.escapes = len(trace.events), len(trace.escapes)
        self.added, self.evals = len(trace.accumulations), len(trace.eval_calls)


@dataclass(slots=True)
class Remembered:
    given: Arguments
    began: int
    result: Value
    assumed: Guard  # the conditions of the caller's path that decided something
    reads: heap.Cells
    writes: heap.Cells
    nodes: list[Node]
    outputs: list[Node]
    escaped: list[Escape]
    added: list[Accumulation]
    hands_over: bool  # unseen code got a module, and may read its gradients
    evaluated: set[ast.AST]  # where its calls were recorded
    groups: dict[Node, Group] | None = None


def quiet_writes(m: Machine, marks: Marks) -> heap.Cells | None:
    """What the call wrote, if it only computed."""
    for event in m.trace.events[marks.events :]:
        if type(event) is not GradRead or event.owner != -1:
            return None
    return heap.written_since(m, marks.journal, marks.began)


def is_closed(m: Machine, marks: Marks, function: Function, call: Call, result: Value) -> bool:
    """Whether the call was a program of its own, which no other code can tell from a constant."""
    if function.owner or function.frame.outer or isinstance(function.node, ast.Lambda):
        return False
    if m.grad != marks.grad or any(
        type(option) not in (Const, Plain) for option in options(result)
    ):
        return False
    if not all(heap.is_inert(m, value) for value in call.values):
        return False
    outer = (value for owner, _, value in m.reads[marks.reads :] if owner.born < marks.began)
    return heap.written_since(m, marks.journal, marks.began) == {} and all(
        heap.is_inert(m, value) for value in outer
    )


def remember(
    m: Machine,
    function: Function,
    call: Call,
    given: Arguments,
    marks: Marks,
    result: Value,
    writes: heap.Cells,
) -> None:
    trace, outputs = m.trace, []

    def note(value: Ref | Obj) -> Value:
        if type(value) is Ref and (value := m.current(value)).node:
            outputs.append(value.node)
        return value

    try:
        kept = copied(m, result, marks.began, note)
    except Unfit:
        return
    reads = heap.read_since(m, marks.reads, marks.began)
    m.reads[marks.reads :] = [(owner, key, value) for (owner, key), value in reads.items()]
    key = given.key
    if any(not ref.known and ref.symbol in m.weights.unknown for ref in given.tensors):
        again = arguments(m, function, call)  # an argument may have turned out to be a model
        if (len(again.tensors), again.containers) != (len(given.tensors), given.containers):
            return
        key = again.key
    m.calls.memory[key] = Remembered(
        given,
        marks.began,
        kept,
        marks.path.intersection(m.conditions.consulted[marks.consulted :]),
        reads,
        writes,
        trace.nodes[marks.nodes :],
        outputs,
        trace.escapes[marks.escapes :],
        [one for one in trace.accumulations[marks.added :] if not one.point.frame.in_forward],
        len(trace.events) > marks.events,
        trace.evaluated,
    )


def recall(m: Machine, given: Arguments, call: Call) -> Value | None:
    first = m.calls.memory.get(given.key)
    if first is None or first.evaluated is not m.trace.evaluated:
        return None
    if not first.assumed <= m.path or m.weights.last_freeze > first.began:
        return None
    if not (heap.still_holds(m, first.reads) and heap.may_write(m, first.writes)):
        return None
    if first.groups is None:
        outputs = first.outputs + [escape.node for escape in first.escaped]
        first.groups = summarise(first.nodes, outputs, m.trace.known.counters)
    if first.groups is None:
        del m.calls.memory[given.key]
        return None
    m.conditions.consulted += first.assumed
    m.reads += [(owner, key, value) for (owner, key), value in first.reads.items()]
    heap.write_again(m, first.writes)
    if first.hands_over:
        m.trace.events.append(GradRead(*m.now(call.node), owner=-1))
    return _replayed(m, first, first.groups, given, call)


def _replayed(
    m: Machine, first: Remembered, groups: dict[Node, Group], given: Arguments, call: Call
) -> Value:
    known = m.trace.known
    inputs: dict[Node, list[Node]] = {}
    same: dict[int, Ref] = {}
    for old, new, guard in zip(first.given.tensors, given.tensors, given.guards, strict=True):
        same[old.symbol] = new
        for uses in (known.tensors, known.scalars):
            if old.symbol in uses:
                uses.add(new.symbol)
        if old.node and new.node:
            inputs.setdefault(old.node, []).append(m.gate(new.node, guard) if guard else new.node)
    containers = dict(zip(first.given.containers, given.containers, strict=True))
    copy = Copy(m, inputs, call.node)

    def output(value: Ref | Obj) -> Value:
        if not isinstance(value, Ref):
            return containers.get(value, value)
        argument = same.get(value.symbol)
        if (
            argument is None
            and (value.role or value.symbol < first.began)
            and value.node not in groups
        ):
            return value
        node = None
        if value.node:
            node = m.node("join", tuple(copy.nodes(groups.get(value.node, value.node))), None)
            node.sums = value.node.sums
        if argument:
            return argument.on(node)
        made = Ref(node, m.tick(), value.known, value.scalar, value.foreign, value.role)
        for uses in (known.tensors, known.scalars):
            if value.symbol in uses:
                uses.add(made.symbol)
        return made

    result = copied(m, first.result, first.began, output)
    escaped = {n: old for old in first.escaped for n in copy.nodes(groups.get(old.node, old.node))}
    for node, escape in escaped.items():
        m.trace.escapes.append(Escape(node, m.point, m.tick(), escape.reason, escape.kept))
    # A backward through this call's result needs the totals that were summed in it.
    totals: dict[object, tuple[Accumulation, dict[Node, None]]] = {}
    for added in first.added:
        if holds := [
            node for old in added.holds if old in groups for node in copy.nodes(groups[old])
        ]:
            totals.setdefault(added.point.statement, (added, {}))[1].update(dict.fromkeys(holds))
    for added, found in totals.values():
        again = replace(added, time=m.tick(), terms=[], holds=tuple(found), earlier=0)
        m.trace.accumulations.append(again)
    return result
