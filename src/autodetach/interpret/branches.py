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
    setting,
    settled,
    truth,
)
from autodetach.domain.events import GradRead
from autodetach.domain.graph import ALWAYS, DOUBTFUL, NO, YES
from autodetach.domain.joins import branch
from autodetach.domain.values import (
    MAIN,
    NONE,
    REST,
    Call,
    Choice,
    Const,
    Dict,
    Library,
    List,
    Plain,
    Ref,
    Tup,
    Value,
    options,
)
from autodetach.interpret.machine import Machine
from autodetach.interpret.unknown import not_run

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
    if type(node) is ast.Constant:
        return certain(node.value)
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
        if against := [-other for other in m.conditions.implied.get(side, ()) if -other in m.path]:
            m.conditions.consulted += against
            return certain(side != literal)
    return literal


def run_if(m: Machine, node: ast.If) -> bool:
    literal = _possible(m, test(m, node.test))
    if type(node.test) is ast.Constant:
        m.trace.varies = True
        literal = m.symbol(node) if m.alternatives else literal
    if abs(literal) == YES:
        taken, other = (node.body, node.orelse) if literal == YES else (node.orelse, node.body)
        if getattr(getattr(node.test, "left", None), "id", "") != "__name__":
            skip(m, other)
        return m.execute(taken)
    m.trace.known.tests.setdefault(literal, m.point.site(node.test))
    path, otherwise = m.path, guard_of(m, -literal)
    if (
        not node.orelse
        and type(node.test) is ast.Compare
        and path & m.conditions.implied.get(literal, ALWAYS)
    ):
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
    """This run does not enter the code, at least not now."""
    for statement in block:
        if statement not in m.trace.executed:
            m.progress.skips += 1
            m.trace.skipped[statement] = m.frame.file
            if m.alternatives:
                not_run(m, statement)


def conditional(m: Machine, node: ast.IfExp) -> Value:
    literal = _possible(m, test(m, node.test))
    if abs(literal) == YES:
        m.progress.skips += 1
        other = node.orelse if literal == YES else node.body
        m.trace.skipped[other] = m.frame.file
        if m.alternatives:
            not_run(m, other)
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
        answer = m.call(Library("builtins.isinstance"), Call(subject, [value, kind]))
        return boolean(m, sign * truth(m, answer))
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
    for own, other in ((left, right), (right, left)):
        if type(own) is Const and MAIN not in (left, right) and type(other) is Const:
            if literal := setting(m, own, op, own is left, identity(other)):
                return _exclusive(m, literal, own) if op is ast.Eq else literal
    if type(left) is Const and type(right) is Const and op in (ast.Eq, ast.Is):
        if fixed or left.value == right.value or type(left.value) not in (int, float):
            return certain(left.value == right.value)
    if type(left) is Library and type(right) is Library:
        return certain(left.name == right.name)
    if type(left) is Plain and type(right) is Const:
        if left.index and (literal := _against_start(m, op, left.index, right.value)):
            return literal
        if left.positive and (op, right.value) in _FILLED:
            return _FILLED[op, right.value] * YES
        if left.number and left.symbol in m.conditions.literals and (op, right.value) in _FILLED:
            return _FILLED[op, right.value] * m.conditions.literals[left.symbol]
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
        m.conditions.implied[literal] = (
            DOUBTFUL  # it picks one iteration of each loop, and these are not told apart
        )
    if op is ast.Eq and type(right) is Const:
        _exclusive(m, literal, identity(left))
    return literal


def _exclusive(m: Machine, literal: int, subject: object) -> int:
    """The condition, which says that the subject equals one constant, and so no other."""
    rivals = m.conditions.equalities.setdefault(subject, [])
    if literal not in rivals:
        m.conditions.implied[literal] = frozenset(-rival for rival in rivals[-8:])
        rivals.append(literal)
    return literal


def _against_start(
    m: Machine, op: type[ast.cmpop], index: tuple[int | None, int], bound: object
) -> int:
    """Decide `i == 0`, `i > 0` and `i < 1` by the iteration; 0 for any other comparison."""
    start, iteration = index
    if start is None or (op, bound) not in ((ast.Eq, start), (ast.Gt, start), (ast.Lt, start + 1)):
        return 0
    m.progress.folds += 1
    return certain((iteration > 0) == (op is ast.Gt))


def _contains(m: Machine, container: Value, item: Value) -> int:
    for side, other in ((item, container), (container, item)):
        if type(side) is Const and (literal := setting(m, side, "in", identity(other))):
            return literal
    empty = (type(v) is Dict and not v.cells and v.born > m.frame.born for v in options(container))
    if all(empty):
        return NO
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
