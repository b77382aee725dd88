"""Forward hooks and parametrizations, which run with a layer though no code calls them."""

from __future__ import annotations

import ast

from autodetach.domain.graph import DOUBTFUL, NO_LEAVES, Guard, Node
from autodetach.domain.holders import mapped
from autodetach.domain.joins import guarded
from autodetach.domain.modules import weight
from autodetach.domain.tensors import operate
from autodetach.domain.values import (
    NONE,
    TRUE,
    Call,
    Entered,
    Instance,
    Native,
    Ref,
    Tup,
    Value,
    options,
)
from autodetach.interpret.machine import Machine

REGISTRARS = ("register_forward_hook", "register_forward_pre_hook")
SHARED_WEIGHTS = "<parametrize.cached>"


class Hooks(dict[Instance | None, dict[ast.stmt, tuple[Value, bool, Guard]]]):
    """By layer and registration: the hook, whether it gets the output, and where it is there."""


def register(m: Machine, layer: Instance | None, method: str, call: Call) -> Value:
    """`layer` is None for one of unknown origin, which any unseen model may contain.

    A hook whose handle is kept may be removed, so what it stores keeps a flag but makes no finding.
    """
    statement = m.point.statement
    guard = m.path if layer and m.point.drops(call.node) else DOUBTFUL
    m.private(Hooks).setdefault(layer, {})[statement] = call.first, method == REGISTRARS[0], guard
    m.calls.memory.clear()
    return m.plain()


def parametrize(m: Machine, layer: Instance, module: Value) -> Value:
    """The module computes the layer's weight in each call, and its own weights are the layer's."""

    def run(call: Call) -> Value:
        return m.call(module, call.of(weight(m, m.learning(layer.leaves or NO_LEAVES))))

    m.heap.write(layer, f"<{m.tick()}>", module)
    register(m, layer, REGISTRARS[1], Call(None, [Native(run)]))
    return layer


def cached_parametrizations(m: Machine) -> Entered:
    """Inside, all forward passes share the graph of each computed weight."""
    m.heap.write(m.attributes, SHARED_WEIGHTS, TRUE, 2)
    return Entered(NONE, m.grad, lambda: m.heap.write(m.attributes, SHARED_WEIGHTS, None, 2))


def run_hooks(m: Machine, layer: Instance | None, call: Call, output: Value) -> Value:
    """Give the output, which may hang on what a hook returns in place of it or of the input."""
    hooks = m.private(Hooks).pop(layer)  # a hook's own calls run no hook
    for hook, after, guard in hooks.values():
        given = [Tup(tuple(call.args) if layer else (output,)), *([output] if after else [])]
        result = m.call(hook, call.of(layer or m.unknown(), *(guarded(m, v, guard) for v in given)))
        if m.nodes(result):
            output = _hanging_on(m, output, guarded(m, result, DOUBTFUL))
        elif any(type(option) is Ref and option.known for option in options(result)):
            output = guarded(m, output, DOUBTFUL)
    m.private(Hooks)[layer] = hooks
    return output


def _hanging_on(m: Machine, output: Value, more: Value) -> Value:
    if type(output) is Tup:
        items = tuple(_hanging_on(m, item, more) for item in output.items)
        return Tup(items, output.exact, output.fields)
    return (
        output.on(operate(m, "clone", [output, more], None).node) if type(output) is Ref else output
    )


def as_one_node(m: Machine, output: Value, call: Call) -> Value:
    """The results of a compiled or a reentrant region may be those of one node, which saves."""
    if not m.grad or not m.graphs(output):
        return output
    region = operate(m, "region", [output, *call.values], call.node)
    region.node = region.node and m.gate(region.node, DOUBTFUL)

    def joined(node: Node) -> Node:
        both = m.node("join", (node, *m.nodes(region)), None)
        both.sums = node.sums
        return both

    return mapped(m, output, joined, 0)
