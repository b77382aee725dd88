"""The machine that runs `ast`: each method hands over to the module that knows the construct."""

from __future__ import annotations

import ast
from collections.abc import Callable

from autodetach.domain.graph import Point
from autodetach.domain.state import OutOfBudget
from autodetach.domain.values import Stream, Value
from autodetach.interpret import attributes, calls, loops
from autodetach.interpret.expressions import EXPRESSIONS
from autodetach.interpret.machine import Machine
from autodetach.interpret.statements import STATEMENTS
from autodetach.source.program import Located


class Interpreter(Machine):
    __slots__ = ()
    call = calls.call_value
    call_method = calls.call_method
    attribute = attributes.get_attribute
    stream = loops.stream_of

    def evaluate(self, node: ast.expr) -> Value:
        return EXPRESSIONS[type(node)](self, node)

    def operand(self, node: ast.expr) -> Value:
        value = EXPRESSIONS[type(node)](self, node)
        if self.operands is not None and node in self.operands:
            self.operands[node] = value
        return value

    def execute(self, block: list[ast.stmt]) -> bool:
        executed = self.trace.executed
        for statement in block:
            self.budget -= 1
            if self.budget < 0:
                raise OutOfBudget
            executed.add(statement)
            self.point = Point(self.frame, statement, self.iterations)
            if STATEMENTS[type(statement)](self, statement) is False:
                return False
        return True

    def set_attribute(self, owner: Value, name: str, value: Value, node: Located | None) -> None:
        attributes.set_attribute(self, owner, name, value, node)

    def repeat(self, run: Callable[[], object]) -> None:
        def iteration(_: Value) -> bool:
            run()
            return True

        loops.run_loop(self, Stream(lambda _: self.plain()), iteration, None)
