"""Assignments, and the ones among them that add to a total."""

from __future__ import annotations

import ast
from collections.abc import Hashable
from functools import partial

from autodetach.domain.graph import NO_SUMS
from autodetach.domain.holders import held
from autodetach.domain.joins import join
from autodetach.domain.tensors import change_base, changed_in_place, same_storage, write
from autodetach.domain.totals import note_change, record_growth, this_sum
from autodetach.domain.values import (
    ITEMS,
    NONE,
    Bound,
    Call,
    Choice,
    Const,
    Dict,
    Function,
    Instance,
    List,
    Obj,
    Ref,
    Tup,
    Value,
    options,
)
from autodetach.interpret import settings
from autodetach.interpret.attributes import set_attribute
from autodetach.interpret.containers import extend, items_of, key_of, some_item
from autodetach.interpret.machine import Machine
from autodetach.interpret.names import home
from autodetach.interpret.operators import binary, set_subscript, subscript_of
from autodetach.interpret.unknown import part


def assign(
    m: Machine, target: ast.expr, value: Value, source: ast.expr | None = None, holds: bool = True
) -> None:
    """`source` is the expression that gave the value."""
    if m.alternatives and holds:
        value = settings.assigned(m, value, target)
    if type(target) is ast.Name and holds:
        if source is not None:
            m.trace.values[target] = source
        frame = home(m, target.id) if m.frame.shared else m.frame
        m.heap.write(frame, target.id, held(m, value, frame, target.id, target))
    elif type(target) is ast.Tuple or type(target) is ast.List:
        written = source.elts if type(source) is ast.Tuple else []
        if len(written) != len(target.elts) or any(type(e) is ast.Starred for e in written):
            written = []
        for number, item in enumerate(_unpacked(m, value, target.elts)):
            assign(m, target.elts[number], item, written[number] if written else None, holds)
    elif type(target) is ast.Starred:
        assign(m, target.value, value, None, holds)
    elif type(target) is ast.Name:
        m.heap.write(m.frame, target.id, value)
    else:
        if source is not None:
            m.trace.values[target] = source
        _Place(m, target).store(value, NO_SUMS, source)


def _unpacked(m: Machine, value: Value, targets: list[ast.expr]) -> list[Value]:
    count = len(targets)
    star = next((n for n, target in enumerate(targets) if type(target) is ast.Starred), None)
    if type(value) is Choice:
        usable = [(guard, v) for guard, v in m.possible(value) if _fits(m, v, count, star)]
        rows = [(guard, _unpacked(m, option, targets)) for guard, option in usable]
        return [join(m, [(guard, row[n]) for guard, row in rows]) for n in range(count)]
    if type(value) is Ref and not value.known:
        found: list[Value] = [part(m, value, n, None) for n in range(count)]
    else:
        items = items_of(m, value)
        listed = list(items.items)
        if items.exact and star is None and len(listed) == count:
            return listed
        if items.exact and star is not None and len(listed) >= count - 1:
            end = len(listed) - (count - star - 1)
            return [*listed[:star], m.new_list(listed[star:end]), *listed[end:]]
        if star == count - 1 and len(listed) > star and type(value) in (Tup, List):
            return [*listed[:star], m.new_list(listed[star:], exact=False)]
        if type(value) in (Tup, List):
            found = [some_item(m, items.items) for _ in range(count)]
        else:
            stream = m.stream(value)
            found = [stream.item(0) if stream.least else m.unknown() for _ in range(count)]
    if star is not None:
        found[star] = m.new_list([found[star]], exact=False)
    return found


def _fits(m: Machine, value: Value, count: int, star: int | None) -> bool:
    items = m.contents(value) if type(value) is List else value
    if type(items) is Tup and items.exact and star is None:
        return len(items.items) == count
    return type(value) is not Const


