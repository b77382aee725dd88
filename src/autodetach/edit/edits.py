"""What a codemod may ask for. These are descriptions; `edit.rendering` turns them into text."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from autodetach.edit.safety import Safety
from autodetach.queries.facts import Cut, Failure, Operand, Rebinding
from autodetach.source.program import Site
from autodetach.source.settings import Settings

SettingsAt = Callable[[Site], Settings]


@dataclass(frozen=True)
class CallMethod:
    """`x` becomes `x.method()`, for each method in turn."""

    site: Site
    methods: tuple[str, ...]


@dataclass(frozen=True)
class Replace:
    """Put `text` for the code from the start of `site` to its end, or to the start of `until`."""

    site: Site
    text: str
    until: Site | None = None


@dataclass(frozen=True)
class DropCall:
    """`x.method()` becomes `x`."""

    site: Site


@dataclass(frozen=True)
class DropArgument:
    call: Site
    argument: Site


@dataclass(frozen=True)
class Insert:
    """New lines beside a statement. A tab at the start of one stands for a level of indentation."""

    statement: Site
    side: Literal["before", "after"]
    lines: tuple[str, ...]


@dataclass(frozen=True)
class Move:
    statement: Site
    anchor: Site
    side: Literal["before", "after"]


@dataclass(frozen=True)
class AddImport:
    """An import for the file of `site`."""

    site: Site
    line: str


Edit = (
    Operand | Rebinding | CallMethod | Replace | DropCall | DropArgument | Insert | Move | AddImport
)
"""An `Operand` or a `Rebinding` asks for a detach that suits its shape."""


def requiring_grad(cut: Cut) -> tuple[Edit, ...]:
    """The cut for a tensor that `autograd.grad` differentiates by, which must require grad."""
    return tuple(
        CallMethod(part.site, ("detach", "requires_grad_"))
        if isinstance(part, Operand) and part.shape.kind in ("tensor", "unknown")
        else part
        for part in cut
    )


@dataclass(frozen=True)
class Repair:
    """One way to remove a fault. `accepts` names the kinds of `Harm` that are its very purpose."""

    title: str
    safety: Safety
    note: str
    edits: tuple[Edit, ...] | Cut
    accepts: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Proposal:
    """A finding. The engine offers the first of its `repairs` that stands up to a second look."""

    rule: str
    site: Site
    message: str
    labels: tuple[tuple[Site, str], ...]
    repairs: tuple[Repair, ...] = ()
    advice: str = ""  # shown where no repair stands
    failure: Failure | None = None
