"""Reading and writing attributes."""

from __future__ import annotations

import ast

from autodetach.domain.conditions import certain, decide, guard_of
from autodetach.domain.events import Reason
from autodetach.domain.graph import ALWAYS, NO_SUMS, YES
from autodetach.domain.holders import TRACKED, held, read
from autodetach.domain.joins import each, over
from autodetach.domain.values import (
    Bound,
    Call,
    Choice,
    Class,
    Const,
    Dict,
    Function,
    Instance,
    Library,
    List,
    Module,
    Native,
    Plain,
    Ref,
    Super,
    Tup,
    Value,
    constant,
    options,
)
from autodetach.interpret.machine import Machine
from autodetach.interpret.names import module_attribute, module_frame
from autodetach.interpret.registry import behaviour
from autodetach.interpret.unknown import forwards, hand_over, member, own_dict, served
from autodetach.source.program import Located


def get_attribute(m: Machine, owner: Value, name: str, node: ast.expr | None = None) -> Value:
    if type(owner) is Instance:
        value = owner.cells.get(name)
        if value is None:
            return read(m, _of_instance(m, owner, name, node), node)
        m.reads.append((owner, name, value))
        return read(m, value, node) if type(value) in TRACKED else value
    if type(owner) is Library:
        if name == "__name__":
            return Const(owner.name.rpartition(".")[2])
        return Library(f"{owner.name}.{name}")
    if type(owner) is Ref:
        found = m.libraries.tensors.attribute(m, owner, name, node)
        return found or read(m, member(m, owner, name, node), node)
    if type(owner) is Plain:
        if owner.number and not hasattr(float, name):
            m.trace.misuses.append(m.point.site(node))
        stored = m.attributes.cells.get((owner.symbol, name))
        return read(m, stored, node) if stored else Plain(m.symbol(name, owner.symbol))
    if type(owner) is Choice:
        _narrow(m, owner, name)
        return over(m, owner, lambda option: get_attribute(m, option, name, node))
    if type(owner) is Module:
        return read(m, module_attribute(m, owner, name), node)
    if type(owner) is Tup and name in owner.fields:
        return read(m, owner.items[owner.fields.index(name)], node)
    if type(owner) is Class:
        found = owner.find(name)
        if type(found) is Function and found.binding == "class":
            return Bound(found, owner)
        if name == "__name__":
            return Const(owner.node.name)
        return found or (m.plain() if name.startswith("__") else m.unknown())
    if type(owner) is Function or type(owner) is Bound:
        function = owner if isinstance(owner, Function) else owner.function
        if type(function.wrapper) is Native and name in function.wrapper.attributes:
            return function.wrapper.attributes[name]
        return read(m, m.recalled((function.node, name)) or m.plain(), node)
    if type(owner) is Super:
        found = inherited(owner, name)
        return bind(m, found, owner.receiver, node) if found else method_of(m, owner, name)
    return method_of(m, owner, name) if type(owner) in (List, Dict, Tup) else m.plain()


def method_of(m: Machine, receiver: Value, name: str) -> Native:
    return Native(lambda call: m.call_method(receiver, name, call), name, receiver)


def _narrow(m: Machine, owner: Choice, name: str) -> None:
    """Where only some of the objects have a layer of this name, the others would raise."""
    layers = (option.cells.get(name) for option in options(owner) if type(option) is Instance)
    if not m.alternatives and any(type(layer) is Instance and layer.module for layer in layers):
        has = decide(
            m, owner, name, lambda v: certain(type(v) is not Instance or not lacks(v, name))
        )
        m.path |= ALWAYS if abs(has) == YES else guard_of(m, has)


def lacks(owner: Instance, name: str) -> bool:
    if name in owner.cells or (owner.cls and owner.cls.find(name)) or forwards(owner):
        return False
    return behaviour(owner).has(owner, name) is False


def inherited(start: Super, name: str) -> Value | None:
    receiver = start.receiver
    cls = receiver.cls if type(receiver) is Instance else receiver
    order = cls.mro if type(cls) is Class and start.owner in cls.mro else start.owner.mro
    later = order[order.index(start.owner) + 1 :]
    return next((base.cells[name] for base in later if name in base.cells), None)


