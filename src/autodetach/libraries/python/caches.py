"""Functions whose results are kept, so that a later call gives the same graph."""

from __future__ import annotations

import ast
from dataclasses import replace

from autodetach.domain.conditions import identity
from autodetach.domain.graph import ALWAYS, CACHED, DOUBTFUL, Node
from autodetach.domain.holders import held
from autodetach.domain.joins import guarded, join
from autodetach.domain.values import (
    NONE,
    Bound,
    Call,
    Const,
    Function,
    Instance,
    Native,
    Obj,
    Value,
    constant,
)
from autodetach.interpret.machine import Machine
from autodetach.libraries import LIBRARIES
from autodetach.libraries.python import handles

_CACHES = (
    "functools.cache",
    "functools.lru_cache",
    "cachetools.cached",
    "cachetools.func.lru_cache",
)
_KEY, _RESULT = "<key>", "<result>"


def _stored(m: Machine, result: Value, owner: Obj, key: object, name: str) -> Value:
    made = len(m.trace.nodes)
    result = held(m, result, owner, name, None)
    holds: list[Node] = m.trace.nodes[made:]
    for hold in holds:
        hold.op = CACHED
    m.heap.write(owner, key, result, 2 if owner is m.attributes else 0)
    return result


def as_attribute(m: Machine, function: Function, name: str) -> Native:
    """A property that leaves its graph on the object, where it hides the property."""

    def run(call: Call) -> Value:
        owner, result = call.first, m.call(function, call)
        if type(owner) is Instance and m.nodes(result):
            return _stored(m, result, owner, name, name)
        return result

    return Native(run)


def by_arguments(m: Machine, function: Function) -> Native:
    """The last call's result is surely kept. An earlier one may be, under a key that is equal."""
    node = function.node

    def run(call: Call) -> Value:
        key = (*call.kwargs, *map(identity, call.values))
        last, kept = (m.recalled((node, part)) for part in (_KEY, _RESULT))
        if kept and constant(last) == key:
            return kept
        result = m.call(function, call)
        if kept:
            result = join(m, [(ALWAYS, result), (ALWAYS, guarded(m, kept, DOUBTFUL))])
        if not m.nodes(result):
            return result
        m.heap.write(m.attributes, (node, _KEY), Const(key), 2)
        return _stored(m, result, m.attributes, (node, _RESULT), getattr(node, "name", "lambda"))

    def clear(_: Call) -> Value:
        m.heap.write(m.attributes, (node, _RESULT), None, 2)
        return NONE

    return Native(run, attributes={"cache_clear": Native(clear)})


@LIBRARIES.decorators("*.cached_property", "*.lazy_property")
def _cached_property(m: Machine, function: Function, written: ast.expr) -> None:
    function.wrapper = as_attribute(m, replace(function), getattr(function.node, "name", ""))
    function.binding, function.grad = "property", None


@LIBRARIES.decorators(*_CACHES)
def _cached(m: Machine, function: Function, written: ast.expr) -> None:
    function.wrapper, function.grad = by_arguments(m, replace(function)), None


@handles(*_CACHES)
def _cache(m: Machine, call: Call) -> Value:
    function = call.first
    if type(function) is Function:
        return replace(function, wrapper=by_arguments(m, function), grad=None)
    if type(function) is Bound:
        return Bound(
            replace(function.function, wrapper=by_arguments(m, function.function)),
            function.receiver,
        )
    return (
        function if type(function) in (Instance, Native) else Native(lambda later: _cache(m, later))
    )
