"""Wraps the few functions of PyTorch that make up a training step."""

from __future__ import annotations

import functools
import inspect
import math
import os
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import torch
from torch.optim import optimizer as optimizers

from .graph import Graph, below, has_gradient
from .names import is_a
from .observer import Observer
from .weights import Weigher

if TYPE_CHECKING:
    from .program import Program

Function = Callable[..., Any]


def install(program: Program) -> None:
    hooks = _Hooks(program)
    hooks.wrap([torch.autograd], "backward", hooks.backward)
    hooks.wrap([torch.optim.Optimizer], "add_param_group", hooks.add_param_group)
    optimizers.register_optimizer_step_pre_hook(hooks.before_step)
    optimizers.register_optimizer_step_post_hook(hooks.after_step)
    if hooks.observer:
        program.conclude = hooks.observer.conclude
        program.tracer.counter = torch._C._autograd._get_sequence_nr
        program.tracer.is_layer = lambda value: is_a(value, torch.nn.Module)
        torch.nn.modules.module.register_module_forward_pre_hook(hooks.before_forward)
        hooks.wrap([torch.autograd], "grad", hooks.backward)
        for name in ("clip_grad_norm_", "clip_grad_value_"):
            hooks.wrap([torch.nn.utils, torch.nn.utils.clip_grad], name, hooks.clip)
        hooks.wrap([torch], "load", hooks.load)
        hooks.wrap([pickle], "load", hooks.load)


class _Hooks:
    def __init__(self, program: Program) -> None:
        self.program = program
        tracing = program.order.purpose == "trace"
        self.observer = Observer(program.tracer, program.record) if tracing else None
        self.listener = self.observer or Weigher(program.record)
        self.graph = self.observer.graph if self.observer else Graph()
        self._inside = False
        self._stepping: list[tuple[object, set[int]]] = []
        self._has_optimizer = self._has_pass = False
        self._by_hand: list[tuple[torch.Tensor, float, bool]] = []

    def wrap(self, homes: list[Any], name: str, hook: Function) -> None:
        """`hook` is given the function and its arguments, but for calls inside another one."""
        original = getattr(homes[0], name)

        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if self._inside or self.program.in_child:
                return original(*args, **kwargs)
            self.program.tracer.wake()
            self._inside = True
            try:
                return hook(original, args, kwargs)
            finally:
                self._inside = False

        for home in homes:
            setattr(home, name, wrapper)

    @contextmanager
    def _observing(self) -> Iterator[None]:
        """An error of the probe's must not reach the program, where it would pass for its own."""
        with self.program.tracer.paused():
            try:
                yield
            except Exception:
                self.program.break_off()

    def backward(self, original: Function, args: Any, kwargs: Any) -> Any:
        given = inspect.signature(original).bind(*args, **kwargs).arguments
        accumulates = "tensors" in given
        outputs = _listed(given["tensors" if accumulates else "outputs"])
        creates, retains = bool(given.get("create_graph")), given.get("retain_graph")
        if not self._has_pass:
            self._has_pass = True
            self.program.tracer.follow_this_thread()
        with self._observing():
            self._notice_step_by_hand()
            if self.observer:
                retains = creates if retains is None else bool(retains)
                inputs = _listed(given.get("inputs"))
                started = self.observer.backward(outputs, inputs, retains, creates, accumulates)
        failure = None
        try:
            return original(*args, **kwargs)
        except Exception as error:
            failure = RuntimeError(str(error))  # without a traceback, which would keep tensors
            with self._observing():
                self.program.pass_failed(error)
            raise
        finally:
            with self._observing():
                if self.observer:
                    self.observer.backward_done(*started, failure)
                if accumulates and not self._has_optimizer:
                    self._await_step_by_hand(outputs)

    def add_param_group(self, original: Function, args: Any, kwargs: Any) -> None:
        original(*args, **kwargs)
        self._has_optimizer, self._by_hand = True, []
        if self.observer:
            self.observer.optimised(_parameters(args[0]))

    def before_forward(self, module: object, inputs: object) -> None:
        if self.program.tracer.asleep and torch.is_grad_enabled() and not self.program.in_child:
            self.program.tracer.wake()

    def before_step(self, optimizer: Any, args: Any, kwargs: Any) -> None:
        if not self.program.in_child:
            with self._observing():
                self._stepping.append((optimizer, _fed(_parameters(optimizer))))

    def after_step(self, optimizer: Any, args: Any, kwargs: Any) -> None:
        if self.program.in_child:
            return
        with self._observing():
            fed = self._stepping.pop()[1]
            parameters = _parameters(optimizer)
            # A subclass or a wrapper calls a second `step` for the same update.
            if not any(_parameters(outer)[0] is parameters[0] for outer, _ in self._stepping):
                # LBFGS gets its gradients inside the step, and other optimizers clear them there.
                self._step(optimizer, parameters, fed | _fed(parameters))

    def clip(self, original: Function, args: Any, kwargs: Any) -> Any:
        bound = inspect.signature(original).bind(*args, **kwargs)
        parameters = bound.arguments["parameters"] = _listed(bound.arguments["parameters"])
        limit = bound.arguments.get("max_norm")
        # An infinite limit is the usual way to measure the gradients.
        if self.observer and not (isinstance(limit, float) and math.isinf(limit)):
            with self._observing():
                self.observer.clip([p for p in parameters if isinstance(p, torch.Tensor)])
        return original(*bound.args, **bound.kwargs)

    def load(self, original: Function, args: Any, kwargs: Any) -> Any:
        value = original(*args, **kwargs)
        source = args[0] if args else kwargs.get("f", kwargs.get("file"))
        path = source if isinstance(source, (str, os.PathLike)) else getattr(source, "name", None)
        name = os.path.basename(path) if isinstance(path, (str, os.PathLike)) else None
        direct = sys._getframe(2).f_trace is not None
        if self.observer:
            with self._observing():
                self.observer.load(value, direct, "pickle" in original.__module__, name)
        return value

    def _step(self, owner: object, parameters: list[torch.Tensor], fed: set[int]) -> None:
        self.listener.step(owner, parameters, fed)
        self.program.record.steps += 1
        if self.program.record.steps >= self.program.order.steps:
            self.program.stop()

    def _await_step_by_hand(self, outputs: list[Any]) -> None:
        """With no optimizer, a step shows as a change in the weights between two passes."""
        tips = (self.graph.tip(output) for output in outputs if isinstance(output, torch.Tensor))
        reached = {node.leaf for node in below(filter(None, tips))}
        self._by_hand = [
            (tensor, _checksum(tensor), has_gradient(tensor))
            for tensor, leaf in list(self.graph.leaves.items())
            if leaf in reached
        ]

    def _notice_step_by_hand(self) -> None:
        changed = [(t, fed) for t, checksum, fed in self._by_hand if _checksum(t) != checksum]
        self._by_hand = []
        if changed:
            fed = {number for number, (_, was_fed) in enumerate(changed) if was_fed}
            self._step(None, [tensor for tensor, _ in changed], fed)


def _listed(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return list(value.values())
    if isinstance(value, Iterable) and not isinstance(value, torch.Tensor):
        return [value] if hasattr(value, "node") else list(value)
    return [] if value is None else [value]


def _parameters(optimizer: Any) -> list[torch.Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


def _fed(parameters: list[torch.Tensor]) -> set[int]:
    return {number for number, parameter in enumerate(parameters) if has_gradient(parameter)}


def _checksum(tensor: torch.Tensor) -> float:
    return tensor.detach().abs().sum(dtype=torch.float64).item()