class _Place:
    """A target whose owner and index have been evaluated."""

    __slots__ = ("index", "m", "owner", "target")

    def __init__(self, m: Machine, target: ast.expr) -> None:
        self.m, self.target = m, target
        self.owner: Value = NONE
        self.index: Value = NONE
        if type(target) is ast.Name:
            self.owner = home(m, target.id)
        elif type(target) is ast.Attribute:
            self.owner = m.evaluate(target.value)
        elif type(target) is ast.Subscript:
            self.owner, self.index = m.evaluate(target.value), m.evaluate(target.slice)

    def load(self) -> Value:
        m, target = self.m, self.target
        if type(target) is ast.Attribute:
            return m.attribute(self.owner, target.attr, target)
        if type(target) is ast.Subscript:
            return subscript_of(m, self.owner, self.index, target)
        return m.evaluate(target)

    def store(self, value: Value, sums: frozenset[ast.stmt], source: ast.expr | None) -> Value:
        m, target, owner = self.m, self.target, self.owner
        if type(target) is ast.Name and isinstance(owner, Obj):
            value = held(m, value, owner, target.id, target, sums)
            m.heap.write(owner, target.id, value)
        elif type(target) is ast.Attribute:
            value = set_attribute(m, owner, target.attr, value, target, sums)
        elif type(target) is ast.Subscript:
            value = set_subscript(m, owner, self.index, value, target, sums, source)
        return value

    def key(self) -> tuple[Obj | None, Hashable]:
        owner = options(self.owner)[-1]
        name = key_of(self.index) if type(self.target) is ast.Subscript else None
        return (owner if isinstance(owner, Obj) else None), name


def run_assign(m: Machine, node: ast.Assign | ast.AnnAssign) -> None:
    if type(node) is ast.AnnAssign:
        m.effects(node.annotation)
    if node.value is None:
        return
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    adds = m.iterations and len(targets) == 1 and m.frame.file.own_operands.get(node, True)
    own = _own_operand(m, node, targets[0], node.value) if adds else None
    if own is None:
        value = m.evaluate(node.value)
        for target in targets:
            assign(m, target, value, node.value)
        return
    value, operands = _with_operands(m, node.value)
    previous = operands.pop(own, NONE)
    m.trace.values[targets[0]] = node.value
    _add_to(m, _Place(m, targets[0]), value, operands, previous)


def run_augmented(m: Machine, node: ast.AugAssign) -> None:
    place = _Place(m, node.target)
    previous = place.load()
    term, operands = _with_operands(m, node.value)
    if type(previous) is List and type(node.op) is ast.Add:
        extend(m, previous, term, node.target, node.value)
        return
    if type(previous) is Ref and previous.role:
        changed_in_place(m, previous, "add_", [term], node)
        return
    note_change(m, previous)
    if type(previous) is Ref and previous.known:
        write(m, previous, node)
    value = binary(m, node.op, previous, term, node)
    if type(previous) is Ref and previous.known and type(value) is Ref:
        same_storage(m, value, previous)
        if value.node:  # what it needs of the old values, PyTorch copies
            value.node.saved = tuple(s for s in value.node.saved if s != previous.symbol)
    adds = isinstance(node.op, ast.Add | ast.Sub) and bool(m.iterations)
    if type(previous) is Ref and previous.node and not m.grad:
        return
    value = (
        _add_to(m, place, value, operands, previous) if adds else place.store(value, NO_SUMS, None)
    )
    if type(previous) is Ref and previous.known and type(value) is Ref and value.node:
        if type(node.target) is not ast.Subscript:
            change_base(m, previous, value, node)
        if type(node.target) is ast.Name and (previous.node is None or _is_shared(previous)):
            m.update(previous, value)


def _is_shared(tensor: Ref) -> bool:
    """Whether another name is likely to see a change in place."""
    node, holders = tensor.node, 0
    while node and node.kind in ("read", "hold", "pass"):
        holders += node.kind != "read"
        node = node.parents[0]
    return holders > 1


def _add_to(
    m: Machine, place: _Place, value: Value, operands: dict[ast.expr, Value], previous: Value
) -> Value:
    owner, key = place.key()
    local = owner is m.frame and not any(
        iteration.loop.start > m.frame.born and not iteration.loop.counted
        for iteration in m.iterations
    )
    if local and _is_handed_in(m, place.target):
        owner, local = None, False
    if local:
        return place.store(value, NO_SUMS, None)
    if type(place.target) is ast.Subscript and type(place.owner) is Ref and place.owner.known:
        previous = m.tensor(m.current(place.owner).node)  # an element's graph is the whole's
    total = place.store(value, this_sum(m), None)
    record_growth(m, place.target, owner, key, list(operands.items()), total, previous)
    return total


