"""Values and calls whose code is not in the project."""

from __future__ import annotations

import ast
import re

from autodetach.domain.events import GradRead
from autodetach.domain.graph import DOUBTFUL, NO_LEAVES, PIECES, Node, sources
from autodetach.domain.holders import held, mapped
from autodetach.domain.joins import guarded, perhaps_holding
from autodetach.domain.modules import parts, unseen_weights
from autodetach.domain.state import Machine
from autodetach.domain.totals import parts_of, record_growth, this_sum
from autodetach.domain.values import (
    FALSE,
    NONE,
    TRUE,
    Bound,
    Call,
    Frame,
    Function,
    Instance,
    Native,
    Ref,
    Tup,
    Value,
    options,
)
from autodetach.libraries.pytorch import hooks, tables
from autodetach.libraries.pytorch.layers import listed_weights
from autodetach.libraries.pytorch.tensors import METHODS, freeze, tensor_function, to_number
from autodetach.libraries.pytorch.training import is_optimizer, training_method
from autodetach.source.program import Located

_KEPT = "<kept>"
_PASSES = re.compile(r"\.backward\(|\bgrad\(")


def part(m: Machine, whole: Ref, key: object, expr: Located | None) -> Ref:
    """An element or attribute of a value of unknown type. Without a key, it is any element."""
    node = whole.node
    if node:
        m.needs_tensor(node, "part", expr)
        given = key is None and all(source.kind == "given" for source in sources(node, PIECES))
        node = None if given else m.node("part", (node,), expr)
    symbol = m.tick() if key is None else m.symbol("part", (key,), whole.symbol)
    return Ref(node, symbol, False, False, whole.foreign)


def member(m: Machine, owner: Ref, name: str, expr: Located | None) -> Value:
    stored = m.attributes.cells.get((owner.symbol, name))
    if stored is not None:
        m.reads.append((m.attributes, (owner.symbol, name), stored))
        return stored
    m.trace.unseen_names.add(name)
    found = part(m, owner, name, expr)
    m.parents[found.symbol] = owner.symbol
    return found


def unseen_call(m: Machine, callee: int, call: Call, role: str, bound: Value = NONE) -> Ref:
    """The result may hang on the arguments, and on weights of the callee's own.

    `role` is "call" for an unknown callable, "method" for a method of an unknown value, and
    "function" for a function of a library. `bound` is the callee, where it may hold a graph.
    """
    parents: list[Node] = []
    inner = [n for n in m.nodes(bound) if _is_computed(n)]
    for value in call.values:
        inner += _hand_over(m, value, call)
        parents += [n for ref in m.refs(value) if (n := ref.node) and not ref.role]
    trusted = callee in m.trace.known.modules or (role == "call" and not _may_cut(m, call, parents))
    leaves = unseen_weights(m, callee) if role != "function" else NO_LEAVES
    result = m.unknown()
    if any(type(value) is Instance and value.module for value in call.values):
        m.observers.add(result.symbol)
    if not m.grad or not (parents or leaves or inner):
        return result
    if not trusted:
        parents = [m.gate(parent, DOUBTFUL) for parent in parents]
    if inner:
        parents += m.nodes(perhaps_holding(m, inner))
    node = result.node = m.node("unseen", tuple(parents), call.node, True, m.learning(leaves))
    node.op, node.callee, node.foreign, node.tracked = role, callee, True, False
    if None in m.hooks and role == "call":
        result.node = m.nodes(hooks.run_hooks(m, None, call, result))[0]
    return result


def _may_cut(m: Machine, call: Call, parents: list[Node]) -> bool:
    """Whether this looks like `state = repackage(state)`."""
    statement = m.point.statement
    if len(call.values) != 1 or not parents:
        return False
    if type(statement) is ast.Assign and type(call.node) is ast.Call and call.node.args:
        if ast.unparse(statement.targets[0]) == ast.unparse(call.node.args[0]):
            return True
    return any(m.point.iteration_after(n.time) for parent in parents for n in sources(parent))


