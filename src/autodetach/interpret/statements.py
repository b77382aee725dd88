"""One rule for each kind of statement. A rule gives False if control does not reach its end."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from autodetach.domain.conditions import identity
from autodetach.domain.events import Reason
from autodetach.domain.graph import ALWAYS, DOUBTFUL, YES, Guard
from autodetach.domain.joins import branch, leave, perhaps_holding
from autodetach.domain.values import NONE, Call, Value
from autodetach.interpret import assignments, branches, classes, contexts, loops, names
from autodetach.interpret.machine import Cleanup, Machine
from autodetach.interpret.unknown import hand_over, not_run
from autodetach.source.variables import callee

_LOOKUPS = (ast.Subscript, ast.Attribute, ast.Name)
_EXITS = ("exit", "quit", "sys.exit", "os._exit")


def _expression(m: Machine, node: ast.Expr) -> bool:
    value = node.value
    if type(value) is ast.Constant:
        return True
    m.evaluate(value)
    if not m.path or type(value) is not ast.Call:
        return True
    return not callee(value).endswith(("exit", "quit")) or ast.unparse(value.func) not in _EXITS


def _return(m: Machine, node: ast.Return) -> bool:
    value = m.evaluate(node.value) if node.value else NONE
    if _cleaned_up(m, lambda cleanup: cleanup.returns is m.returns):
        leave(m, m.returns, value)
    return False


def _break(m: Machine, node: ast.Break | ast.Continue) -> bool:
    if _cleaned_up(m, lambda cleanup: cleanup.returns is m.returns and cleanup.breaks is m.breaks):
        leave(m, m.breaks if type(node) is ast.Break else m.continues)
    return False


def _cleaned_up(m: Machine, on_the_way: Callable[[Cleanup], bool]) -> bool:
    """Run what lies between a jump and its target, and say whether the jump goes on."""
    pending, grad = list(m.cleanups), m.grad
    falls = True
    while falls and m.cleanups and on_the_way(m.cleanups[-1]):
        falls = m.cleanups.pop().run()
    m.cleanups, m.grad = pending, grad
    return falls


def _raise(m: Machine, node: ast.Raise) -> bool:
    """A handler may take what the exception carries."""
    for part in filter(None, (node.exc, node.cause)):
        if m.alternatives:
            m.escape(m.evaluate(part), Reason.NOT_RUN)
        m.trace.skipped[part] = m.frame.file
    return False


def _assert(m: Machine, node: ast.Assert) -> None:
    literal = branches.test(m, node.test)
    if node.msg and literal != YES:
        m.trace.skipped[node.msg] = m.frame.file
        if m.alternatives:
            not_run(m, node.msg)


def _unknown(m: Machine, node: ast.stmt) -> None:
    for value in m.frame.cells.values():
        m.escape(value, Reason.SYNTAX)


def _try(m: Machine, node: ast.Try | ast.TryStar) -> bool:
    def block(statements: list[ast.stmt]) -> Callable[[], Value | None]:
        return lambda: NONE if m.execute(statements) else None

    body = block([*node.body, *node.orelse])
    m.cleanups.append(Cleanup(m.returns, m.breaks, lambda: m.execute(node.finalbody)))
    for handler in node.handlers:
        m.trace.skipped.update(dict.fromkeys(handler.body, m.frame.file))
    if node.handlers and m.alternatives:
        end = _failing(m, node, block)
    elif node.handlers and _is_lookup(node.body):
        end = branch(m, [(ALWAYS, body), (DOUBTFUL, block(node.handlers[0].body))])
    else:
        end = body()
        if type(node.body[-1]) is ast.Raise and node.handlers:
            end = block(node.handlers[0].body)()
    for handler in node.handlers:
        m.effects(handler.type)
    m.cleanups.pop()
    if end is None and not _raises(node.body):  # each jump has run the `finally` already
        return False
    return m.execute(node.finalbody) and end is not None


def _failing(
    m: Machine,
    node: ast.Try | ast.TryStar,
    block: Callable[[list[ast.stmt]], Callable[[], Value | None]],
) -> Value | None:
    """A handler runs before the body has done anything, or after it has done all."""
    path, began, passed = m.path, m.tick(), m.tick()

    def body() -> Value | None:
        for statement in node.body:
            if not m.execute([statement]):
                return NONE if _raises(node.body) else None
            if statement is not node.body[-1] and type(statement) is ast.Assign:
                for handler in node.handlers:  # it may also run now
                    not_run(m, handler)
        return NONE

    branch(m, [(frozenset({began}), body), (frozenset({-began}), lambda: NONE)])
    falls = -began not in m.path and not _raises(node.body)
    arms = [(frozenset({began, passed}), block(node.orelse))] if falls else []
    for handler in node.handlers:
        if handler.name:
            m.heap.write(m.frame, handler.name, m.unknown())
        arms.append((frozenset({-passed, m.tick()}), block(handler.body)))
    m.path = path
    return branch(m, arms)


def _raises(block: list[ast.stmt]) -> bool:
    return type(block[-1]) is ast.Raise


def _is_lookup(block: list[ast.stmt]) -> bool:
    """Whether it only looks a value up, as in a cache, and so may well fail."""
    return len(block) == 1 and type(getattr(block[0], "value", None)) in _LOOKUPS


def _match(m: Machine, node: ast.Match) -> bool:
    subject = m.evaluate(node.subject)

    def arm(case: ast.match_case) -> Callable[[], Value | None]:
        def run() -> Value | None:
            for pattern in ast.walk(case.pattern):
                if name := getattr(pattern, "name", None) or getattr(pattern, "rest", None):
                    hand_over(m, subject, Call(None, []), Reason.REFLECTION)
                    m.heap.write(m.frame, name, perhaps_holding(m, m.nodes(subject, deep=True)))
            if case.guard:
                branches.test(m, case.guard)
            return NONE if m.execute(case.body) else None

        return run

    arms: list[tuple[Guard, Callable[[], Value | None]]] = []
    earlier = ALWAYS
    for case in node.cases:
        literal = m.symbol(case, identity(subject))
        arms.append((earlier | {literal}, arm(case)))
        earlier |= {-literal}
    last = node.cases[-1]
    if not (type(last.pattern) is ast.MatchAs and last.pattern.pattern is None and not last.guard):
        arms.append((earlier, lambda: NONE))
    path = m.path
    falls = branch(m, arms) is not None
    m.path = path
    return falls


STATEMENTS: dict[type[ast.stmt], Callable[[Machine, Any], bool | None]] = {
    **dict.fromkeys(ast.stmt.__subclasses__(), _unknown),
    ast.Pass: lambda m, node: None,
    ast.Expr: _expression,
    ast.Assign: assignments.run_assign,
    ast.AnnAssign: assignments.run_assign,
    ast.AugAssign: assignments.run_augmented,
    ast.Delete: assignments.run_delete,
    ast.If: branches.run_if,
    ast.For: loops.run_for,
    ast.AsyncFor: loops.run_for,
    ast.While: loops.run_while,
    ast.Return: _return,
    ast.Break: _break,
    ast.Continue: _break,
    ast.Raise: _raise,
    ast.Assert: _assert,
    ast.With: contexts.run_with,
    ast.AsyncWith: contexts.run_with,
    ast.Try: _try,
    ast.TryStar: _try,
    ast.Match: _match,
    ast.FunctionDef: classes.define_function,
    ast.AsyncFunctionDef: classes.define_function,
    ast.ClassDef: classes.define_class,
    ast.Import: names.run_import,
    ast.ImportFrom: names.run_import,
    ast.Global: names.declare_shared,
    ast.Nonlocal: names.declare_shared,
}
