"""Standing in for a function that has, time and again, only computed one tensor from others.

This keeps deep models and wide call trees from costing more than their source is long.
"""

from __future__ import annotations

from autodetach.flow.library.modules import descendants, weights_of
from autodetach.flow.library.tensors import operate
from autodetach.flow.model.graph import NO_LEAVES, Node
from autodetach.flow.model.machine import Machine
from autodetach.flow.model.values import (
    NONE,
    Call,
    Const,
    Frame,
    Function,
    Instance,
    Plain,
    Ref,
    Value,
)

ENOUGH = 8
_NEVER = -(1 << 30)


def as_formula(m: Machine, function: Function, call: Call) -> Value | None:
    if m.pure_calls.get(function.node, 0) < ENOUGH:
        return None
    result = m.formulas[function.node]
    if type(result) is not Ref:
        return None if any(m.nodes(value, deep=True) for value in call.values) else m.plain()
    leaves = NO_LEAVES
    for value in call.values:
        if type(value) is Instance and value.module:
            if any(_keeps_state(layer) for layer in descendants(value)):
                return None
            leaves |= m.learning(weights_of(m, value))
        elif type(value) not in (Ref, Const, Plain):
            return None
    made = operate(m, "formula", call.values, call.node, leaves=leaves)
    made.known, made.scalar = result.known, result.scalar
    return made


def _keeps_state(layer: Instance) -> bool:
    return any(type(v) is Ref and v.node and not v.role for v in layer.cells.values())


def note_call(m: Machine, frame: Frame, call: Call, result: Value) -> None:
    """Count the call if it was a formula: no effect, and a result that hangs on all it was given."""
    assert frame.function
    node = frame.function.node
    count = m.pure_calls.get(node, 0)
    if count < 0:
        return
    accumulations = m.trace.accumulations
    pure = m.store.oldest_written >= frame.born and not frame.captured
    pure = pure and not (accumulations and accumulations[-1].time > frame.born)
    before = m.formulas.get(node, result)
    if pure and type(result) in (Plain, Const) and type(before) is not Ref:
        pure = (type(result) is Plain or result is NONE) and not any(
            m.nodes(value, deep=True) for value in call.values
        )
    elif pure and type(result) is Ref and type(before) is Ref:
        if not m.grad:
            return
        pure = result.node is not None and _only_from_arguments(m, frame, call, result.node)
    else:
        pure = False
    m.pure_calls[node] = count + 1 if pure else _NEVER
    m.formulas[node] = result


def _only_from_arguments(m: Machine, frame: Frame, call: Call, result: Node) -> bool:
    given = {node for value in call.values for node in m.nodes(value)}
    modules = [v for v in call.values if type(v) is Instance and v.module]
    seen, todo, old, saves = {result}, [result], set(), False
    while todo:
        node = todo.pop()
        if node.time < frame.born:
            old.add(node)
            continue
        if node.kind == "cut" or (node.leaves and not modules):
            return False
        saves |= node.saves
        fresh = [parent for parent in node.parents if parent not in seen]
        seen.update(fresh)
        todo += fresh
    foreign = [node for node in old - given if not (modules and _is_weight(node))]
    return saves and given <= old and not foreign


def _is_weight(node: Node) -> bool:
    while node.kind != "leaf" and len(node.parents) == 1 and not node.saves:
        node = node.parents[0]
    return node.kind == "leaf"
