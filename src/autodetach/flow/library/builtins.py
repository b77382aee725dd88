"""Python's built-in functions, and the parts of its standard library that move tensors."""

from __future__ import annotations

from collections.abc import Callable

from autodetach.flow.library import spiking
from autodetach.flow.library.containers import concatenated, items_of, some_item
from autodetach.flow.library.modules import deep_copy
from autodetach.flow.library.tensors import operate, to_number
from autodetach.flow.library.unseen import own_dict, reflected
from autodetach.flow.model.deciding import boolean, certain, decide, doubt_graph, identity, truth
from autodetach.flow.model.graph import ALWAYS, DOUBTFUL, NO, YES
from autodetach.flow.model.joins import guarded, join
from autodetach.flow.model.machine import Machine
from autodetach.flow.model.values import (
    NONE,
    Bound,
    Call,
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
    Stream,
    Super,
    Tup,
    Value,
    constant,
    options,
)

Handler = Callable[[Machine, Call], Value]
HANDLERS: dict[str, Handler] = {}
_TENSOR_TYPES = ("Tensor", "Variable", "Parameter")
_KINDS: dict[type, tuple[str, ...]] = {
    Tup: ("tuple", "Sequence", "Iterable"),
    List: ("list", "Sequence", "Iterable", "deque", "set"),
    Dict: ("dict", "Mapping", "Iterable", "OrderedDict", "defaultdict"),
}


