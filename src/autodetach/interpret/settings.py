"""Constants that people edit or override. A run of the alternatives takes them both ways."""

from __future__ import annotations

import ast
from collections.abc import Hashable

from autodetach.domain.values import FALSE, TRUE, Const, Value
from autodetach.index.files import file_index
from autodetach.interpret.machine import Machine


def as_setting(m: Machine, value: Value, key: Hashable) -> Value:
    """The constant with an identity, so that all tests of it agree. `key` says which it is."""
    if not m.alternatives or type(value) is not Const or value in m.conditions.settings:
        return value
    if not isinstance(value.value, bool | int | float | str):
        return value
    setting = Const(value.value)
    symbol = m.conditions.settings[setting] = m.symbol("setting", key)
    m.trace.known.origins[symbol] = 0
    return setting


def assigned(m: Machine, value: Value, target: ast.expr) -> Value:
    """A constant is a setting if it is the only value that its variable or attribute gets."""
    statement, function = m.point.statement, m.frame.function
    if type(value) is not Const or statement not in m.frame.file.homes:
        return value
    if type(target) is ast.Attribute:
        if not function or getattr(function.node, "name", "") not in ("__init__", "__post_init__"):
            return as_setting(m, value, target) if function is None else value
    elif type(getattr(statement, "value", None)) not in (ast.Constant, ast.Tuple):
        return value
    once = file_index(m.frame.file).is_set_once(target, statement)
    return as_setting(m, value, target) if once else value


def switches(m: Machine, value: Value, source: Hashable) -> Value:
    """A `True` or `False` in a table of options is one too."""
    return as_setting(m, value, source) if value is TRUE or value is FALSE else value
