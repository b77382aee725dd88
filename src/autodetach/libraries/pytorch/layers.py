"""What the layers of torch.nn compute, and the methods that every module has."""

from __future__ import annotations

import ast
from functools import cache

from autodetach.domain.events import Zero
from autodetach.domain.graph import DOUBTFUL, NO_LEAVES, Leaves
from autodetach.domain.joins import guarded
from autodetach.domain.modules import (
    BUFFERS,
    MEMBERS,
    children,
    descendants,
    weight,
    weights_of,
)
from autodetach.domain.tensors import operate, used_as_tensor
from autodetach.domain.values import (
    FALSE,
    NONE,
    TRUE,
    Call,
    Const,
    Dict,
    Instance,
    Library,
    List,
    Ref,
    Stream,
    Tup,
    Value,
    constant,
)
from autodetach.index.files import file_index
from autodetach.index.uses import Effect
from autodetach.interpret import callbacks
from autodetach.interpret.attributes import computed_key
from autodetach.interpret.machine import Machine
from autodetach.interpret.unknown import report
from autodetach.libraries.pytorch import hooks, tables
from autodetach.libraries.pytorch.operations import OPERATIONS
from autodetach.libraries.pytorch.tensors import freeze, reduces, reduction_of, wrote_input
from autodetach.source.program import Site

_LISTS = ("Sequential", "ModuleList", "ParameterList")
_DICTS = ("ModuleDict", "ParameterDict")
_NAMED = "<named>"  # its members are not all named by their position
COMPILED = "<compiled>"
_MOST_LISTED = 40


class _InPlace(dict[Instance, Site]):
    """Where the layers with `inplace=True` were made."""


def initialise(m: Machine, layer: Instance, call: Call) -> None:
    """The constructor of the layer's class in torch.nn."""
    name = layer.base.name
    if name in _LISTS or name in _DICTS:
        members: Value
        if name in _DICTS:
            members = Dict(m.tick())
            m.call_method(members, "update", call)
        elif name == "Sequential" and type(call.first) is not Dict:
            members = m.new_list(call.args, not call.open)
        else:
            members = m.new_list(())
            given = call.first
            if type(given) is Dict:
                m.heap.write(layer, _NAMED, TRUE)
                given = m.call_method(given, "values", call.of())
            if given is not NONE:
                m.call_method(members, "extend", call.of(given))
        m.heap.write(layer, MEMBERS, members)
    elif name in tables.WRAPPERS:
        m.heap.write(layer, "module", call.get(0, "module") or m.unknown())
    elif has_weights(name) or call.kwargs.get("affine", FALSE) is not FALSE:
        layer.leaves = m.leaf(call.node)
        m.progress.activity += 1
    position = OPERATIONS[name].inplace
    if position is not None and call.get(position, "inplace") is TRUE:
        m.heap.write(layer, "inplace", TRUE)
        m.private(_InPlace)[layer] = m.point.site(call.node)
    if name.endswith("Loss"):
        m.heap.write(layer, "reduction", reduction_of(m, call))


@cache
def has_weights(name: str) -> bool:
    """Whether the class of torch.nn has weights of its own, with its default settings."""
    bare = name == "Module"
    return name in tables.WEIGHTED or not (bare or any(p in name for p in tables.WEIGHTLESS))