def _handles(*names: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update({n if "." in n else f"builtins.{n}": handler for n in names})
        return handler

    return register


def _counter(m: Machine, count: int, start: Value | None, number: int) -> Plain:
    count = m.symbol(count, m.laps[-1].loop.start) if m.laps else count  # a range can be used again
    first, counter = 0 if start is None else constant(start), m.counter(count, number)
    counter.index = first if type(first) is int else None, number
    return counter


@_handles("range", "xrange", "tqdm.trange", "tqdm.auto.trange", "itertools.count")
def _range(m: Machine, call: Call) -> Value:
    start = call.args[0] if len(call.args) > 1 else None
    count = m.tick() if len(call.args) < 3 else 0  # with a stride, laps are not one apart
    return Stream(lambda number: _counter(m, count or m.tick(), start, number))


@_handles("enumerate")
def _enumerate(m: Machine, call: Call) -> Value:
    inner, start, count = m.stream(call.first), call.get(1, "start"), m.tick()

    def item(number: int) -> Value:
        exact = inner.exact and start is None
        index = Const(number) if exact else _counter(m, count, start, number)
        return Tup((index, inner.item(number)))

    return Stream(item, inner.least, inner.exact, inner.sure, call.first)


@_handles("zip", "itertools.zip_longest", "itertools.product")
def _zip(m: Machine, call: Call) -> Value:
    streams = [m.stream(value) for value in call.args]
    known = [stream.least for stream in streams if stream.exact]
    least = min(known) if known else max((stream.least for stream in streams), default=0)
    sure = min((stream.sure for stream in streams), default=99)

    def item(number: int) -> Value:
        return Tup(tuple(stream.item(number) for stream in streams), not call.open)

    return Stream(item, least, bool(known) or not streams, sure, Tup(tuple(call.args)))


@_handles("list", "set", "sorted", "frozenset", "collections.deque")
def _list(m: Machine, call: Call) -> Value:
    items = items_of(m, call.args[0]) if call.args else Tup(())
    bounded = (call.get(1, "maxlen") or NONE) is not NONE
    return List(m.tick(), Tup(items.items, items.exact and "key" not in call.kwargs), bounded)


@_handles("tuple")
def _tuple(m: Machine, call: Call) -> Value:
    return items_of(m, call.first) if call.args else Tup(())


@_handles("reversed")
def _reversed(m: Machine, call: Call) -> Value:
    if type(call.first) is Stream and not call.first.source:
        return Stream(lambda _: m.number())
    items = items_of(m, call.first)
    return Tup(items.items[::-1], items.exact)


@_handles("dict", "collections.OrderedDict")
def _dict(m: Machine, call: Call) -> Value:
    if type(call.first) is Plain and not call.kwargs:
        return m.plain()
    made = Dict(m.tick())
    m.call_method(made, "update", Call(None, call.args, call.kwargs))
    return made


@_handles("collections.defaultdict", "collections.Counter")
def _defaultdict(m: Machine, call: Call) -> Value:
    return Dict(m.tick(), call.get(0) or Library("builtins.int"))


@_handles("collections.namedtuple")
def _namedtuple(m: Machine, call: Call) -> Value:
    names = call.get(1, "field_names") or NONE
    text = constant(names)
    listed = text.replace(",", " ").split() if isinstance(text, str) else None
    fields = tuple(listed or (str(constant(name)) for name in items_of(m, names).items))
    return Native(lambda made: record(m, fields, made))


def record(m: Machine, fields: tuple[str, ...], call: Call) -> Tup:
    """A named tuple."""
    if call.open and len(call.args) != len(fields):
        return Tup((some_item(m, tuple(call.args)),) * len(fields), fields=fields)
    return Tup(tuple(call.get(n, name) or NONE for n, name in enumerate(fields)), fields=fields)


@_handles("types.SimpleNamespace")
def _namespace(m: Machine, call: Call) -> Value:
    made = Instance(m.tick(), None, "", m.point, False)
    made.cells.update(call.kwargs)
    return made


@_handles("iter", "tqdm.tqdm", "tqdm.auto.tqdm", "tqdm.notebook.tqdm", "tqdm.tqdm_notebook")
@_handles("tqdm.autonotebook.tqdm", "rich.progress.track", "itertools.islice")
def _same(m: Machine, call: Call) -> Value:
    return call.get(0, "iterable") or m.plain()


@_handles("typing.cast")
def _cast(m: Machine, call: Call) -> Value:
    return call.get(1, "val") or NONE


@_handles("itertools.cycle")
def _cycle(m: Machine, call: Call) -> Value:
    return Tup(items_of(m, call.first).items, False)


@_handles("next", "random.choice")
def _next(m: Machine, call: Call) -> Value:
    stream = m.stream(call.first)
    if stream.least == 1:
        return stream.item(0) if not stream.source else some_item(m, (stream.item(0),))
    return some_item(m, items_of(m, stream).items)


@_handles("random.sample", "random.choices")
def sample(m: Machine, call: Call) -> Value:
    items = items_of(m, call.first).items
    return m.new_list([some_item(m, items)], exact=False)


@_handles("itertools.chain")
def _chain(m: Machine, call: Call) -> Value:
    items = Tup(())
    for value in call.args:
        items = concatenated(m, items, items_of(m, value), not call.open)
    return items


@_handles("itertools.chain.from_iterable")
def _chain_from(m: Machine, call: Call) -> Value:
    parts = items_of(m, call.first)
    return _chain(m, Call(call.node, list(parts.items), open=not parts.exact))


@_handles("map")
def _map(m: Machine, call: Call) -> Value:
    rows = items_of(m, _zip(m, call.of(*call.args[1:])))
    found = [m.call(call.first, call.of(*items_of(m, row).items)) for row in rows.items]
    return Tup(tuple(found), rows.exact)


@_handles("filter")
def _filter(m: Machine, call: Call) -> Value:
    return Tup(items_of(m, call.get(1) or NONE).items, False)


@_handles("sum")
def _sum(m: Machine, call: Call) -> Value:
    items = [*items_of(m, call.first).items, *call.args[1:]]
    if any(type(item) is List for item in call.args[1:]):
        return _list(m, call.of(_chain(m, Call(call.node, items, open=True))))
    return operate(m, "add", items, call.node, True) if m.refs(Tup(tuple(items))) else m.number()


@_handles("max", "min")
def _extreme(m: Machine, call: Call) -> Value:
    items = call.args if len(call.args) > 1 else items_of(m, call.first).items
    return some_item(m, tuple(items)) if m.nodes(Tup(tuple(items))) else m.number()


@_handles("abs", "pow")
def _abs(m: Machine, call: Call) -> Value:
    return operate(m, "pow", call.args, call.node, True) if m.refs(call.first) else m.number()


@_handles("float", "int", "round")
def _number(m: Machine, call: Call) -> Value:
    if constant(call.first) in ("inf", "Inf"):
        return Const(float("inf"))
    return to_number(m, call.first)


@_handles("len")
def _len(m: Machine, call: Call) -> Value:
    value = call.first
    if type(value) is Tup and value.exact:
        return Const(len(value.items))
    return Plain(
        m.symbol("len", m.contents(value) if type(value) is List else identity(value)), True
    )


@_handles("bool")
def _bool(m: Machine, call: Call) -> Value:
    return boolean(m, truth(m, call.first))


@_handles("callable")
def _callable(m: Machine, call: Call) -> Value:
    def ask(value: Value) -> int:
        unsure = type(value) in (Ref, Plain, Instance)
        return m.tick() if unsure else certain(type(value) not in (Const, Tup, List, Dict))

    return boolean(m, decide(m, call.first, "callable", ask))


@_handles("isinstance")
def _isinstance(m: Machine, call: Call) -> Value:
    return boolean(m, is_instance(m, call.first, call.get(1) or NONE))


def is_instance(m: Machine, value: Value, kinds: Value) -> int:
    wanted = kinds.items if type(kinds) is Tup else tuple(options(kinds))
    key = tuple(kind.name if type(kind) is Library else kind for kind in wanted)

    def ask(option: Value) -> int:
        answers = {_is_a(option, kind) for kind in wanted}
        if YES in answers or answers <= {NO}:
            return certain(YES in answers)
        literal = m.symbol(key, identity(option))
        if type(option) is Ref:
            m.symbol("isinstance", option.symbol)
            if any(str(name).endswith(_TENSOR_TYPES) for name in key):
                doubt_graph(m, option, -literal)
        return literal

    return decide(m, value, key, ask)


def _is_a(value: Value, kind: Value) -> int:
    """YES, NO, or 0 where it is not known."""
    if type(kind) is Class:
        if type(value) is Instance:
            return certain(value.cls and kind in value.cls.mro)
        return 0 if type(value) in (Plain, Tup) or (type(value) is Ref and not value.known) else NO
    if type(kind) is not Library:
        return 0
    name = kind.name.rpartition(".")[2]
    if type(value) is Ref:
        if not value.known or name == "Parameter":
            return 0
        return certain(name.endswith(_TENSOR_TYPES))
    if type(value) is Plain:
        return NO if name.endswith(_TENSOR_TYPES) else 0
    if type(value) is Const:
        plain = kind.name.startswith("builtins.") or value.value is None or "torch" in kind.name
        return certain(name in [t.__name__ for t in type(value.value).__mro__]) if plain else 0
    if type(value) is Instance:
        if value.base in (name, spiking.neuron_base(kind.name)) or (
            value.module and name == "Module"
        ):
            return YES
        if spiking.is_neuron(value.base) and kind.name.startswith(("snntorch", "spikingjelly")):
            return certain(name in ("BaseNode", "MemoryModule", "SpikingNeuron", "LIF"))
        return NO if value.module or name.endswith(_TENSOR_TYPES) or not value.base else 0
    return certain(name in _KINDS[type(value)]) if type(value) in _KINDS else 0


@_handles("type")
def _type(m: Machine, call: Call) -> Value:
    value = call.first
    if type(value) is Instance and value.cls:
        return value.cls
    if type(value) is Tup and value.fields:
        return Native(lambda made: record(m, value.fields, made))
    if type(value) in _KINDS:
        return Library(f"builtins.{_KINDS[type(value)][0]}")
    return Library("builtins.tuple") if m.nodes(value) else m.unknown()


def _has(m: Machine, value: Value, name: str) -> int:
    if type(value) is Instance:
        m.reads.append((value, name, value.cells.get(name)))
        if name in value.cells or (value.cls and value.cls.find(name)):
            return YES
        if spiking.is_neuron(value.base):
            own = ("reset", "detach") if value.base.startswith(spiking.JELLY) else ("reset_mem",)
            return certain(name in own)
        if value.base in ("", "Module", "Sequential") or not name.startswith(("weight", "bias")):
            closed = value.module and (value.cls is None or value.base in ("Module", "Sequential"))
            if (closed or not value.base) and name != "module":
                return NO
    if type(value) is Ref and name in ("detach", "item", "data", "grad_fn"):
        return is_instance(m, value, Library("torch.Tensor"))
    if type(value) in (Const, Tup, List, Dict) and name in ("detach", "item"):
        return NO
    return m.symbol("has", name, identity(value))


@_handles("hasattr")
def _hasattr(m: Machine, call: Call) -> Value:
    name = constant(call.get(1))
    if not isinstance(name, str):
        return m.plain()
    return boolean(m, decide(m, call.first, name, lambda option: _has(m, option, name)))


@_handles("getattr")
def _getattr(m: Machine, call: Call) -> Value:
    owner, default = call.first, call.get(2)
    names = [constant(option) for option in options(call.get(1) or NONE)]
    if all(isinstance(name, str) for name in names):
        if default and len(names) == 1 and _has(m, owner, names[0]) == NO:
            return default
        return join(m, [(ALWAYS, m.attribute(owner, name)) for name in names])
    if type(owner) is Instance:
        unnamed = [value for key, value in owner.cells.items() if key[1:2].isdigit() and "<" in key]
        if unnamed:
            return some_item(m, tuple(unnamed))
        return reflected(m, owner)
    return m.unknown()


@_handles("setattr")
def _setattr(m: Machine, call: Call) -> Value:
    name, owner = constant(call.get(1)), call.first
    if not isinstance(name, str) and type(owner) is Instance:
        for key, value in list(owner.cells.items()):  # any of them may be the one replaced
            if m.graphs(value) and not any(ref.role for ref in m.refs(value)):
                m.store.write(owner, key, guarded(m, value, DOUBTFUL))
    key = name if isinstance(name, str) else f"<{m.tick()}>"
    m.set_attribute(owner, key, call.get(2) or NONE, None)
    return NONE


@_handles("delattr")
def _delattr(m: Machine, call: Call) -> Value:
    name = constant(call.get(1))
    if not isinstance(name, str):
        return _setattr(m, call)
    for owner in options(call.first):
        if type(owner) is Instance:
            m.store.write(owner, name, None)
    return NONE


@_handles("super")
def _super(m: Machine, call: Call) -> Value:
    frame = m.frame
    while frame.outer and not (frame.function and frame.function.owner):
        frame = frame.outer
    owner = call.first if call.args else frame.function and frame.function.owner
    receiver = call.get(1) or next(iter(frame.cells.values()), None)
    return Super(owner, receiver) if type(owner) is Class and receiver else m.unknown()


@_handles("functools.partial")
def _partial(m: Machine, call: Call) -> Value:
    def run(later: Call) -> Value:
        args, kwargs = call.args[1:] + later.args, call.kwargs | later.kwargs
        return m.call(call.first, Call(later.node, args, kwargs, later.open, later.sources))

    return Native(run)


@_handles("copy.deepcopy")
def _deepcopy(m: Machine, call: Call) -> Value:
    return deep_copy(m, call.first, {})


@_handles("copy.copy")
def _copy(m: Machine, call: Call) -> Value:
    value = call.first
    return m.call_method(value, "copy", call.of()) if type(value) in (List, Dict) else value


@_handles("threading.Thread", "multiprocessing.Process", "torch.multiprocessing.Process")
def _process(m: Machine, call: Call) -> Value:
    target = call.kwargs.get("target")
    if type(target) in (Function, Bound) and target:
        arguments = items_of(m, call.kwargs.get("args", Tup(())))
        m.call(target, Call(call.node, list(arguments.items), open=True))
    return m.plain()


@_handles("eval", "vars", "locals", "globals", "__import__")
def _reflect(m: Machine, call: Call) -> Value:
    if type(call.first) is Instance:
        return own_dict(m, call.first)
    if type(call.first) not in (Module, Plain):
        for value in call.args or list(m.frame.cells.values()):
            m.escape(value)
    return m.unknown()
