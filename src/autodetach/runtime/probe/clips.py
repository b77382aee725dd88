"""Where each clip falls among the backward passes and steps of its parameters."""

from __future__ import annotations

from dataclasses import dataclass

import torch

from .graph import Graph, Leaf, has_gradient
from .records import Clip, Stack
from .tracer import Moment, stack


@dataclass
class _Call:
    leaves: set[Leaf]
    had_gradient: bool
    acted: bool
    after_step: bool


class Clips:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._calls: dict[Stack, list[_Call]] = {}
        self._waiting: list[_Call] = []
        self._fresh: set[Leaf] = set()  # given a gradient since their last step

    def clipped(self, moment: Moment, parameters: list[torch.Tensor]) -> None:
        leaves = {self.graph.leaf(parameter) for parameter in parameters}
        gradient = any(map(has_gradient, parameters))
        stepped = any(leaf.last_step for leaf in leaves)
        # A gradient that is all zeros just after a backward is no fault of the clip's place.
        fresh = any(p.grad is not None and self.graph.leaf(p) in self._fresh for p in parameters)
        call = _Call(leaves, gradient, fresh or (gradient and not stepped), stepped)
        self._calls.setdefault(stack(moment), []).append(call)
        self._waiting.append(call)

    def backward(self, leaves: set[Leaf]) -> None:
        self._fresh |= leaves
        self._waiting = [call for call in self._waiting if call.leaves.isdisjoint(leaves)]

    def step(self, leaves: set[Leaf]) -> None:
        self._fresh -= leaves
        for call in self._waiting:
            call.acted |= call.had_gradient and not call.leaves.isdisjoint(leaves)
        self._waiting = [call for call in self._waiting if call.leaves.isdisjoint(leaves)]

    def conclude(self) -> list[Clip]:
        found = []
        for place, calls in list(self._calls.items()):
            last = calls[-1]
            trained = next(
                (leaf for leaf in last.leaves if leaf.last_step and leaf.last_pass), None
            )
            if any(call.acted for call in calls):
                found.append(Clip(place, None))
            elif trained and trained.last_pass and trained.last_step:
                backward, step = stack(trained.last_pass.moment), stack(trained.last_step.moment)
                late = all(call.after_step for call in calls)
                found.append(
                    Clip(place, "after-step" if late else "before-backward", backward, step)
                )
        return found
