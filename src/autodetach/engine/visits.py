"""Which code some runs have been through."""

from __future__ import annotations

import ast
from itertools import takewhile

from autodetach.index.files import Mention
from autodetach.source.program import SourceFile


class Visits:
    """The statements, calls and functions that some runs have been through."""

    def __init__(self, executed: list[set[ast.stmt]], evaluated: list[set[ast.AST]]) -> None:
        self.executed, self.evaluated = executed, evaluated

    def ran(self, node: ast.AST) -> bool:
        return any(node in nodes for nodes in self.evaluated)

    def executes(self, statement: ast.stmt) -> bool:
        return any(statement in statements for statements in self.executed)

    def missed(self, file: SourceFile, mention: Mention) -> list[ast.AST]:
        """The largest pieces of code around the mention that did not run; none if it did."""
        statement = mention.statement
        scope = file.scope(statement)
        if scope is not file.tree and not self.ran(scope):
            return [scope]
        if self.executes(statement):
            return [] if all(map(self.ran, mention.within)) else [statement]
        for around in takewhile(lambda node: not self.executes(node), file.ancestors(statement)):
            statement = around
        return [other for other in file.homes[statement][1] if not self.executes(other)]