def _hand_over(m: Machine, value: Value, call: Call) -> list[Node]:
    """Unseen code may backpropagate a graph, call a function, read gradients or reset a layer.

    The result has the graphs that it can reach inside an object or through a function.
    """
    m.escape(value)
    inner: list[Node] = []
    for option in options(value):
        if not m.frame.in_forward and _has_gradients(m, option):
            m.trace.events.append(GradRead(*m.now(call.node), owner=-1))
        note_callback(m, option)
        if type(option) is Instance:
            inner += _graphs_in(m, option)
            _doubt_state(m, option, set())
        elif isinstance(option, Bound | Function):
            holder = option.receiver if isinstance(option, Bound) else _closure(option)
            m.escape(holder)
            inner += _graphs_in(m, holder)
        elif type(option) is Native and option.receiver and m.nodes(option.receiver):
            m.escape(option.receiver)
    return inner


def _closure(function: Function) -> Tup:
    """The values of the variables around a function that it names."""
    names = sorted({node.id for node in ast.walk(function.node) if type(node) is ast.Name})
    found: list[Value] = []
    frame: Frame | None = function.frame
    while frame:
        found += [frame.cells[name] for name in names if name in frame.cells]
        frame = frame.outer
    return Tup(tuple(found))


def _is_computed(node: Node) -> bool:
    return any(source.parents for source in sources(node, PIECES))


def _has_gradients(m: Machine, value: Value) -> bool:
    if type(value) is Native:
        return value.method == "step"
    if type(value) is Instance:
        return value.module or is_optimizer(m, value)
    return is_optimizer(m, value) or any(r.role and r.role.kind == "weights" for r in m.refs(value))


def note_callback(m: Machine, value: Value) -> None:
    function = value.function if type(value) is Bound else value
    if type(function) is Native and function.method == "backward":
        m.trace.callbacks.append((m.point, None))
    elif type(function) is Function and _PASSES.search(function.text):
        m.trace.callbacks.append((m.point, function.node))
    else:
        return
    m.trace.gradients_set.append(m.tick())


def reflected(m: Machine, owner: Instance) -> Ref:
    """What `vars`, or `getattr` of an unknown name, gives: it may be any of the object's graphs."""
    m.escape(owner)
    return perhaps_holding(m, _graphs_in(m, owner))


def own_dict(m: Machine, owner: Instance) -> Ref:
    """`vars(owner)`, through which the program may also replace the object's state."""
    found = reflected(m, owner)
    _doubt_state(m, owner, set())
    return found


def forwards(owner: Instance) -> bool:
    """Whether the object's class computes the attributes that it lacks."""
    return bool(owner.cls and owner.cls.find("__getattr__"))


def give_to_base(m: Machine, owner: Instance, values: list[Value]) -> None:
    """The object's base class is unseen, and may keep these graphs."""
    given = Tup(tuple(values))
    m.escape(given)
    if nodes := _graphs_in(m, given):
        nodes += m.nodes(owner.cells.get(_KEPT, NONE))
        m.heap.write(owner, _KEPT, perhaps_holding(m, nodes))


def served(m: Machine, owner: Instance, symbol: int = 0) -> Ref:
    """An attribute or item that code out of sight finds on the object."""
    kept = owner.cells.get(_KEPT)
    m.reads.append((owner, _KEPT, kept))
    nodes = _graphs_in(m, owner if forwards(owner) else kept or NONE)
    return m.unknown(perhaps_holding(m, nodes).node if nodes else None, symbol)


def _graphs_in(m: Machine, value: Value) -> list[Node]:
    """What has been computed, in the value or in any object that it holds."""
    return [ref.node for ref in m.refs(value, set()) if ref.node and not ref.role]


def _doubt_state(m: Machine, holder: Instance, seen: set[Instance]) -> None:
    seen.add(holder)
    for key, value in list(holder.cells.items()):
        if any(ref.node and not ref.role for ref in m.refs(value)):
            mapped(m, value, lambda node: m.gate(node, DOUBTFUL), 0)
            m.heap.write(holder, key, guarded(m, value, DOUBTFUL))
    for inner in parts(holder):
        if type(inner) is Instance and inner not in seen:
            _doubt_state(m, inner, seen)