def bind(m: Machine, found: Value, receiver: Value, node: ast.expr | None) -> Value:
    """A class's member as seen through an instance."""
    if type(found) is not Function or found.binding == "static":
        return found
    if found.binding == "class" and type(receiver) is Instance and receiver.cls:
        return Bound(found, receiver.cls)
    bound = Bound(found, receiver)
    return m.call(bound, Call(node, [])) if found.binding == "property" else bound


def own_attribute(m: Machine, owner: Instance, name: str, node: ast.expr | None) -> Value | None:
    value = owner.cells.get(name)
    if value is None and owner.cls and (found := owner.cls.find(name)):
        if type(found) is not Function:
            m.reads.append((owner, name, None))
        return bind(m, found, owner, node)
    if value is not None:
        m.reads.append((owner, name, value))
    return value


def _of_instance(m: Machine, owner: Instance, name: str, node: ast.expr | None) -> Value:
    value = own_attribute(m, owner, name, node)
    if value is not None:
        return value
    m.reads.append((owner, name, None))
    if name == "__class__" and owner.cls:
        return owner.cls
    if name == "__dict__":
        return own_dict(m, owner)
    found = behaviour(owner).attribute(m, owner, name)
    return found or served(m, owner, m.symbol("attribute", name, owner.born))


def set_attribute(
    m: Machine,
    owner: Value,
    name: str,
    value: Value,
    node: Located | None,
    sums: frozenset[ast.stmt] = NO_SUMS,
) -> Value:
    """Heap the value, and give it as it is held."""
    if type(owner) is Instance or type(owner) is Class:
        setter = owner.cls.find(f"{name}.setter") if type(owner) is Instance and owner.cls else None
        if type(setter) is Function:
            m.call(Bound(setter, owner), Call(None, [value]))
            return value
        if node and type(owner) is Instance and owner.cls and owner.cls.frozen:
            m.trace.misuses.append(m.point.site(node))
        if type(owner) is Instance:
            behaviour(owner).storing(m, owner, name, value)
            if type(value) is List or type(value) is Dict:
                m.trace.known.attached.setdefault(value, set()).add((owner.cls, name))
        value = held(m, value, owner, name, node, sums)
        m.heap.write(owner, name, value)
    elif type(owner) is Choice:
        stored = value
        return each(m, owner, lambda option: set_attribute(m, option, name, stored, node, sums))
    elif type(owner) is Module and (frame := module_frame(m, owner.path)):
        m.heap.write(frame, name, held(m, value, frame, name, node, sums))
    elif type(owner) is Ref and m.libraries.tensors.set_attribute(m, owner, name, value, node):
        return value
    elif type(owner) is Ref or type(owner) is Plain:
        if m.iterations and not any(one.tracked for one in m.nodes(value)):
            m.trace.blind_writes[name] = m.point.site()
        value = held(m, value, m.attributes, (owner.symbol, name), node, sums)
        m.heap.write(m.attributes, (owner.symbol, name), value, 2)
        if type(owner) is Ref:
            hand_over(m, value, Call(None, []), Reason.OBJECT)
    elif type(owner) is Function:
        value = held(m, value, m.attributes, name, node, sums)
        m.heap.write(m.attributes, (owner.node, name), value, 2)
    else:
        hand_over(m, value, Call(None, []), Reason.OBJECT)
    return value


def computed_key(m: Machine, name: Value | None) -> str:
    """The cell for an attribute whose name is computed. It ends in what is known of that."""
    if isinstance(known := constant(name), str):
        return known
    return f"<{m.tick()}>{getattr(name, 'prefix', '')}"


def computed_names(owner: Instance, name: Value) -> list[str]:
    """The cells that a computed name is likely to mean."""
    prefix = getattr(name, "prefix", "")
    unnamed = [key for key in owner.cells if key[:1] == "<" and key[1:2].isdigit()]
    alike = [key for key in owner.cells if prefix and key.rpartition(">")[2].startswith(prefix)]
    exact = [key for key in alike if key.endswith(f">{prefix}")]
    return exact or ([*alike, *(key for key in unnamed if key.endswith(">"))] if alike else unnamed)
