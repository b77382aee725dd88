"""The values of the interpreter.

A `symbol` is a value's identity: two values with one symbol are the same object at run time,
so conditions on them agree and an in-place change of one shows in the other.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from autodetach.domain.graph import Guard, Leaves, Node, Point
from autodetach.source.program import Definition, Site, SourceFile


class Value:
    __slots__ = ()


@dataclass(eq=False, slots=True)
class Const(Value):
    value: Any


NONE, TRUE, FALSE = Const(None), Const(True), Const(False)
MAIN = Const("__main__")


@dataclass(eq=False, slots=True)
class Plain(Value):
    """Something that has no graph: a number, a string, an array, a configuration."""

    symbol: int
    number: bool = False
    index: tuple[int | None, int] | None = None  # a loop's counter: its start, and its iteration
    counts: bool = False  # a loop's counter, give or take a constant
    place: tuple[int, int] | None = None  # which count it is from, and how far past its start
    scaled: bool = False  # computed from a GradScaler's scale
    positive: bool = False
    prefix: str = ""  # of a string, as far as it is known
    may_be_zero: bool = False  # a tensor's value, a difference, or a count from 0


@dataclass(frozen=True, slots=True)
class Role:
    """Marks a tensor as weights, as their `.data`, or as their gradient."""

    kind: Literal["weights", "data", "grad"]
    leaves: Leaves


@dataclass(eq=False, slots=True)
class Ref(Value):
    """A tensor, or if not `known`, a value of unknown type that may be or hold one."""

    node: Node | None
    symbol: int
    known: bool = True
    scalar: bool = False
    foreign: bool = False
    role: Role | None = None
    version: Ref | None = None  # the last in-place change that this reference has seen

    def on(self, node: Node | None) -> Ref:
        return Ref(
            node, self.symbol, self.known, self.scalar, self.foreign, self.role, self.version
        )


@dataclass(eq=False, slots=True)
class Tup(Value):
    """A tuple, or a list's contents. If not `exact`, the items stand for any number of them."""

    items: tuple[Value, ...]
    exact: bool = True
    fields: tuple[str, ...] = ()


@dataclass(eq=False, slots=True)
class Choice(Value):
    options: list[tuple[Guard, Value]]


@dataclass(eq=False, slots=True)
class Stream(Value):
    """Something to iterate over. `least` iterations see every item that it is known to have."""

    item: Callable[[int], Value]
    least: int = 1
    exact: bool = False
    sure: int = 99  # later iterations repeat an item, so what they do may never happen
    source: Value | None = None  # what holds the graphs of the items


@dataclass(eq=False, slots=True)
class Library(Value):
    """A dotted name from outside the project."""

    name: str


@dataclass(eq=False, slots=True)
class Native(Value):
    """A callable that the interpreter implements, such as a method of a list or a layer."""

    run: Callable[[Call], Value]
    method: str = ""
    receiver: Value | None = None  # or whatever else it holds on to
    attributes: dict[str, Value] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class GradMode(Value):
    """`torch.no_grad()` and its kin, as a context or a decorator."""

    enabled: bool
    previous: bool | None = None  # set where making the object has changed the mode already


@dataclass(eq=False, slots=True)
class Entered(Value):
    """A `contextmanager` function that has run up to its `yield`."""

    yielded: Value
    grad: bool
    leave: Callable[[], object]


@dataclass(eq=False, slots=True)
class Import(Value):
    """An import that has not been followed yet."""

    importer: SourceFile
    module: str
    level: int
    name: str | None


class Obj(Value):
    """A mutable object. Its cells are written through the store only."""

    __slots__ = ("born", "cells")

    def __init__(self, born: int) -> None:
        self.born = born
        self.cells: dict[Any, Value] = {}


ITEMS = "<items>"  # the cell that holds a list's Tup
REST = "<rest>"  # the cell for a dict's unknown keys


class List(Obj):
    __slots__ = ("bounded",)

    def __init__(self, born: int, items: Tup, bounded: bool = False) -> None:
        self.born = born
        self.cells = {ITEMS: items}
        self.bounded = bounded


class Dict(Obj):
    __slots__ = ("factory",)

    def __init__(self, born: int, factory: Value | None = None) -> None:
        self.born = born
        self.cells = {}
        self.factory = factory