def forward(m: Machine, layer: Instance, call: Call) -> Value:
    name = layer.base.name
    if name == "Sequential":
        members = layer.cells.get(MEMBERS)
        listed = m.contents(members) if type(members) is List else Tup(())
        value = call.first
        for member in listed.items or children(layer):
            in_order = listed.exact and bool(listed.items) and type(member) is Instance
            value = m.call(member, call.of(value if in_order else _apart(m, value)))
            value = value if in_order else _apart(m, value)
        return value
    if name in tables.WRAPPERS:
        return m.call(layer.cells.get("module") or m.unknown(), call)
    if name == "Identity" and type(call.first) is not Ref:
        return call.first
    used_as_tensor(m, call.first)
    if OPERATIONS[name].reshapes:
        return operate(m, "reshape", [call.first], call.node)
    operands = call.values + _computed_weights(m, layer) if layer.cells else call.values
    result = operate(m, name, operands, call.node, leaves=m.learning(layer.leaves or NO_LEAVES))
    if layer.cells.get("inplace") is TRUE:
        wrote_input(m, name, call, result, m.private(_InPlace).get(layer))
    result.scalar = name.endswith("Loss") and reduces(m.attribute(layer, "reduction"))

    def another() -> Value:
        return m.tensor(result.node)

    if name == "LSTM":
        return Tup((result, Tup((another(), another()))))
    if name in ("GRU", "RNN", "LSTMCell", "MultiheadAttention"):
        return Tup((result, another()))
    return result


def _apart(m: Machine, value: Value) -> Value:
    """The tensor with a storage of its own, since other layers may come in between."""
    if type(value) is not Ref or not value.known or value.role:
        return value
    copy = m.current(value)
    copy = copy.on(copy.node)
    copy.symbol, copy.version = m.tick(), None
    return copy


def _computed_weights(m: Machine, layer: Instance) -> list[Value]:
    """The tensors that the program has put in place of the layer's parameters."""
    found = []
    for key, value in layer.cells.items():
        if is_weight_name(key) and any(not ref.role for ref in m.refs(value)):
            m.reads.append((layer, key, value))
            found.append(guarded(m, value, DOUBTFUL) if key.startswith("<") else value)
    return found


def is_weight_name(key: str) -> bool:
    """Whether a layer of torch.nn may compute with this attribute. An unknown name is a number."""
    return key.startswith(("weight", "bias")) or (key[:1] == "<" and key[1:2].isdigit())


def layer_attribute(m: Machine, layer: Instance, name: str) -> Value | None:
    if name == "training":
        return m.attribute(m.unknown(symbol=layer.born), "<training>")
    if name == "module" and "<wrapped>" in layer.cells:
        return layer
    if layer.leaves and name.startswith(("weight", "bias")):
        return weight(m, layer.leaves)
    if name == "_modules":
        return _by_name(m, layer)
    members = layer.cells.get(MEMBERS)
    return members.cells.get(name) if type(members) is Dict else None


def module_method(m: Machine, module: Instance, name: str, call: Call) -> Value | None:
    if OPERATIONS[name].converts or name == "to_empty":
        return module
    if name == "apply":
        every = _concerns_every_layer(m, call.first)
        for layer in [layer for layer in descendants(module) if every or _has_state(m, layer)]:
            m.call(call.first, call.of(layer))
        return module
    if name in hooks.REGISTRARS:
        return hooks.register(m, module, name, call)
    if name in ("parameters", "named_parameters"):
        return listed_weights(m, weights_of(m, module), name != "parameters")
    if name.removeprefix("named_") in ("modules", "children", "buffers"):
        return _listing(m, module, name)
    members = module.cells.get(MEMBERS)
    match name:
        case "train" | "eval":
            mode = FALSE if name == "eval" else call.get(0, "mode") or TRUE
            if mode is FALSE:
                m.trace.eval_calls.append(m.point)
            for layer in descendants(module):
                if layer.cls:
                    m.heap.write(layer, "training", mode)
                    callbacks.note(m, layer.cls.find("train") or NONE)
            return module
        case "zero_grad":
            m.trace.events.append(Zero(*m.now(call.node), weights_of(m, module) or None))
        case "requires_grad_":
            freeze(m, weights_of(m, module), call.get(0, "requires_grad") or TRUE)
            return module
        case "add_module" | "register_buffer" | "register_parameter" | "register_module":
            _register(m, module, name, call)
        case "state_dict" if call.kwargs.get("keep_vars", FALSE) is not FALSE:
            listed = listed_weights(m, weights_of(m, module), named=True)
            return m.call(Library("builtins.dict"), call.of(listed))
        case "state_dict" | "load_state_dict" | "flatten_parameters" | "reset_parameters":
            return m.plain()
        case _ if members is not None:
            return m.call_method(members, name, call)
        case "compile":
            m.heap.write(module, COMPILED, TRUE)
        case _ if name.startswith("register_"):
            report(m, call)
        case _:
            return None
    return NONE


