"""What `fix --verify` notes at each step: the weights, who got a gradient, and the live graph."""

from __future__ import annotations

import gc
import sys
import traceback
from typing import Any

import torch

from . import names
from .files import Owner, identify
from .records import Run, Step

_SLICES = 32


class Weigher:
    def __init__(self, record: Run) -> None:
        self.record = record
        self._optimizers: list[object] = []
        gc.freeze()  # PyTorch's own objects, which need not be searched at each step

    def step(self, owner: object, parameters: list[torch.Tensor], fed: set[int]) -> None:
        if not any(known is owner for known in self._optimizers):
            self._name(len(self._optimizers), parameters)
            self._optimizers.append(owner)
        number = next(n for n, known in enumerate(self._optimizers) if known is owner)
        weights = tuple(map(_sums, parameters))
        self.record.updates.append(Step(number, weights, frozenset(fed), _live_nodes()))

    def _name(self, optimizer: int, parameters: list[torch.Tensor]) -> None:
        found: dict[int, str] = {}
        seen: set[int] = set()
        for frame, _line in traceback.walk_stack(sys._getframe()):
            if identify(frame.f_code.co_filename)[1] is not Owner.USER:
                continue
            for path, _, value in names.walk(
                [*frame.f_locals.items(), *frame.f_globals.items()], seen
            ):
                own = (
                    vars(value).get("_parameters", {}) if names.is_a(value, torch.nn.Module) else {}
                )
                found.update(
                    {id(p): f"{path.name}.{k}" for k, p in own.items() if id(p) not in found}
                )
                if names.is_a(value, torch.Tensor):
                    found.setdefault(id(value), path.name)
        for number, parameter in enumerate(parameters):
            unnamed = f"parameter {number + 1} of optimizer {optimizer + 1}"
            self.record.parameters[optimizer, number] = found.get(id(parameter), unnamed)


def _sums(parameter: torch.Tensor) -> tuple[float, ...]:
    flat = parameter.detach().cpu().flatten()
    flat = torch.view_as_real(flat).flatten() if flat.is_complex() else flat
    return tuple(map(_weighted_sum, flat.chunk(_SLICES)))


def _weighted_sum(part: torch.Tensor) -> float:
    """In a plain sum, a swap or two opposite changes would not show."""
    factors = torch.linspace(1, 2, len(part), dtype=torch.float64, device="cpu")
    return (part * factors).sum().item()


def _live_nodes() -> int:
    todo: list[Any] = [o.grad_fn for o in gc.get_objects() if issubclass(type(o), torch.Tensor)]
    seen = set()
    while todo:
        if (node := todo.pop()) is not None and node not in seen:
            seen.add(node)
            todo += [parent for parent, _ in node.next_functions]
    return len(seen)
