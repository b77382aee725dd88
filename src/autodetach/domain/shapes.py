"""How tensors lie in a value."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Shape:
    """How tensors lie in a value. `item` is the shape of a tuple's, list's or dict's items."""

    kind: Literal["tensor", "tuple", "list", "dict", "none", "plain", "unknown", "object", "mixed"]
    item: Shape | None = None
    optional: bool = False  # it may be None

    def either(self, other: Shape | None) -> Shape:
        if other is None or other == self:
            return self
        if self.kind == "none" or other.kind == "none":
            rest = other if self.kind == "none" else self
            return Shape(rest.kind, rest.item, True)
        if self.kind != other.kind:
            return Shape("mixed")
        item = self.item.either(other.item) if self.item else None
        return Shape(self.kind, item, self.optional or other.optional)
