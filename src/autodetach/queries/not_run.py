"""What the functions that a run did not call may do, as far as their text shows."""

from __future__ import annotations

import ast
from functools import cached_property

from autodetach.domain.events import Trace
from autodetach.source.program import Site
from autodetach.source.variables import callee

Function = ast.FunctionDef | ast.Lambda


class NotRun:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._readers: dict[ast.AST, dict[str, list[Function]]] = {}

    def readers(self, scope: ast.AST) -> dict[str, list[Function]]:
        """Those in the scope, by the outer variables that they see."""
        if scope not in self._readers:
            found = self._readers[scope] = {}
            for node in ast.walk(scope):
                if isinstance(node, Function) and node not in self._trace.called:
                    for name in _outer_names(node):
                        found.setdefault(name, []).append(node)
        return self._readers[scope]

    @cached_property
    def calling(self) -> dict[str, Site]:
        """The lambdas that were made, by the names of the functions and methods that they call."""
        return {
            callee(node): point.site(function)
            for function, point in self._trace.lambdas.items()
            if function not in self._trace.called
            for node in ast.walk(function)
            if type(node) is ast.Call
        }


def _outer_names(function: Function) -> set[str]:
    read: set[str] = set()
    bound: set[str] = set()
    shared: set[str] = set()
    for node in ast.walk(function):
        if type(node) is ast.Name:
            (read if type(node.ctx) is ast.Load else bound).add(node.id)
        elif type(node) is ast.arg:
            bound.add(node.arg)
        elif isinstance(node, ast.Global | ast.Nonlocal):
            shared.update(node.names)
    return (read - bound) | shared
