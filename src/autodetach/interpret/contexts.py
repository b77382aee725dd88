"""The `with` statement, and the project's own context managers."""

from __future__ import annotations

import ast
from functools import partial

from autodetach.domain.graph import ALWAYS
from autodetach.domain.joins import arrive, each, join
from autodetach.domain.state import Exit
from autodetach.domain.values import (
    NONE,
    Call,
    Choice,
    Entered,
    Frame,
    GradMode,
    Instance,
    Value,
    options,
)
from autodetach.interpret.assignments import assign
from autodetach.interpret.machine import Cleanup, Machine

Block = list[ast.stmt]


def run_with(m: Machine, node: ast.With | ast.AsyncWith) -> bool:
    grad, point, changed = m.grad, m.point, False
    opened: list[tuple[Value, ast.expr]] = []
    for item in node.items:
        context = m.evaluate(item.context_expr)
        opened.append((context, item.context_expr))
        found = options(context)
        modes = [mode for option in found if (mode := _mode(m, option)) is not None]
        if modes:
            changed = True
            # Where the mode depends on a condition, gradients may be on.
            m.grad = any(modes) or (grad and len(modes) < len(found))
        if _defines(context, "__enter__"):
            context = m.call_method(context, "__enter__", Call(item.context_expr, []))
            changed = True
        elif any(type(option) is Entered for option in found):
            context = join(m, [(ALWAYS, getattr(option, "yielded", option)) for option in found])
        if item.optional_vars:
            assign(m, item.optional_vars, context)

    def close() -> bool:
        m.point = point
        for context, expr in reversed(opened):
            _leave(m, expr, context)
        return True

    m.cleanups.append(Cleanup(m.returns, m.breaks, close))
    # A context that is entered only to raise is there to swallow the exception.
    falls = m.execute(node.body) or type(node.body[-1]) is ast.Raise
    m.cleanups.pop()
    falls = falls and close()
    if changed:
        m.grad = grad
    return falls


def _mode(m: Machine, context: Value) -> bool | None:
    """Whether gradients are on inside, if the context decides that."""
    if type(context) is Entered and context.grad != m.grad:
        return context.grad
    return context.enabled if type(context) is GradMode else None


def _defines(context: Value, method: str) -> bool:
    return type(context) is Instance and bool(context.cls and context.cls.find(method))


def _leave(m: Machine, expr: ast.expr, context: Value) -> Value:
    if type(context) is Entered:
        context.leave()
    elif type(context) is Choice and any(type(option) is Entered for option in options(context)):
        each(m, context, partial(_leave, m, expr))
    elif _defines(context, "__exit__"):
        m.call_method(context, "__exit__", Call(expr, [NONE, NONE, NONE]))
    return NONE


def is_left_later(frame: Frame, call: Call) -> bool:
    """Whether the call opens a `with`. Others run whole, at once."""
    statement = frame.caller.statement if frame.caller else None
    if not isinstance(statement, ast.With):
        return False
    return any(item.context_expr is call.node for item in statement.items)


def halves(body: Block) -> tuple[Block, Block]:
    """What a generator runs up to its one `yield`, and after it."""
    yielding = [s for s in body if any(type(node) is ast.Yield for node in ast.walk(s))]
    if len(yielding) != 1:
        return body, []
    statement = yielding[0]
    at = body.index(statement)
    if type(statement) is ast.Try:
        inner = [*statement.body, *statement.orelse, *statement.finalbody]
        return halves([*body[:at], *inner, *body[at + 1 :]])
    return body[: at + 1], body[at + 1 :]


def entered(m: Machine, frame: Frame, rest: Block) -> Entered:
    """The context that a generator's frame stands for, once it has yielded."""

    def leave() -> None:
        outer = m.frame, m.point, m.path, m.returns
        m.frame, m.returns = frame, Exit(len(m.heap.journal), frame)
        arrive(m, m.returns, m.execute(rest))
        m.frame, m.point, m.path, m.returns = outer

    assert frame.yields
    return Entered(*frame.yields[0], leave)
