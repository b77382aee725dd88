"""Giving up on one costly call or import, so that the code around it is still followed."""

from __future__ import annotations

import ast
from collections.abc import Callable

from autodetach.domain.state import OutOfBudget
from autodetach.domain.values import Frame, Function, Value
from autodetach.index.files import file_index
from autodetach.index.uses import Effect
from autodetach.interpret.machine import Machine

COSTLY = 8_000  # steps
MOST_ABANDONED = 3


def within_budget(
    m: Machine, run: Callable[[], Value | None], function: Function | None = None
) -> Value | None:
    """What `run` gives. None if it used up the budget, and was taken back with its cost."""
    place = m.frame, m.point, m.path, m.iterations, m.grad, m.operands
    exits = m.returns, m.breaks, m.continues
    nesting = m.progress.fanout, m.progress.repeats
    budget, depth, mark, began = m.budget, len(m.calls.running), len(m.heap.journal), m.clock
    cleanups = len(m.cleanups)
    try:
        return run()
    except OutOfBudget:
        if budget < COSTLY or len(m.calls.abandoned) >= MOST_ABANDONED:
            raise
        if function and not _is_outermost_aside(m, function, place[0]):
            raise
    m.frame, m.point, m.path, m.iterations, m.grad, m.operands = place
    m.returns, m.breaks, m.continues = exits
    m.progress.fanout, m.progress.repeats = nesting
    del m.calls.running[depth:], m.cleanups[cleanups:]
    m.calls.abandoned.append(function.node if function else m.point.statement)
    m.budget = budget
    if function:
        m.heap.undo(mark, began)
    return None


def _is_outermost_aside(m: Machine, function: Function, caller: Frame) -> bool:
    """Whether the function has no training of its own, and its caller has."""

    def trains(frame: Frame, code: ast.AST) -> bool:
        return bool(file_index(frame.file).uses(code).effect & Effect.TRAINS)

    if trains(function.frame, function.node):
        return False
    if caller.function is None:
        return caller is m.frames[0] or caller.outer is m.frames[0]
    return caller.file is m.frames[0].file or trains(caller, caller.function.node)
