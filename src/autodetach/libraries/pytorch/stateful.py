"""Layers that keep a tensor from call to call, as spiking neurons keep their voltage."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from autodetach.domain.graph import NO_LEAVES
from autodetach.domain.holders import held
from autodetach.domain.tensors import operate
from autodetach.domain.values import NONE, Call, Instance, Ref, Value
from autodetach.interpret.machine import Machine
from autodetach.libraries.pytorch.modules import Layer


class Fired(dict[Instance, None]):
    """The stateful layers that have been called."""


@dataclass(eq=False)
class Stateful(Layer):
    state: str = ""  # the attribute
    carries: bool = True  # false if it detaches its state itself

    def initialise(self, m: Machine, made: Instance, call: Call) -> None:
        self.rest(m, made)

    def rest(self, m: Machine, layer: Instance) -> None:
        m.heap.write(layer, self.state, m.tensor())

    def advance(self, m: Machine, layer: Instance, call: Call, given: Sequence[Value] = ()) -> Ref:
        """The new state. `given` stands for the old one where the caller passes that in."""
        m.private(Fired)[layer] = None
        old = given or [layer.cells.get(self.state, NONE)]
        leaves = m.learning(layer.leaves or NO_LEAVES)
        new = operate(m, "neuron", [call.first, *old], call.node, leaves=leaves)
        if self.carries:
            m.heap.write(layer, self.state, held(m, new, layer, self.state, None))
        return new

    def forward(self, m: Machine, layer: Instance, call: Call) -> Value:
        return operate(m, "spike", [self.advance(m, layer, call)], call.node)


def rest_all(m: Machine, chosen: Callable[[Stateful], bool]) -> None:
    for layer in m.private(Fired):
        if isinstance(layer.base, Stateful) and chosen(layer.base):
            layer.base.rest(m, layer)
