"""Operations on tensors."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from autodetach.domain.events import Backward, Clip, GradRead, Step, Zero
from autodetach.domain.graph import DOUBTFUL, NO_LEAVES, NO_SUMS, Leaves, Node, sources
from autodetach.domain.holders import held
from autodetach.domain.joins import guarded
from autodetach.domain.state import Machine
from autodetach.domain.totals import note_change
from autodetach.domain.values import (
    FALSE,
    NONE,
    TRUE,
    Call,
    Const,
    Instance,
    Library,
    Plain,
    Ref,
    Role,
    Tup,
    Value,
    constant,
    options,
)
from autodetach.libraries.pytorch import tables
from autodetach.source.program import Located

METHODS = frozenset().union(
    tables.SAVES_NOTHING - {"add", "select", "split", "type", "identity"},
    tables.NO_GRADIENT - {"sample"},
    tables.WITH_INDICES - {"sort", "mode"},
    tables.REDUCTIONS,
    tables.ARITHMETIC - {"add"},
    tables.TO_PYTHON,
    tables.DESCRIPTIONS,
    tables.OTHER_METHODS,
    {name for name in tables.CREATORS if name.startswith("new")},
    {"detach"},
)
"""Methods that are taken to be a tensor's where the receiver's type is unknown."""
_GRAD = ("grad", "_grad")
_OF_COMPUTED = {"requires_grad": TRUE, "is_leaf": FALSE, "grad_fn": Const("a function")}


def operate(
    m: Machine,
    name: str,
    operands: Iterable[Value],
    expr: Located | None,
    by_operator: bool = False,
    leaves: Leaves = NO_LEAVES,
) -> Ref:
    """A differentiable operation. One written as an operator may be on numbers or arrays too."""
    refs: list[Ref] = []
    m.collect(operands, refs, None)
    result = Ref(None, m.tick(), not by_operator, bool(refs))
    parents, sums, scalars = [], NO_SUMS, m.trace.known.scalars
    for ref in refs:
        result.known |= ref.known
        result.scalar &= ref.scalar or ref.symbol in scalars
        result.foreign |= ref.foreign
        if ref.node:
            parents.append(ref.node)
            sums = sums | ref.node.sums if ref.node.sums else sums
    if sums and not (by_operator and name in tables.ARITHMETIC and m.grad):
        for parent in parents:
            m.needs_tensor(parent, name, expr)
        sums = NO_SUMS
    if m.grad and (parents or leaves):
        saves = name not in tables.SAVES_NOTHING
        node = m.node("layer" if leaves else "op", tuple(parents), expr, saves, leaves)
        node.op, node.sums, node.foreign = name, sums, result.foreign
        result.node, result.foreign = node, False
    return result


def is_scalar(m: Machine, ref: Ref) -> bool:
    return ref.scalar or ref.symbol in m.trace.known.scalars


def used_as_tensor(m: Machine, value: Value) -> None:
    """Note the use, unless the program has asked what the value is."""
    if type(value) is Ref and not value.known and ("isinstance", value.symbol) not in m.symbols:
        m.trace.known.tensors.add(value.symbol)


def new_leaf(m: Machine, expr: Located | None, leaves: Leaves | None = None) -> Ref:
    leaves = leaves or m.leaf(expr)
    ref = m.tensor(m.node("leaf", (), expr, leaves=leaves))
    ref.role = Role("weights", leaves)
    return ref


def marker(m: Machine, node: Node | None, expr: Located | None) -> Node | None:
    """What is left of a graph after a cut: nothing, unless a rewrite added that cut."""
    if node is None or expr is None or not m.probe or not m.probe(m.point.site(expr)):
        return None
    left = m.node("cut", (node,) if node.detached else (), expr)  # an earlier cut stays in sight
    left.detached, left.severed, left.guard = True, node, m.path
    return left


def cut(m: Machine, ref: Ref, expr: Located | None) -> Ref:
    if ref.node:
        m.needs_tensor(ref.node, "detach", expr)
        if m.point.drops(expr):
            m.trace.dropped_cuts.append((ref.node, m.point))
    result = m.tensor(marker(m, ref.node, expr), is_scalar(m, ref))
    if ref.role:
        result.role = Role("grad" if ref.role.kind == "grad" else "data", ref.role.leaves)
    return result


def to_number(m: Machine, value: Value) -> Value:
    if m.iterations and type(value) not in (Const, Plain):
        read = [ref.node for ref in m.refs(value) if ref.node and is_scalar(m, ref)]
        m.trace.numbers_read += [(node, m.point) for node in read]
    return Plain(m.tick(), True, measured=type(value) is Ref and value.known)


def tensor_function(m: Machine, name: str, call: Call) -> Value:
    """`torch.name(x, ...)` or `x.name(...)`."""
    first = call.first
    if name not in tables.MOVERS and name not in ("cat", "stack", "concat", "vstack", "hstack"):
        used_as_tensor(m, first)
    if name == "detach" and type(first) is Ref:
        return cut(m, first, call.node)
    if name.endswith("_") and type(first) is Ref:
        return _in_place(m, first, name, call)
    free = _graph_free(m, name, call)
    if free is not None:
        m.needs_tensors(first, name, call.node)
        return free
    result = operate(m, name, [first] if name in tables.FIRST_ONLY else call.values, call.node)
    if name in tables.VIEWS and type(first) is Ref:
        m.bases[result.symbol] = first
    if name in tables.MOVERS and type(first) is Ref:
        result.known, result.role = first.known, first.role
    along = call.kwargs.get("dim") or call.kwargs.get("axis") or call.get(1)
    if name in tables.WITH_INDICES or (
        name in tables.WITH_INDICES_ALONG and along is not None and type(along) is not Ref
    ):
        return Tup((result, m.tensor()), fields=("values", "indices"))
    result.scalar &= name in tables.POINTWISE
    if name in tables.SEQUENCES or name.endswith("_sequence"):
        result.known = False
    elif name in tables.REDUCTIONS and along is None:
        result.scalar = not call.open and "other" not in call.kwargs
    elif name in tables.LOSSES or name.endswith("_loss"):
        result.scalar = reduces(reduction_of(m, call))
    return result


def reduction_of(m: Machine, call: Call) -> Value:
    """The `reduction` of a loss that is given these arguments."""
    by_position = sum(type(value) is not Ref for value in call.args) > 1
    if "reduce" in call.kwargs or by_position or (call.open and not call.spread):
        return m.plain()
    return call.kwargs.get("reduction", Const("mean"))


def reduces(reduction: Value) -> bool:
    return constant(reduction) not in (None, "none")


def _graph_free(m: Machine, name: str, call: Call) -> Value | None:
    first = call.first
    if name == "item":
        if type(first) is Ref:
            m.trace.known.scalars.add(first.symbol)
        to_number(m, first)
        return Plain(m.tick(), True, measured=True)
    if name in ("register_hook", "retain_grad"):
        m.trace.watched += m.nodes(first)
    if name in tables.TO_PYTHON or name in tables.DESCRIPTIONS:
        return m.plain()
    if name in tables.PASSING_CREATORS:
        if any(type(v) is Ref and v.known and v.node for v in call.values[name == "new" :]):
            return None
    if name in tables.CREATORS:
        wanted = call.kwargs.get("requires_grad", FALSE)
        return new_leaf(m, call.node) if wanted is not FALSE else m.tensor()
    if name in tables.NO_GRADIENT:
        return m.tensor()
    if name in ("to", "type") and any(_is_integer_type(value) for value in call.values[1:]):
        return m.tensor()
    return None


def _is_integer_type(value: Value) -> bool:
    return all(
        type(option) is Library and option.name.rpartition(".")[2] in tables.INTEGER_TYPES
        for option in options(value)
    )


def _in_place(m: Machine, ref: Ref, name: str, call: Call) -> Value:
    if name == "requires_grad_":
        return require_grad(m, ref, call.get(1, "requires_grad") or TRUE, call.node)
    if name == "detach_" and ref.role and ref.role.kind == "weights":
        return require_grad(m, ref, FALSE, call.node)
    if name == "detach_":
        return m.update(ref, m.tensor(marker(m, ref.node, call.node)))
    given = [call.sources.get(value) for value in call.values[1:] if m.graphs(value)]
    if len(given) == 1 and given[0] and (holder := _changed_attribute(call.node)):
        m.trace.values[holder] = given[0]
    return changed_in_place(m, ref, name, call.values[1:], call.node)


def changed_in_place(
    m: Machine, ref: Ref, name: str, others: list[Value], expr: Located | None
) -> Ref:
    note_change(m, ref)
    if ref.role:
        _note_manual_update(m, ref.role, name, expr)
        return ref
    if not m.grad:
        return ref
    name = "clone" if name in tables.OVERWRITERS else name.removesuffix("_")
    result = operate(m, name, [ref, *others], expr)
    if not result.node:
        return ref
    change_base(m, ref, result, expr)
    holder = _changed_attribute(expr)
    if holder and type(owner := m.evaluate(holder.value)) is Instance:
        result = result.on(m.nodes(held(m, result, owner, holder.attr, holder))[0])
    return m.update(ref, result)


def change_base(m: Machine, view: Ref, changed: Ref, expr: Located | None) -> None:
    """A change in place shows in the tensor that was sliced or reshaped, unless it was copied."""
    while changed.node and (base := m.bases.get(view.symbol)):
        both = operate(m, "clone", [base, guarded(m, changed, DOUBTFUL)], expr)
        m.update(base, base.on(both.node))
        view = base


def _changed_attribute(expr: Located | None) -> ast.Attribute | None:
    """The `self.mean` in `self.mean.mul_(a).add_(b)`."""
    while type(expr) is ast.Call and type(expr.func) is ast.Attribute:
        if not expr.func.attr.endswith("_"):
            return None
        expr = expr.func.value
    return expr if type(expr) is ast.Attribute and type(expr.value) is ast.Name else None


def _note_manual_update(m: Machine, role: Role, name: str, expr: Located | None) -> None:
    if role.kind == "grad":
        if name in ("zero_", "fill_"):
            m.trace.events.append(Zero(*m.now(expr), role.leaves or None))
        elif name in ("clamp_", "clip_") and role.leaves:
            events = m.trace.events
            if events and type(events[-1]) is GradRead and events[-1].point is m.point:
                events[-1] = Clip(*m.now(expr), role.leaves)
        return
    for event in reversed(m.trace.events[-12:]):
        if type(event) is Backward:
            return
        if type(event) is GradRead and not event.owner and event.touches(role.leaves):
            m.trace.events.append(Step(*m.now(expr), role.leaves))
            return


def require_grad(m: Machine, ref: Ref, wanted: Value, expr: Located | None) -> Ref:
    """`requires_grad_()`, or an assignment to `requires_grad`."""
    if ref.role and ref.role.kind == "weights":
        freeze(m, ref.role.leaves, wanted)
        return ref
    if wanted is FALSE:
        return m.update(ref, m.tensor()) if ref.node else ref
    if ref.node and ref.node.tracked:
        return ref
    leaf = new_leaf(m, expr)
    leaf.known = ref.known
    if ref.node and leaf.node and not ref.node.detached:
        leaf.node, leaf.role = m.node("join", (ref.node, leaf.node), None), None
    return m.update(ref, leaf)


def freeze(m: Machine, leaves: Leaves, wanted: Value) -> None:
    m.last_freeze = m.tick()
    for leaf in leaves:
        m.heap.write(m.frozen, leaf, TRUE if wanted is FALSE else FALSE, leaf.born)


def tensor_attribute(m: Machine, ref: Ref, name: str, expr: ast.expr | None) -> Value | None:
    if name == "data":
        result = cut(m, ref, expr)
        result.known, result.foreign = ref.known or ref.node is not None, not ref.known
        return result
    if name in _GRAD:
        leaves = ref.role.leaves if ref.role else None
        m.trace.watched += [ref.node] if ref.node and not ref.role else []
        m.trace.events.append(GradRead(*m.now(expr), leaves))
        gradient = m.tensor()
        gradient.role = Role("grad", leaves or NO_LEAVES)
        return gradient
    if name == "requires_grad" or name in tables.PROPERTIES:
        m.needs_tensors(ref, name, expr)
        if name in _OF_COMPUTED and ref.node and ref.node.tracked and not ref.role:
            return _OF_COMPUTED[name]
        return Plain(m.symbol(name, ref.symbol))
    if name in tables.VIEW_PROPERTIES:
        return operate(m, "t", [ref], expr)
    return None


def set_tensor_attribute(m: Machine, ref: Ref, name: str, value: Value, at: Located | None) -> bool:
    """Say whether this was an attribute of tensors."""
    if name == "requires_grad":
        require_grad(m, ref, value, at)
    elif name in _GRAD:
        if value is NONE and ref.role:
            m.trace.events.append(Zero(*m.now(at), ref.role.leaves))
        elif value is not NONE:
            m.trace.gradients_set.append(m.tick())
    elif name == "data" and ref.role:
        _note_manual_update(m, Role("data", ref.role.leaves), name, at)
    return name in ("requires_grad", *_GRAD) or (name == "data" and ref.known)


def leaves_of(m: Machine, value: Value) -> Leaves | None:
    """The weights in a value, or None if it may hold others."""
    found: set[object] = set()
    refs = m.refs(value)
    for ref in refs:
        if ref.role:
            found.update(ref.role.leaves)
        elif ref.node and (own := [n.leaves for n in sources(ref.node) if n.kind in _LEAF_KINDS]):
            found.update(*own)
        elif not ref.known and ref.node is not None and ref.node.kind != "given":
            return None
    return frozenset(found) or None  # type: ignore[arg-type]


_LEAF_KINDS = ("leaf", "load")
