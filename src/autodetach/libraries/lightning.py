"""Lightning's training loop: its hooks, in its order."""

from __future__ import annotations

import ast

from autodetach.domain.backward import run_backward
from autodetach.domain.events import Backward, Step, Zero
from autodetach.domain.graph import Point
from autodetach.domain.state import Machine
from autodetach.domain.values import (
    FALSE,
    NONE,
    Call,
    Dict,
    Function,
    Instance,
    Native,
    Ref,
    Tup,
    Value,
    options,
)
from autodetach.interpret.containers import items_of
from autodetach.libraries.pytorch import tables, training

OPTIMIZERS = "<optimizers>"
_CALLBACKS = "<callbacks>"


def is_lightning(value: Value) -> bool:
    return type(value) is Instance and value.base in tables.LIGHTNING_MODULES


def new_trainer(m: Machine, settings: Call) -> Value:
    def run(call: Call) -> Value:
        for module in options(call.get(0, "model") or NONE):
            if type(module) is Instance and is_lightning(module):
                callbacks = settings.kwargs.get("callbacks", NONE)
                single = type(callbacks) is Instance or callbacks is NONE
                m.heap.write(
                    module, _CALLBACKS, Tup((callbacks,)) if single else items_of(m, callbacks)
                )
                fit(m, module)
        return NONE

    trainer = m.unknown()
    m.attributes.cells[trainer.symbol, "fit"] = Native(run)
    return trainer


def lightning_method(m: Machine, module: Instance, name: str, call: Call) -> Value | None:
    if name == "manual_backward":
        return training.backward(m, call)
    if name == "optimizers":
        return module.cells.get(OPTIMIZERS) or m.unknown(symbol=m.symbol(name, module.born))
    if name in ("log", "log_dict", "print", "toggle_optimizer", "untoggle_optimizer"):
        return NONE
    if name in ("save_hyperparameters", "lr_schedulers"):
        return m.plain()
    if name == "clip_gradients":
        return training.training_method(m, m.unknown(), name, call)
    return None


def fit(m: Machine, module: Instance) -> None:
    step = module.cls.find("training_step") if module.cls else None
    if type(step) is not Function or isinstance(step.node, ast.Lambda):
        return
    outer = m.frame, m.point
    m.frame = m.new_frame(step.frame.file, None, m.point)
    m.point = Point(m.frame, step.node, m.iterations)
    for name in ("setup", "on_fit_start", "on_train_start"):
        _hook(m, module, name)
    found = _optimizers(m, _hook(m, module, "configure_optimizers"))
    if found:
        m.heap.write(module, OPTIMIZERS, found[0] if len(found) == 1 else m.new_list(found))
    m.repeat(lambda: _epoch(m, module, step.node))  # type: ignore[arg-type]
    m.frame, m.point = outer


def _hook(m: Machine, module: Instance, name: str, *first: Value) -> Value:
    for callback in items_of(m, module.cells.get(_CALLBACKS, Tup(()))).items:
        if type(callback) is Instance and callback.cls and callback.cls.find(name):
            m.call_method(callback, name, Call(None, [m.unknown(), module, *first], open=True))
    if not (module.cls and module.cls.find(name)):
        return NONE
    return m.call_method(module, name, Call(None, list(first), open=True))


def _optimizers(m: Machine, value: Value) -> list[Value]:
    value = options(value)[-1]
    if type(value) is Dict:
        return _optimizers(m, value.cells.get("optimizer", NONE))
    if type(value) is Instance or type(value) is Ref or value is NONE:
        return [value] if training.is_optimizer(m, value) else []
    return [found for item in items_of(m, value).items for found in _optimizers(m, item)]


def _epoch(m: Machine, module: Instance, step: ast.stmt) -> None:
    _hook(m, module, "on_train_epoch_start")
    m.repeat(lambda: _batch(m, module, step))
    grad, m.grad = m.grad, False
    for name in ("on_validation_epoch_start", "validation_step", "on_validation_epoch_end"):
        _hook(m, module, name)
    m.grad = grad
    _hook(m, module, "on_train_epoch_end")


def _batch(m: Machine, module: Instance, step: ast.stmt) -> None:
    _hook(m, module, "on_train_batch_start")
    result = _hook(m, module, "training_step", m.unknown(), m.number())
    automatic = m.attribute(module, "automatic_optimization") is not FALSE
    if automatic:
        m.point = Point(m.frame, _last_return(step), m.iterations)
        losses = [o.cells.get("loss", NONE) if type(o) is Dict else o for o in options(result)]
        m.trace.events.append(Zero(*m.now(None), None, module.born))
        if module.cls and module.cls.find("backward"):
            _hook(m, module, "backward", losses[-1])
        else:
            loss = result if losses == options(result) else Tup(tuple(losses))
            m.trace.known.tensors.update(ref.symbol for ref in m.refs(loss))
            run_backward(m, Backward(*m.now(None), roots=m.nodes(loss), hidden=True))
        for name in (
            "on_after_backward",
            "on_before_optimizer_step",
            "configure_gradient_clipping",
        ):
            _hook(m, module, name)
        m.trace.known.optimizers.add(module.born)
        m.trace.events.append(Step(*m.now(None), None, module.born, hidden=True))
    _hook(m, module, "on_train_batch_end")


def _last_return(function: ast.stmt) -> ast.stmt:
    returns = [node for node in ast.walk(function) if type(node) is ast.Return]
    return max(returns, key=lambda node: node.lineno, default=function)