def _is_handed_in(m: Machine, target: ast.expr) -> bool:
    """Whether a helper adds to its caller's total, and gives it back."""
    function = m.frame.function
    if function is None or m.frame.in_forward or isinstance(function.node, ast.Lambda):
        return False
    name, last = getattr(target, "id", ""), function.node.body[-1]
    if type(last) is not ast.Return or all(arg.arg != name for arg in function.node.args.args):
        return False
    return any(
        getattr(part, "id", "") == name for part in getattr(last.value, "elts", [last.value])
    )


def _with_operands(m: Machine, expr: ast.expr) -> tuple[Value, dict[ast.expr, Value]]:
    """The value of a formula, and those of its operands."""
    found: dict[ast.expr, Value] = dict.fromkeys(_operands(expr), NONE)
    outer, m.operands = m.operands, found
    value = m.evaluate(expr)
    m.operands = outer
    return value, {expr: value} if expr in found else found


def _operands(expr: ast.expr) -> list[ast.expr]:
    if type(expr) is ast.BinOp:
        return _operands(expr.left) + _operands(expr.right)
    if type(expr) is ast.UnaryOp:
        return _operands(expr.operand)
    if type(expr) is ast.IfExp:
        return _operands(expr.body) + _operands(expr.orelse)
    if type(expr) is ast.List and not any(type(e) is ast.Starred for e in expr.elts):
        return list(expr.elts)
    if type(expr) is ast.Call and expr.args and getattr(expr.func, "attr", "") in _JOINERS:
        joined = expr.args[0]
        if type(joined) is ast.List or type(joined) is ast.Tuple:
            return list(joined.elts)
    return [expr]


_JOINERS = ("cat", "concat", "vstack")


def _own_operand(m: Machine, node: ast.stmt, target: ast.expr, value: ast.expr) -> ast.expr | None:
    """The `total` on the right of `total = total + x`."""
    found = m.frame.file.own_operands
    if node not in found:
        arms = (value.body, value.orelse) if type(value) is ast.IfExp else (value,)
        own = [e for e in _operands(value) if e not in arms]
        found[node] = next(filter(partial(_reads, target), own), None)
    return found[node]


def _reads(target: ast.expr, expr: ast.expr) -> bool:
    """Whether the expression is the target, or `sums.get(key, 0)` for `sums[key]`."""
    if type(target) is ast.Subscript and type(expr) is ast.Call and expr.args:
        getter = ast.unparse(expr.func) == f"{ast.unparse(target.value)}.get"
        return getter and ast.unparse(expr.args[0]) == ast.unparse(target.slice)
    if type(expr) is ast.Name and type(target) is ast.Name:
        return expr.id == target.id
    return type(expr) is type(target) and ast.unparse(expr) == ast.unparse(target)


def run_delete(m: Machine, node: ast.Delete) -> None:
    for target in node.targets:
        place = _Place(m, target)
        for owner in options(place.owner):
            if type(target) is ast.Name and isinstance(owner, Obj):
                m.heap.write(owner, target.id, NONE)
            elif type(target) is ast.Attribute and (deleter := _deleter(owner, target.attr)):
                m.call(deleter, Call(None, []))
            elif type(target) is ast.Attribute and isinstance(owner, Obj):
                m.heap.write(owner, target.attr, None)
            elif type(owner) is Dict:
                m.call_method(owner, "pop", Call(None, [place.index, NONE]))
            elif type(owner) is List and type(target) is ast.Subscript:
                if ast.unparse(target.slice) == ":":
                    m.heap.write(owner, ITEMS, Tup(()))
                else:
                    m.call_method(owner, "pop", Call(None, [place.index]))


def _deleter(owner: Value, name: str) -> Bound | None:
    found = owner.cls.find(f"{name}.deleter") if type(owner) is Instance and owner.cls else None
    return Bound(found, owner) if type(found) is Function else None
