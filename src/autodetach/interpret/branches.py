"""Tests, and the statements and expressions that branch on them."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from autodetach.domain.conditions import (
    boolean,
    both,
    certain,
    decide,
    guard_of,
    identity,
    is_none,
    settled,
    truth,
)
from autodetach.domain.events import GradRead
from autodetach.domain.graph import ALWAYS, DOUBTFUL, NO, YES
from autodetach.domain.joins import branch
from autodetach.domain.state import Machine
from autodetach.domain.values import (
    NONE,
    REST,
    Choice,
    Const,
    Dict,
    Library,
    List,
    Obj,
    Plain,
    Ref,
    Tup,
    Value,
)
from autodetach.libraries.python.reflection import is_instance

_NEGATED = {
    ast.NotEq: ast.Eq,
    ast.IsNot: ast.Is,
    ast.NotIn: ast.In,
    ast.GtE: ast.Lt,
    ast.LtE: ast.Gt,
}
_FILLED = {(ast.Gt, 0): 1, (ast.Lt, 1): -1}  # what comparing a length says of its list


def test(m: Machine, node: ast.expr, kept: bool = False) -> int:
    """The condition. It is `kept` if the program takes it as a value, and does not just branch."""
    if type(node) is ast.UnaryOp and type(node.op) is ast.Not:
        return -test(m, node.operand)
    if type(node) is not ast.BoolOp:
        value = compare(m, node, kept) if type(node) is ast.Compare else m.evaluate(node)
        return settled(m, truth(m, value))
    sign = 1 if type(node.op) is ast.And else -1
    path, literal = m.path, YES
    for operand in node.values:
        m.path = path | guard_of(m, literal)
        literal = both(m, literal, sign * test(m, operand, kept))
        if literal == NO:
            break
    m.path = path
    return settled(m, sign * literal)


def _possible(m: Machine, literal: int) -> int:
    """The condition, decided if one of its sides contradicts the path."""
    for side in (literal, -literal) if m.path and abs(literal) != YES else ():
        if against := [-other for other in m.implied.get(side, ()) if -other in m.path]:
            m.consulted += against
            return certain(side != literal)
    return literal


def run_if(m: Machine, node: ast.If) -> bool:
    literal = _possible(m, test(m, node.test))
    if abs(literal) == YES:
        taken, other = (node.body, node.orelse) if literal == YES else (node.orelse, node.body)
        skip(m, other)
        return m.execute(taken)
    path, otherwise = m.path, guard_of(m, -literal)
    if not node.orelse and type(node.test) is ast.Compare and path & m.implied.get(literal, ALWAYS):
        otherwise |= DOUBTFUL  # a chain of `elif x == ...` is likely to cover every value
    arms = [
        (guard_of(m, literal), lambda: NONE if m.execute(node.body) else None),
        (otherwise, lambda: NONE if m.execute(node.orelse) else None),
    ]
    falls = branch(m, arms) is not None
    if type(node.body[-1]) is ast.Raise or (node.orelse and type(node.orelse[-1]) is ast.Raise):
        m.path = path
    return falls


def skip(m: Machine, block: Iterable[ast.stmt]) -> None:
    """Code that this run does not enter may run with other settings, and use what it names."""
    for statement in block:
        if statement not in m.trace.executed:
            m.skips += 1
            mention(m, statement)


def mention(m: Machine, statement: ast.stmt) -> None:
    """A statement that is not followed may need what it names as a tensor, or as a graph."""
    file = m.frame.file
    if statement not in file.mentions:
        paths = {path for node in ast.walk(statement) if (path := _dotted(node))}
        text = m.point.site(statement).text
        file.mentions[statement] = sorted(paths), "backward" in text or "grad(" in text
    paths_used, differentiates = file.mentions[statement]
    for path in paths_used:
        value: Value | None = m.frame
        for name in path:
            value = value.cells.get(name) if isinstance(value, Obj) else None
        if value is not None and differentiates:
            m.escape(value)
        elif value is not None:
            m.needs_tensors(value, "skipped", statement)


def _dotted(node: ast.AST) -> tuple[str, ...]:
    """The names in `total` or `meter.total`."""
    if type(node) is ast.Attribute and type(node.value) is ast.Name:
        return node.value.id, node.attr
    return (node.id,) if type(node) is ast.Name else ()


def conditional(m: Machine, node: ast.IfExp) -> Value:
    literal = _possible(m, test(m, node.test))
    if abs(literal) == YES:
        m.skips += 1
        return m.operand(node.body if literal == YES else node.orelse)
    arms = [
        (guard_of(m, literal), lambda: m.operand(node.body)),
        (guard_of(m, -literal), lambda: m.operand(node.orelse)),
    ]
    return branch(m, arms) or m.unknown()


def bool_op(m: Machine, node: ast.BoolOp) -> Value:
    if all(type(operand) in (ast.Compare, ast.UnaryOp, ast.BoolOp) for operand in node.values):
        return boolean(m, test(m, node, kept=True))
    return _first_deciding(m, node.values, 1 if type(node.op) is ast.Or else -1)


def _first_deciding(m: Machine, operands: list[ast.expr], sign: int) -> Value:
    value = m.evaluate(operands[0])
    if len(operands) == 1:
        return value
    literal = settled(m, sign * truth(m, value))
    if abs(literal) == YES:
        return value if literal == YES else _first_deciding(m, operands[1:], sign)

    def chosen() -> Value:
        return Choice(m.possible(value)) if type(value) is Choice else value

    arms = [
        (guard_of(m, literal), chosen),
        (guard_of(m, -literal), lambda: _first_deciding(m, operands[1:], sign)),
    ]
    return branch(m, arms) or m.unknown()


def compare(m: Machine, node: ast.Compare, kept: bool = True) -> Value:
    op: type[ast.cmpop] = type(node.ops[0])
    sign = -1 if op in _NEGATED else 1
    op = _NEGATED.get(op, op)
    subject = node.left
    if type(subject) is ast.Call and getattr(subject.func, "id", "") == "type" and subject.args:
        value, kind = m.evaluate(subject.args[0]), m.evaluate(node.comparators[0])
        return boolean(m, sign * is_instance(m, value, kind))
    left, *others = [m.evaluate(operand) for operand in (node.left, *node.comparators)]
    right = others[0]
    if kept and op is not ast.Is:  # tensors give a tensor, and numbers a bool
        m.needs_tensors(Tup((left, *others)), "compare", node)
    if len(others) > 1:
        return m.plain()
    if op in (ast.Is, ast.Eq) and right is NONE:
        events = m.trace.events
        if events and type(events[-1]) is GradRead and events[-1].expr is subject:
            events.pop()  # asking whether there is a gradient does not use it
        return boolean(m, sign * is_none(m, left))
    if op is not ast.Is and any(type(v) is Ref and v.known and not v.scalar for v in (left, right)):
        return m.tensor() if op is not ast.In else m.plain()
    # A counter on an object may be moved by methods that this run does not reach.
    fixed = type(node.left) is not ast.Attribute
    literal = decide(m, left, (op, identity(right)), lambda v: _relation(m, op, v, right, fixed))
    return boolean(m, sign * literal)


def _relation(m: Machine, op: type[ast.cmpop], left: Value, right: Value, fixed: bool) -> int:
    if op is ast.In:
        return _contains(m, right, left)
    if type(left) is Const and type(right) is Const and op in (ast.Eq, ast.Is):
        if fixed or left.value == right.value or type(left.value) not in (int, float):
            return certain(left.value == right.value)
    if type(left) is Library and type(right) is Library:
        return certain(left.name == right.name)
    if type(left) is Plain and type(right) is Const:
        if left.index and (literal := _against_start(m, op, left.index, right.value)):
            return literal
        if left.number and left.symbol in m.literals and (op, right.value) in _FILLED:
            return _FILLED[op, right.value] * m.literals[left.symbol]
        if op is ast.Eq and type(right.value) in (int, bool) and not left.index:
            if right.value == 0 or right.value is True:
                return (1 if right.value else -1) * truth(m, left)
    if op is ast.Gt:
        op, left, right = ast.Lt, right, left
    literal = m.symbol(op, identity(left), identity(right))
    known = m.trace.known
    if any(type(v) is Plain and v.number for v in (left, right)):
        known.counters.add(literal)
    if op is ast.Eq and any(type(v) is Plain and v.counts for v in (left, right)):
        known.finals.add(literal)
    if op is ast.Is and type(left) is Ref and type(right) is Ref:
        known.finals.add(literal)
    for count, end, sign in ((left, right, -1), (right, left, 1)) if op is ast.Lt else ():
        if type(count) is Plain and count.counts and identity(end) in known.ends:
            known.finals.add(sign * literal)
    if op is ast.Eq and all(type(v) is Plain and v.index for v in (left, right)):
        m.implied[literal] = (
            DOUBTFUL  # it picks one iteration of each loop, and these are not told apart
        )
    if op is ast.Eq and type(right) is Const:
        rivals = m.equalities.setdefault(identity(left), [])
        if literal not in rivals:
            m.implied[literal] = frozenset(-rival for rival in rivals[-8:])
            rivals.append(literal)
    return literal


def _against_start(
    m: Machine, op: type[ast.cmpop], index: tuple[int | None, int], bound: object
) -> int:
    """Decide `i == 0`, `i > 0` and `i < 1` by the iteration; 0 for any other comparison."""
    start, iteration = index
    if start is None or (op, bound) not in ((ast.Eq, start), (ast.Gt, start), (ast.Lt, start + 1)):
        return 0
    m.folds += 1
    return certain((iteration > 0) == (op is ast.Gt))


def _contains(m: Machine, container: Value, item: Value) -> int:
    if type(item) is Const:
        if type(container) is Dict and item.value in container.cells:
            return YES
        if type(container) is Dict and REST not in container.cells:
            return NO
        items = m.contents(container) if type(container) is List else container
        if type(items) is Tup and items.exact and all(type(v) is Const for v in items.items):
            return certain(identity(item) in [identity(value) for value in items.items])
        if type(container) is Const and isinstance(container.value, str):
            return certain(str(item.value) in container.value)
    if type(container) is Tup or type(container) is List:
        items = container if type(container) is Tup else m.contents(container)  # type: ignore[arg-type]
        return m.symbol("in", identity(item), tuple(identity(value) for value in items.items))
    return m.symbol("in", identity(item), identity(container))
