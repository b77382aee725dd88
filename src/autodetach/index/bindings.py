"""Whether a variable surely has a value at a statement."""

from __future__ import annotations

import ast
from itertools import takewhile

from autodetach.index.files import file_index, is_stored
from autodetach.source.program import Definition, SourceFile
from autodetach.source.variables import place


def is_bound(file: SourceFile, name: str, statement: ast.stmt) -> bool:
    """Just before the statement. A loop is taken to run, and an outer variable to be set."""
    scope = file.scope(statement)
    stores = [one for one in file_index(file).mentions(name) if is_stored(one)]
    setting = {one.statement for one in stores if type(one.node) is ast.Name}
    if not any(file.scope(one) is scope for one in setting) or _comes_from_outside(scope, name):
        return True
    around = {outer for one in setting for outer in file.ancestors(one)}

    def binds(node: ast.stmt) -> bool:
        if node in setting:
            return True
        if node not in around or isinstance(node, Definition | ast.ClassDef):
            return False
        if isinstance(node, ast.If):
            return all(any(map(binds, arm)) or _leaves(arm) for arm in (node.body, node.orelse))
        return any(map(binds, getattr(node, "body", ())))

    for node in takewhile(lambda one: one is not scope, (statement, *file.ancestors(statement))):
        block = file.homes[node][1]
        earlier = (one for one in setting | around if file.homes[one][1] is block)
        if (node is not statement and node in setting) or any(
            binds(one) for one in earlier if place(one) < place(node)
        ):
            return True
    return False


def _comes_from_outside(scope: ast.AST, name: str) -> bool:
    if not isinstance(scope, Definition):
        return False
    declared = (node.names for node in scope.body if isinstance(node, ast.Global | ast.Nonlocal))
    parameters = (node.arg for node in ast.walk(scope.args) if type(node) is ast.arg)
    return name in parameters or any(name in names for names in declared)


def _leaves(block: list[ast.stmt]) -> bool:
    return bool(block) and isinstance(block[-1], ast.Raise | ast.Return | ast.Continue | ast.Break)
