"""The machine that runs `ast`: each method hands over to the module that knows the construct."""

from __future__ import annotations

import ast
from collections.abc import Callable

from autodetach.flow.interpret import attributes, calls, loops
from autodetach.flow.interpret.expressions import EXPRESSIONS
from autodetach.flow.interpret.statements import STATEMENTS
from autodetach.flow.model.graph import Point
from autodetach.flow.model.machine import Machine
from autodetach.flow.model.values import Call, Stream, Value
from autodetach.source.program import Located


class Interpreter(Machine):
    def evaluate(self, node: ast.expr) -> Value:
        rule = EXPRESSIONS.get(type(node))
        return rule(self, node) if rule else self.unknown()

    def execute(self, block: list[ast.stmt]) -> bool:
        executed = self.trace.executed
        for statement in block:
            self.spend()
            rule = STATEMENTS.get(type(statement))
            if rule:
                executed.add(statement)
                self.point = Point(self.frame, statement, self.laps)
                if rule(self, statement) is False:
                    return False
        return True

    def call(self, callee: Value, call: Call) -> Value:
        return calls.call_value(self, callee, call)

    def call_method(self, receiver: Value, name: str, call: Call) -> Value:
        return calls.call_method(self, receiver, name, call)

    def attribute(self, value: Value, name: str, node: ast.expr | None = None) -> Value:
        return attributes.get_attribute(self, value, name, node)

    def set_attribute(self, owner: Value, name: str, value: Value, node: Located | None) -> None:
        attributes.set_attribute(self, owner, name, value, node)

    def stream(self, value: Value) -> Stream:
        return loops.stream_of(self, value)

    def repeat(self, run: Callable[[], object]) -> None:
        def lap(_: Value) -> bool:
            run()
            return True

        loops.run_loop(self, Stream(lambda _: self.plain()), lap, None)
