"""Forward hooks, through which a layer's tensors reach code that never calls it."""

from __future__ import annotations

from autodetach.flow.model.graph import DOUBTFUL
from autodetach.flow.model.joins import guarded
from autodetach.flow.model.machine import Machine
from autodetach.flow.model.values import Call, Instance, Tup, Value

REGISTRARS = ("register_forward_hook", "register_forward_pre_hook")


def register(m: Machine, layer: Instance | None, method: str, call: Call) -> Value:
    """`layer` is None for one of unknown origin, which any unseen model may contain."""
    hooks = m.hooks.setdefault(layer, {})
    hooks[m.point.statement] = call.first, method == REGISTRARS[0]
    m.memory.clear()
    return m.plain()


def run_hooks(m: Machine, layer: Instance | None, call: Call, output: Value) -> None:
    """A hook may have been removed, so what it stores can keep a flag but makes no finding."""
    hooks = m.hooks.pop(layer)  # a hook's own calls run no hook
    for hook, after in hooks.values():
        given = [Tup(tuple(call.args) if layer else (output,)), *([output] if after else [])]
        m.call(hook, call.of(layer or m.unknown(), *(guarded(m, v, DOUBTFUL) for v in given)))
    m.hooks[layer] = hooks
