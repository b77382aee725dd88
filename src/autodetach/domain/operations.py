"""What one operation on tensors does, as far as graphs and memory are concerned."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Operation:
    """The defaults describe an operation of which nothing is known but that it has a gradient."""

    saves: bool = True  # it keeps some tensor for backward, so a second backward fails
    saves_input: bool = False  # its first operand, whichever operands have a graph
    saves_operands: bool = False  # each operand, for the gradient of the others
    saves_output: bool = False
    saves_weights: Literal["always", "for its input", "never"] = "for its input"  # of a layer
    view: bool = False  # its result may share the storage of its first operand
    stores: bool = False  # it only puts a tensor into another, and saves nothing but the index
    converts: bool = False  # it changes only the type or the device
    loss: bool = False
    on_numbers: bool = False  # as an operator, it takes a Python number in place of a scalar


class Operations(dict[str, Operation]):
    """Operations by name. `describe` is asked once for each name that has no row."""

    def __init__(self, describe: Callable[[str], Operation]) -> None:
        self.describe = describe

    def __missing__(self, name: str) -> Operation:
        found = self[name] = self.describe(name)
        return found
