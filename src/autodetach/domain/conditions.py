"""Conditions as literals: `YES`, `NO`, or a number whose negative is the opposite condition."""

from __future__ import annotations

from collections.abc import Callable

from autodetach.domain.graph import ALWAYS, DOUBTFUL, NO, YES, Guard
from autodetach.domain.state import State
from autodetach.domain.values import (
    FALSE,
    MAIN,
    TRUE,
    Choice,
    Const,
    Dict,
    Instance,
    List,
    Plain,
    Ref,
    Stream,
    Tup,
    Value,
)


def certain(holds: object) -> int:
    return YES if holds else NO


def guard_of(m: State, literal: int) -> Guard:
    """All that is known where the condition holds."""
    return ALWAYS if literal == YES else m.conditions.implied.get(literal, ALWAYS) | {literal}


def settled(m: State, literal: int) -> int:
    """The condition, decided if the present path decides it."""
    for side in (literal, -literal):
        if side in m.path:
            m.conditions.consulted.append(side)
            return certain(side == literal)
    return literal


def boolean(m: State, literal: int) -> Value:
    """The value of a condition."""
    if abs(literal) == YES:
        return TRUE if literal == YES else FALSE
    symbol = m.symbol("truth", literal)
    m.conditions.literals[symbol] = literal
    return Plain(symbol)


def both(m: State, first: int, second: int) -> int:
    if NO in (first, second) or first == -second:
        return NO
    if YES in (first, second) or first == second:
        return second if first == YES else first
    literal = m.symbol("and", *sorted((first, second)))
    m.conditions.implied[literal] = guard_of(m, first) | guard_of(m, second)
    counters = m.trace.known.counters
    if abs(first) in counters or abs(second) in counters:
        counters.add(literal)
    return literal


def setting(m: State, value: Const, *question: object) -> int:
    """The condition that stands for a question about a setting; 0 for any other constant."""
    symbol = m.conditions.settings.get(value)
    m.trace.varies |= value.value is not None and value is not MAIN
    return m.symbol(*question, symbol) if symbol else 0


def identity(value: Value) -> object:
    """Equal for values that are the same at run time."""
    if type(value) is Plain or type(value) is Ref:
        return value.symbol
    return (type(value.value), value.value) if type(value) is Const else value


def decide(m: State, value: Value, question: object, ask: Callable[[Value], int]) -> int:
    """Ask about a value. A choice's options learn the answer, so that each arm sees its own."""
    if type(value) is not Choice:
        return ask(value)
    answers = {option: ask(option) for _, option in value.options}
    found = m.possible(value)
    if len({answers[option] for _, option in found}) == 1:
        return answers[found[0][1]]
    literal = m.symbol(question, value)
    origins = m.trace.known.origins
    parts = [
        abs(n) for guard, option in found for n in (*guard, answers[option]) if abs(n) != literal
    ]
    origins[literal] = max(origins.get(n, n) for n in parts)
    for sign, excluded in ((1, NO), (-1, YES)):
        guards = [
            guard | (m.conditions.implied.get(sign * answers[option], ALWAYS) & DOUBTFUL)
            for guard, option in value.options
            if answers[option] != excluded
        ]
        m.conditions.implied[sign * literal] = guards[0].intersection(*guards)
    marks = {YES: {literal}, NO: {-literal}}
    value.options = [(g.union(marks.get(answers[v], ())), v) for g, v in value.options]
    return literal


def truth(m: State, value: Value) -> int:
    if type(value) is Const:
        return setting(m, value, "truth") or certain(value.value)
    if type(value) is Plain:
        if value.index and value.index[0] == 0:
            m.progress.folds += 1
            return certain(value.index[1])
        if value.positive:
            return YES
        if value.number:
            m.trace.known.counters.add(value.symbol)
        return m.conditions.literals.get(value.symbol, value.symbol)
    if type(value) is Ref:
        if value.node and not value.known:
            doubt_graph(m, value, -value.symbol)
        return value.symbol
    if type(value) is Choice:
        return decide(m, value, "truth", lambda option: truth(m, option))
    if type(value) is Tup and value.exact:
        return certain(value.items)
    if type(value) is List:
        return is_filled(m, value)
    if type(value) in (Tup, Dict, Stream):
        return m.tick()
    if type(value) is Instance and value.cls and value.cls.find("__len__"):
        return m.tick()
    return YES


def is_filled(m: State, value: List) -> int:
    """An empty list from before the loop may be filled by code that this run does not reach."""
    items = m.contents(value)
    if items.exact and items.items:
        return YES
    if (
        not items.items
        and m.iterations
        and m.iterations[0].loop.point
        and value.born > m.iterations[0].loop.start
    ):
        return NO
    literal = m.symbol("filled", items)
    if items.items and type(last := items.items[-1]) is Ref and last.node:
        m.conditions.implied[-literal] = DOUBTFUL  # where it is empty, that graph is not in it
    return literal


def is_none(m: State, value: Value) -> int:
    if type(value) is Choice:
        return decide(m, value, "none", lambda option: is_none(m, option))
    if type(value) is Const:
        return certain(value.value is None)
    if type(value) is Plain and not value.number:
        return m.symbol("none", value.symbol)
    if type(value) is Ref and (not value.known or (value.role and value.role.kind == "grad")):
        literal = m.symbol("none", value.symbol)
        doubt_graph(m, value, literal)
        return literal
    return NO


def doubt_graph(m: State, value: Ref, literal: int) -> None:
    """Where the condition holds, the value is no tensor, so its graph may not be there."""
    if value.node and (value.node.tracked or value.node.point.iterations):
        m.conditions.implied[literal] = DOUBTFUL
