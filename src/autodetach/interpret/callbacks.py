"""Functions of the project that other code calls, at times that are not known."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from autodetach.domain.events import Backward, Callback, Reason
from autodetach.domain.graph import ALWAYS, DOUBTFUL
from autodetach.domain.heap import NEVER
from autodetach.domain.joins import branch, perhaps_holding
from autodetach.domain.values import (
    NONE,
    Bound,
    Call,
    Class,
    Dict,
    Frame,
    Function,
    Instance,
    List,
    Native,
    Tup,
    Value,
    options,
)
from autodetach.index.files import file_index, last_name
from autodetach.index.uses import Effect, effect_of
from autodetach.interpret.machine import Machine

MOST_CALLS = 4  # of one function, in one run
Callee = Function | Bound | Native | Instance


def functions_in(m: Machine, value: Value, depth: int = 2) -> Iterator[Callee]:
    """What can be called in the value. A layer is called as a model, not as a callback."""
    for option in options(value):
        if isinstance(option, Function | Bound | Native):
            yield option
        elif type(option) is Instance:
            if option.cls and not option.module and option.cls.find("__call__"):
                yield option
        elif depth and isinstance(option, Tup | List | Dict):
            items = option.items if isinstance(option, Tup) else option.cells.values()
            for item in list(items):
                yield from functions_in(m, item, depth - (type(option) is not List))


def variables(frame: Frame | None, names: Collection[str]) -> list[Value]:
    """The values of these names, as code in the frame sees them."""
    found: dict[str, Value] = {}
    while frame:
        found = {name: frame.cells[name] for name in names if name in frame.cells} | found
        frame = frame.outer
    return [found[name] for name in sorted(found)]


def reach_of(function: Value) -> Value:
    """What a function can use without being given it."""
    if type(function) is Function:
        uses = file_index(function.frame.file).uses(function.node)
        return Tup(tuple(variables(function.frame, uses.names - _own_names(function))))
    if isinstance(function, Bound | Native):
        return function.receiver or NONE
    return function


def _own_names(function: Function) -> set[str]:
    spec = function.node.args
    named = {arg.arg for arg in (*spec.posonlyargs, *spec.args, *spec.kwonlyargs)}
    defaults = (default for default in (*spec.defaults, *spec.kw_defaults) if default)
    return named - {last_name(default) for default in defaults}


def code_of(function: Value) -> Function | None:
    """The function of the project that a call leads to."""
    if type(function) is Native and type(function.receiver) is Tup:
        return next(filter(None, map(code_of, function.receiver.items)), None)
    if type(function) is Instance and function.cls:
        return code_of(function.cls.find("__call__") or NONE)
    if type(function) is Bound:
        return function.function
    return function if type(function) is Function else None


def may(m: Machine, effect: Effect, function: Value) -> bool:
    if type(function) is Native and function.method:
        return bool(effect_of(ast.Attribute(ast.Name(""), function.method), {}) & effect)
    code = code_of(function)
    return code is not None and m.index.may(effect, code.frame.file, code.node)


def note(m: Machine, function: Value) -> None:
    """A backward in the function may run at any later time, and more than once."""
    code = code_of(function)
    m.trace.handed.update([code.node] if code else ())
    if may(m, Effect.DIFFERENTIATES, function):
        m.trace.callbacks.append((m.point, code.node if code else None))
        m.trace.gradients_set.append(m.tick())


def call_back(m: Machine, function: Callee, call: Call) -> None:
    """Call the function as unknown code may: perhaps, and with anything that `call` gave it."""
    note(m, function)
    code = code_of(function)
    if code is None or code.node in m.calls.running or m.calls.called_back[code.node] >= MOST_CALLS:
        return
    given = [node for value in call.values for node in m.graphs(value)]
    trains = may(m, Effect.TRAINS, function)
    if not (trains or given or m.graphs(reach_of(function), deep=True)):
        return
    m.calls.called_back[code.node] += 1
    spread = perhaps_holding(m, given) if given else None
    guard = frozenset({m.tick()}) if trains else DOUBTFUL

    def run() -> Value:
        with deferred(m, code.node):
            result = m.call(function, Call(call.node, [], open=True, spread=spread))
        m.escape(result, Reason.CALLER)
        return NONE

    branch(m, [(guard, run), (ALWAYS, lambda: NONE)])


@contextmanager
def deferred(m: Machine, code: ast.AST | None = None) -> Iterator[None]:
    """What runs inside is run now, though the program runs it at another time.

    `code` stops counting as a callback that differentiates if it does so only on graphs of its own.
    """
    trace = m.trace
    outer, callback = trace.evaluated, Callback(m.tick(), NEVER, set())
    trace.assumed.append(callback)
    trace.evaluated, events = callback.evaluated, len(trace.events)
    try:
        yield
    finally:
        trace.evaluated, callback.end = outer, m.tick()
    backwards = [event for event in trace.events[events:] if type(event) is Backward]
    lost = any(time > callback.start for _, time in trace.lost_backwards[-1:])
    busy = len(trace.events) > events
    if code and busy and not lost and all(_is_own(event, callback.start) for event in backwards):
        trace.callbacks[:] = [one for one in trace.callbacks if one[1] is not code]


def _is_own(event: Backward, start: int) -> bool:
    saving = [node for node in event.reached if node.saves]
    return any(node.leaves for node in saving) and all(node.time > start for node in saving)


def note_methods(m: Machine, value: Value) -> None:
    """Code that gets an object or a class may call any of its methods. A layer's are known."""
    cls = value.cls if type(value) is Instance else value
    if type(cls) is Class and not cls.base.module:
        members = (member for base in cls.mro for member in base.cells.values())
        m.trace.passed.update(member.node for member in members if type(member) is Function)
