"""One rule for each kind of statement. A rule gives False if control does not reach its end."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from autodetach.domain.conditions import identity
from autodetach.domain.graph import ALWAYS, DOUBTFUL, Guard
from autodetach.domain.joins import branch, leave, perhaps_holding
from autodetach.domain.state import Machine
from autodetach.domain.values import NONE, Value
from autodetach.interpret import assignments, branches, classes, contexts, loops, names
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
    leave(m, m.returns, m.evaluate(node.value) if node.value else NONE)
    return False


def _break(m: Machine, node: ast.Break | ast.Continue) -> bool:
    leave(m, m.breaks if type(node) is ast.Break else m.continues)
    return False


def _raise(m: Machine, node: ast.Raise) -> bool:
    branches.mention(m, node)
    return False


def _try(m: Machine, node: ast.Try | ast.TryStar) -> bool:
    def body() -> Value | None:
        return NONE if m.execute(node.body) and m.execute(node.orelse) else None

    def handled() -> Value | None:
        return NONE if m.execute(node.handlers[0].body) else None

    if node.handlers and _may_well_fail(m, node):
        end = branch(m, [(ALWAYS, body), (DOUBTFUL, handled)])
    else:
        end = body()
        if type(node.body[-1]) is ast.Raise and node.handlers:
            end = handled()
    for handler in node.handlers:
        branches.skip(m, handler.body)
    return m.execute(node.finalbody) and end is not None


def _may_well_fail(m: Machine, node: ast.Try | ast.TryStar) -> bool:
    """Whether it is a look-up, as that in a cache, or a backward that keeps its graph to retry."""
    if len(node.body) == 1 and type(getattr(node.body[0], "value", None)) in _LOOKUPS:
        return True
    return bool(m.iterations) and "retain_graph" in m.point.site().text


def _match(m: Machine, node: ast.Match) -> bool:
    subject = m.evaluate(node.subject)

    def arm(case: ast.match_case) -> Callable[[], Value | None]:
        def run() -> Value | None:
            for pattern in ast.walk(case.pattern):
                if name := getattr(pattern, "name", None) or getattr(pattern, "rest", None):
                    m.escape(subject)
                    m.heap.write(m.frame, name, perhaps_holding(m, m.nodes(subject, deep=True)))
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
    ast.Assert: branches.mention,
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