class Frame(Obj):
    """The variables of a module, a class body or one call."""

    __slots__ = (
        "caller",
        "captured",
        "file",
        "function",
        "in_forward",
        "outer",
        "shared",
        "stars",
        "yields",
    )

    def __init__(
        self, born: int, file: SourceFile, outer: Frame | None, caller: Point | None = None
    ) -> None:
        self.born = born
        self.cells = {}
        self.file = file
        self.outer = outer
        self.caller = caller
        self.function: Function | None = None
        self.captured = False  # a function that was defined here can read the variables later
        self.in_forward: bool = caller is not None and caller.frame.in_forward
        self.shared: dict[str, Frame] | None = None  # names declared global or nonlocal
        self.stars: tuple[tuple[str, Path | None], ...] = ()  # modules, with their files
        self.yields: list[tuple[Value, bool]] | None = None  # each with its grad mode


@dataclass(eq=False, slots=True)
class Module(Value):
    """A module or package of the project."""

    path: Path


@dataclass(frozen=True, slots=True)
class Reset:
    """How a library resets its stateful layers: one by its `method`, a network by a `function`."""

    method: str
    function: str  # its dotted name
    alias: str  # for its module, where the module's own name is taken
    nested: bool  # it reaches every layer, not only those of its direct children's classes


@dataclass(eq=False)
class Base:
    """A class from outside the project. `interpret.registry.LibraryClass` adds what it does."""

    name: str
    module: bool = False
    optimizer: bool = False
    unknown: bool = False
    driven: bool = False  # a framework calls the methods of its objects
    reset: Reset | None = None


class Class(Obj):
    """A class of the project. `base` is the first library class that it derives from."""

    __slots__ = ("base", "fields", "frame", "frozen", "mro", "node")

    def __init__(self, born: int, node: ast.ClassDef, frame: Frame, base: Base) -> None:
        super().__init__(born)
        self.node = node
        self.frame = frame
        self.mro: list[Class] = [self]
        self.base = base
        self.fields: tuple[str, ...] | None = None  # of a dataclass or a named tuple
        self.frozen = False  # a dataclass whose fields cannot be assigned

    def find(self, name: str) -> Value | None:
        for cls in self.mro:
            if name in cls.cells:
                return cls.cells[name]
        return None


class Instance(Obj):
    """An object of a project class, a library class (`base`), or both."""

    __slots__ = ("base", "cls", "leaves", "made", "module")

    def __init__(self, born: int, cls: Class | None, base: Base, made: Point) -> None:
        self.born = born
        self.cells = {}
        self.cls = cls
        self.base = base
        self.made = made
        self.module = base.module
        self.leaves: Leaves | None = None  # a layer's own, or an optimizer's if they are known


@dataclass(eq=False, slots=True)
class Function(Value):
    node: Definition | ast.Lambda
    frame: Frame
    owner: Class | None = None
    binding: Literal["instance", "static", "class", "property"] = "instance"
    grad: bool | None = None  # the mode that a decorator sets
    context: bool = False  # decorated with contextmanager
    wrapper: Value | None = None  # what the project's own decorators put in its place

    @property
    def text(self) -> str:
        return Site(self.frame.file, self.node).text


@dataclass(eq=False, slots=True)
class Bound(Value):
    function: Function
    receiver: Value


@dataclass(eq=False, slots=True)
class Super(Value):
    owner: Class
    receiver: Value


@dataclass(eq=False, slots=True)
class Call:
    """The arguments of a call. If `open`, a starred argument may supply more."""

    node: ast.expr | None
    args: list[Value]
    kwargs: dict[str, Value] = field(default_factory=dict)
    open: bool = False
    sources: dict[Value, ast.expr] = field(default_factory=dict)  # how each was written
    spread: Value | None = None  # what a starred argument of unknown length holds

    def get(self, index: int, name: str = "") -> Value | None:
        return self.args[index] if index < len(self.args) else self.kwargs.get(name)

    @property
    def first(self) -> Value:
        return self.args[0] if self.args else next(iter(self.kwargs.values()), NONE)

    @property
    def values(self) -> list[Value]:
        return [*self.args, *self.kwargs.values()] if self.kwargs else self.args

    def of(self, *args: Value) -> Call:
        """Another call made at the same place."""
        return Call(self.node, list(args))

    def after(self, receiver: Value) -> Call:
        return Call(
            self.node, [receiver, *self.args], self.kwargs, self.open, self.sources, self.spread
        )


def options(value: Value) -> list[Value]:
    return [option for _, option in value.options] if type(value) is Choice else [value]


def constant(value: Value | None, default: object = None) -> Any:
    return value.value if type(value) is Const else default
