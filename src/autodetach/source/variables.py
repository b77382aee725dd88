"""The names in a piece of code, indexed so that many questions cost one reading."""

from __future__ import annotations

import ast
import re
from bisect import bisect_left, bisect_right


def words_in(text: str) -> set[str]:
    """What may be a variable's name, also in comments and strings."""
    return set(re.findall(r"(?<![\w.])\w+", text))


def callee(call: ast.Call) -> str:
    """The last name in what a call calls."""
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def place(node: ast.expr | ast.stmt | ast.keyword) -> tuple[int, int]:
    return node.lineno, node.col_offset


class Variables:
    def __init__(self, scope: ast.AST) -> None:
        self._names = sorted((n for n in ast.walk(scope) if type(n) is ast.Name), key=place)
        self.read = {name.id for name in self._names if type(name.ctx) is ast.Load}

    def between(self, first: ast.stmt | ast.expr, last: ast.stmt | ast.expr) -> list[ast.Name]:
        """Those from the start of one node to the start of the other."""
        start = bisect_left(self._names, place(first), key=place)
        return self._names[start : bisect_right(self._names, place(last), key=place)]
