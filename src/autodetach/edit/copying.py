"""Edits that turn a write in place into one on a new tensor."""

from __future__ import annotations

import ast

from autodetach.edit.edits import DropArgument, Edit, Replace
from autodetach.source.program import Site

_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_ATOMS = (ast.Name, ast.Attribute, ast.Subscript, ast.Call)
MOST_OPERANDS = 3


def out_of_place(site: Site, name: str) -> tuple[Edit, ...]:
    """`x = x + y` for `x += y`."""
    node = site.node
    if type(node) is not ast.AugAssign or type(node.target) is not ast.Name:
        return ()
    operator, value = _OPERATORS.get(type(node.op)), site.at(node.value)
    if operator is None:
        return ()
    lead = site.text[: value.start - site.start]
    brackets = lead[lead.index("=") + 1 :].lstrip(" \t")
    binds = type(node.value) is ast.BinOp and (
        type(node.value.op) is ast.Pow
        or (operator in "+-" and isinstance(node.value.op, ast.Mult | ast.Div | ast.MatMult))
    )
    start = f"{name} = {name} {operator} {brackets}"
    if binds or "(" in brackets or isinstance(node.value, (*_ATOMS, ast.Constant, ast.UnaryOp)):
        return (Replace(site, start, until=value),)
    return (Replace(site, f"{start}({value.text})"),)


def without_option(call: Site) -> tuple[Edit, ...]:
    """The call without its `inplace=True`. A variable or `**options` may serve other calls too."""
    if type(call.node) is not ast.Call:
        return ()
    for keyword in call.node.keywords:
        if keyword.arg == "inplace" and getattr(keyword.value, "value", None) is True:
            return (DropArgument(call, call.at(keyword)),)
    last = call.node.args[-1:]
    if last and getattr(last[0], "value", None) is True:
        return (DropArgument(call, call.at(last[0])),)
    return ()


def operands_of(operation: Site) -> list[Site]:
    """The expressions that may be the tensor which it saves."""
    node = operation.node
    found: list[ast.expr] = []
    if type(node) is ast.BinOp:
        found = [node.right, node.left]
    elif type(node) is ast.AugAssign:
        found = [node.value]
    elif type(node) is ast.Call:
        found = [*node.args, *([node.func.value] if type(node.func) is ast.Attribute else [])]
    return [operation.at(one) for one in found if isinstance(one, _ATOMS)][:MOST_OPERANDS]