def _concerns_every_layer(m: Machine, function: Value) -> bool:
    """Whether it does more than set the first values of weights."""
    code = callbacks.code_of(function)
    if code is None:
        return False
    index = file_index(code.frame.file)
    inside = range(code.node.lineno, (code.node.end_lineno or 0) + 1)
    switches = (*index.mentions("requires_grad"), *index.mentions("requires_grad_"))
    if any(mention.node.lineno in inside for mention in switches):
        return True
    return callbacks.may(m, Effect.TRAINS, code) or any(
        not ref.role for ref in m.refs(callbacks.reach_of(function)) if ref.node
    )


def listed_weights(m: Machine, leaves: Leaves, named: bool) -> Value:
    """What `parameters()` gives. With names, a loop may treat each of them differently."""
    all_of_them = weight(m, leaves)
    return m.new_list([Tup((m.plain(), all_of_them)) if named else all_of_them], exact=False)


def _listing(m: Machine, module: Instance, name: str) -> Value:
    found: list[tuple[Value, Value]]
    if name.endswith("buffers"):
        found = [
            (key, layer.cells.get(constant(key), NONE))
            for layer in descendants(module)
            if type(names := layer.cells.get(BUFFERS)) is Tup
            for key in names.items
        ]
    else:
        layers = list(descendants(module)) if name.endswith("modules") else children(module)
        if len(layers) > _MOST_LISTED:
            stateless = {layer.base: layer for layer in layers if not _has_state(m, layer)}
            layers = [*stateless.values(), *(layer for layer in layers if _has_state(m, layer))]
        known = _names(m, module) if name == "named_children" else {}
        found = [(known.get(layer) or m.plain(), layer) for layer in layers]
    items = [Tup(pair) if name.startswith("named_") else pair[1] for pair in found]
    return Stream(items.__getitem__, len(items), True, source=Tup(tuple(items)))


def _names(m: Machine, module: Instance) -> dict[Value, Value]:
    """The names of those children whose name is known."""
    members = module.cells.get(MEMBERS)
    cells = members.cells if type(members) is Dict else module.cells
    names: dict[Value, Value] = {v: Const(k) for k, v in cells.items() if str(k)[:1] != "<"}
    if type(members) is List and m.contents(members).exact and _NAMED not in module.cells:
        names = {v: Const(str(n)) for n, v in enumerate(m.contents(members).items)} | names
    return names


def _by_name(m: Machine, module: Instance) -> Dict | None:
    """`_modules`, for a loop over it. Other statements may write to it."""
    names, layers = _names(m, module), children(module)
    if not layers or not names.keys() >= set(layers) or type(m.point.statement) is not ast.For:
        return None
    found = Dict(m.tick())
    found.cells = {constant(names[layer]): layer for layer in layers}
    return found


def _has_state(m: Machine, layer: Instance) -> bool:
    return layer.base.reset is not None or any(
        ref.node and not ref.role for value in layer.cells.values() for ref in m.refs(value)
    )


def _register(m: Machine, module: Instance, method: str, call: Call) -> None:
    value = call.values[1] if len(call.values) > 1 else NONE
    members = module.cells.get(MEMBERS)
    if type(members) is List and method == "add_module":
        m.heap.write(module, _NAMED, TRUE)
        m.call_method(members, "append", Call(None, [value]))
    key = computed_key(m, call.get(0, "name"))
    m.set_attribute(module, key, value, None)
    if method == "register_buffer":
        known = module.cells.get(BUFFERS)
        names = known.items if type(known) is Tup else ()
        m.heap.write(module, BUFFERS, Tup((*names, Const(key))))