def unknown_method(m: Machine, receiver: Ref, name: str, call: Call) -> Value:
    stored = m.attributes.cells.get((receiver.symbol, name))
    if stored is not None:
        return m.call(stored, call)
    m.trace.unseen_names.add(name)
    result = training_method(m, receiver, name, call) or _module_method(m, receiver, name, call)
    if result is not None:
        return result
    if name in hooks.REGISTRARS:
        return hooks.register(m, None, name, call)
    if is_optimizer(m, receiver):  # a wrapper's own way to step, perhaps
        m.trace.events.append(GradRead(*m.now(call.node), owner=-1))
    has_graph = receiver.node is not None
    if name in tables.MOVERS:
        return receiver
    if name in tables.REPORTERS or (name == "log" and call.values):
        for value in call.values:
            to_number(m, value)
        return NONE
    if name in ("append", "extend") and len(call.args) == 1:
        return _append(m, receiver, call)
    if m.point.drops(call.node):
        _keep(m, receiver, call)
    elif kept := m.attributes.cells.get((receiver.symbol, _KEPT)):
        given = Call(call.node, [*call.args, kept], call.kwargs, call.open)
        return unseen_call(m, _bound(m, receiver, name), given, "method")
    if name in ("values", "items", "keys", "copy", "get", "pop"):
        item = part(m, receiver, None, call.node)
        if name in ("values", "items", "keys"):
            pair = {"values": item, "keys": m.plain(), "items": Tup((m.plain(), item))}[name]
            return m.new_list([pair], exact=False)
        return item
    if name == "sample" and has_graph and not call.values:
        return Ref(None, m.tick(), False, foreign=receiver.foreign)
    if name in METHODS or (name.endswith("_") and has_graph) or (has_graph and name in _SHARED):
        found = tensor_function(m, name, call.after(receiver))
        if type(found) is Ref and not has_graph and name in _ON_ARRAYS:
            found.known = False
        return found
    if name == "forward":
        return unseen_call(m, receiver.symbol, call, "call")
    if receiver.symbol in m.observers:
        m.trace.observers.append((m.point, m.tick()))
    if receiver.node and _is_computed(receiver.node):
        call = call.after(receiver)
    return unseen_call(m, _bound(m, receiver, name), call, "method")


_SHARED = frozenset({"add", "split", "sort", "type"})
_ON_ARRAYS = frozenset({"sum", "mean", "std", "max", "min", "reshape", "flatten", "transpose"})


def _keep(m: Machine, receiver: Ref, call: Call) -> None:
    """An object that takes a graph and gives nothing back, as a queue does, may give it later."""
    nodes = [r.node for value in call.values for r in m.refs(value) if r.node and not r.role]
    if receiver.node is None and any(node.tracked for node in nodes):
        cell = receiver.symbol, _KEPT
        nodes += m.nodes(m.attributes.cells.get(cell, NONE))
        m.heap.write(m.attributes, cell, perhaps_holding(m, nodes), 2)


def _bound(m: Machine, receiver: Ref, name: str) -> int:
    symbol = m.symbol("part", (name,), receiver.symbol)
    m.parents[symbol] = receiver.symbol
    return symbol


def _module_method(m: Machine, receiver: Ref, name: str, call: Call) -> Value | None:
    listing = name in ("parameters", "named_parameters")
    if not (listing or (name in ("train", "eval") and len(call.values) < 2 and _flags(call))):
        if name == "requires_grad_" and receiver.symbol in m.trace.known.modules:
            freeze(m, unseen_weights(m, receiver.symbol), call.get(0, "requires_grad") or TRUE)
            return receiver
        if name == "requires_grad_":
            return tensor_function(m, name, call.after(receiver))
        return m.plain() if name in ("state_dict", "load_state_dict") else None
    m.trace.known.modules.add(receiver.symbol)
    if listing:
        return listed_weights(m, unseen_weights(m, receiver.symbol), name != "parameters")
    if name == "eval" or call.first is FALSE:
        m.trace.eval_calls.append(m.point)
    return receiver


def _flags(call: Call) -> bool:
    return call.first in (NONE, TRUE, FALSE)


def _append(m: Machine, receiver: Ref, call: Call) -> Value:
    value, node = call.first, call.node
    source = call.sources.get(value)
    if source and type(node) is ast.Call and type(node.func) is ast.Attribute:
        terms = parts_of(m, source, value)
        value = held(m, value, m.attributes, receiver.symbol, source, this_sum(m))
        record_growth(m, node.func.value, None, receiver.symbol, terms, value, None)
    m.escape(value)
    return NONE
