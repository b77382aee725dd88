"""The decorators and base classes of the standard library."""

from __future__ import annotations

import ast

from autodetach.domain.events import Reason
from autodetach.domain.values import Call, Class, Function, Native, Value
from autodetach.interpret.machine import Machine
from autodetach.interpret.registry import OBJECT, LibraryClass
from autodetach.interpret.unknown import unknown_call
from autodetach.libraries import LIBRARIES
from autodetach.libraries.python.builtins import record


@LIBRARIES.decorators("builtins.staticmethod")
def _static(m: Machine, function: Function, written: ast.expr) -> None:
    function.binding = "static"


@LIBRARIES.decorators("builtins.classmethod")
def _of_class(m: Machine, function: Function, written: ast.expr) -> None:
    function.binding = "class"


@LIBRARIES.decorators("builtins.property", "abc.abstractproperty")
def _property(m: Machine, function: Function, written: ast.expr) -> None:
    function.binding = "property"


@LIBRARIES.decorators("*.contextmanager")
def _context(m: Machine, function: Function, written: ast.expr) -> None:
    function.context = True


@LIBRARIES.decorators("*.singledispatch", "*.singledispatchmethod", "*.dispatch")
def _dispatched(m: Machine, function: Function, written: ast.expr) -> None:
    """Another body may run."""
    function.wrapper = Native(lambda call: unknown_call(m, m.tick(), call, Reason.DISPATCH))


@LIBRARIES.decorators("functools.wraps", "abc.abstractmethod", "*.override", "*.final")
def unchanged(m: Machine, function: Function, written: ast.expr) -> None:
    pass


class _NamedTuple(LibraryClass):
    has_fields = True

    def construct(self, m: Machine, cls: Class, call: Call) -> Value | None:
        return record(m, cls.fields, call) if cls.fields else None


_NAMED_TUPLE = _NamedTuple("NamedTuple")


@LIBRARIES.classes("builtins", "abc", "typing", "typing_extensions", "enum")
def _base(dotted: str) -> LibraryClass | None:
    name = dotted.rpartition(".")[2]
    if name == "NamedTuple":
        return _NAMED_TUPLE
    return None if name in ("dict", "list") else OBJECT
