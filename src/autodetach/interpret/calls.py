"""Calls: who is called, how arguments are bound, and what bounds the cost."""

from __future__ import annotations

import ast
from dataclasses import replace

from autodetach.domain.graph import DOUBTFUL, Point, upstream
from autodetach.domain.heap import NEVER
from autodetach.domain.holders import passed
from autodetach.domain.joins import arrive, each, guarded, shortened
from autodetach.domain.state import Exit, Machine
from autodetach.domain.values import (
    NONE,
    REST,
    Bound,
    Call,
    Choice,
    Class,
    Const,
    Dict,
    Frame,
    Function,
    GradMode,
    Instance,
    Library,
    List,
    Native,
    Plain,
    Ref,
    Stream,
    Super,
    Tup,
    Value,
)
from autodetach.interpret import classes, containers, contexts
from autodetach.interpret.attributes import bind, inherited, own_attribute
from autodetach.interpret.memo import memory
from autodetach.interpret.memo.keys import arguments
from autodetach.interpret.unknown import give_to_base, unknown_method, unseen_call
from autodetach.libraries import lightning
from autodetach.libraries.python.builtins import sample
from autodetach.libraries.pytorch import hooks, layers, training
from autodetach.libraries.pytorch.functions import INERT, call_library
from autodetach.libraries.pytorch.tables import MOVERS, REPORTERS, WRAPPERS
from autodetach.libraries.pytorch.tensors import operate, tensor_function, to_number
from autodetach.source.program import Site

DEEPEST = 48
LONGEST_RECURSIVE = 40  # lines; a shorter function is followed into its first call of itself
# A function that only computes, and has cost this much in one run, is taken as unseen.
MOST_CALLS, MOST_STEPS = 6, 1500
_TENSOR_ONLY = frozenset({"detach", "item", "backward", "cpu", "numpy", "mean", "clone"})


def call_value(m: Machine, callee: Value, call: Call) -> Value:
    m.spend()
    if type(callee) is Library:
        return call_library(m, callee.name, call)
    if type(callee) is Instance:
        result = _call_instance(m, callee, call)
        return hooks.run_hooks(m, callee, call, result) if callee in m.hooks else result
    if type(callee) is Bound:
        return call_function(m, callee.function, call.after(callee.receiver))
    if type(callee) is Function:
        return call_function(m, callee, call)
    if type(callee) is Class:
        return classes.instantiate(m, callee, call)
    if type(callee) is Choice:
        return _call_either(m, callee, call)
    if type(callee) is Native:
        return callee.run(call)
    if type(callee) is GradMode and type(function := call.first) is Function:
        return replace(function, grad=callee.enabled)
    if type(callee) is GradMode and type(call.first) in (Bound, Native):
        wrapped, mode = call.first, callee.enabled
        return Native(lambda later: _call_wrapper(m, wrapped, mode, later))
    if type(callee) is Ref or type(callee) is Plain:
        if callee.symbol in m.members:
            m.trace.known.modules.add(callee.symbol)
        return unseen_call(m, callee.symbol, call, "call", callee)
    return unseen_call(m, m.tick(), call, "function")


def _call_instance(m: Machine, callee: Instance, call: Call) -> Value:
    # A wrapper's own forward only deals the batch out to devices.
    for name in () if callee.base in WRAPPERS else ("__call__", "forward"):
        if found := own_attribute(m, callee, name, call.node):
            m.trace.method_calls[callee, "__call__"].append(m.point)
            return m.call(found, call)
    if callee.module and callee.base != classes.UNSEEN_BASE:
        return layers.forward(m, callee, call)
    return unseen_call(m, callee.born, call, "call")


def _call_either(m: Machine, callee: Choice, call: Call) -> Value:
    """An unknown model in the place of the project's own is likely one of those, loaded."""
    own = any(type(v) is Instance and v.module and v.cls for _, v in callee.options)

    def run(option: Value) -> Value:
        result = m.call(option, call)
        return guarded(m, result, DOUBTFUL) if own and type(option) is Ref else result

    return each(m, callee, run)


def call_method(m: Machine, receiver: Value, name: str, call: Call) -> Value:
    if type(receiver) is Ref:
        if not receiver.known:
            return unknown_method(m, receiver, name, call)
        if name == "backward":
            return training.backward(m, call.after(receiver))
        return tensor_function(m, name, call.after(receiver))
    if type(receiver) is Instance:
        return _instance_method(m, receiver, name, call)
    if type(receiver) is Choice:
        found = [option for _, option in m.possible(receiver) if option is not NONE]
        if name in ("step", "zero_grad") and found and all(map(training.is_made_optimizer, found)):
            # Whichever of them the program uses, the step is taken.
            return [call_method(m, optimizer, name, call) for optimizer in found][-1]
        return each(m, receiver, lambda option: call_method(m, option, name, call))
    if type(receiver) is Super:
        return _super_method(m, receiver, name, call)
    if type(receiver) is Class and receiver.find(name) is None:
        if name == "apply":  # of an autograd.Function
            result = operate(m, name, call.values, call.node)
            result.known = False
            cuts = "mark_non_differentiable" in Site(receiver.frame.file, receiver.node).text
            return guarded(m, result, DOUBTFUL) if cuts else result
        return unseen_call(m, receiver.born, call, "function")
    if type(receiver) in (Const, Plain, Tup, List, Dict, Stream):
        return _data_method(m, receiver, name, call)
    return m.call(m.attribute(receiver, name), call)


def _data_method(m: Machine, receiver: Value, name: str, call: Call) -> Value:
    if name in _TENSOR_ONLY and (type(receiver) is not Plain or receiver.number):
        m.trace.misuses.append(m.point.site(call.node))
    if type(receiver) is List:
        return containers.list_method(m, receiver, name, call)
    if type(receiver) is Dict:
        return containers.dict_method(m, receiver, name, call)
    if type(receiver) is Tup and name == "_replace":
        pairs = zip(receiver.fields, receiver.items, strict=False)
        return Tup(tuple(call.kwargs.get(key, item) for key, item in pairs), fields=receiver.fields)
    if type(receiver) is Tup and name == "send":  # to a generator, which has run already
        return unseen_call(m, m.tick(), call, "function")
    if type(receiver) is Plain:
        if stored := m.attributes.cells.get((receiver.symbol, name)):
            return m.call(stored, call)
        if name == "backward":
            m.trace.lost_backwards.append((m.point, m.tick()))
        if name in ("sample", "choices") and type(call.first) is List:
            return sample(m, call)
        if name not in REPORTERS and any(m.graphs(value) for value in call.values):
            return unseen_call(m, m.symbol(name, receiver.symbol), call, "function")
    if type(receiver) is Const and name in ("lower", "upper") and isinstance(receiver.value, str):
        return Const(getattr(receiver.value, name)())
    for value in call.values:
        to_number(m, value)
    return m.plain()


def _instance_method(m: Machine, receiver: Instance, name: str, call: Call) -> Value:
    found = own_attribute(m, receiver, name, call.node)
    if receiver.base == training.OPTIMIZER and name in ("step", "zero_grad"):
        if type(found) is Bound and _may_differentiate(m, found.function, call):
            m.call(found, call)
            call = call.of()
    elif found is not None:
        if type(found) is Bound and not call.values:
            m.trace.method_calls[receiver, name].append(m.point)
        return m.call(found, call)
    return _library_method(m, receiver, name, call)


def _may_differentiate(m: Machine, method: Function, call: Call) -> bool:
    """Whether an optimizer's own step may do more than update its weights."""
    if any(m.graphs(value) for value in call.values):
        return True
    text = method.text
    return "backward(" in text or "autograd.grad(" in text


def _library_method(m: Machine, receiver: Instance, name: str, call: Call) -> Value:
    result: Value | None = None
    if receiver.base == training.OPTIMIZER:
        return training.optimizer_method(m, receiver, name, call)
    if receiver.base == INERT:
        for value in call.values:
            to_number(m, value)
        return m.plain()
    if lightning.is_lightning(receiver):
        result = lightning.lightning_method(m, receiver, name, call)
    if result is None and receiver.module:
        if name in ("forward", "__call__") and receiver.base == classes.UNSEEN_BASE:
            return unseen_call(m, receiver.born, call, "call")
        result = layers.module_method(m, receiver, name, call)
    if result is not None:
        return result
    if name in MOVERS:
        return receiver
    if receiver.base == classes.UNSEEN_BASE and name not in REPORTERS:
        m.escape(receiver)
        if not receiver.module:
            give_to_base(m, receiver, call.values)
    return m.call(m.attribute(receiver, name), call)


def _super_method(m: Machine, start: Super, name: str, call: Call) -> Value:
    receiver = start.receiver
    if found := inherited(start, name):
        return m.call(bind(m, found, receiver, call.node), call)
    if type(receiver) is not Instance:
        return m.unknown()
    if name == "__init__":
        classes.initialise_base(m, receiver, call)
        return NONE
    if receiver.module and name in ("forward", "__call__", "train", "eval"):
        return _library_method(m, receiver, name, call)
    if receiver.base == training.OPTIMIZER or name in ("reset", "zero_grad", *MOVERS):
        return layers.module_method(m, receiver, name, call) or NONE
    return unseen_call(m, m.symbol(name, receiver.born), call, "function")


def call_function(m: Machine, function: Function, call: Call) -> Value:
    if function.wrapper:
        return _call_wrapper(m, function.wrapper, function.grad, call)
    node = function.node
    levels = 2 if (node.end_lineno or 0) - node.lineno < LONGEST_RECURSIVE else 1
    if m.running.count(node) >= levels or len(m.running) > DEEPEST:
        return _cut_off(m, call, recursive=node in m.running)
    m.trace.callers[node].add(m.running[-1] if m.running else None)
    if node in m.brief:
        budget, result = m.budget, _followed(m, function, call)
        if budget - m.budget >= memory.FEWEST_STEPS:
            m.brief.discard(node)
        m.trace.closed[node] = False
        return result
    given = arguments(m, function, call)
    if recalled := memory.recall(m, given, call):
        return recalled
    count, cost = m.costs.get(node, (0, 0))
    if count >= MOST_CALLS and cost > MOST_STEPS:
        return _cut_off(m, call, recursive=False)
    marks = memory.Marks(m)
    result = _followed(m, function, call)
    steps = marks.budget - m.budget
    if m.trace.closed.get(node, True):
        m.trace.closed[node] = memory.is_closed(m, marks, function, call, result)
    if steps < memory.FEWEST_STEPS:
        m.brief.add(node)
    # A small helper that calls `eval()` tells what its caller is for.
    small = steps < memory.FEWEST_STEPS * (1 + (len(m.trace.eval_calls) > marks.evals))
    if small or function.context or getattr(node, "name", "") == "__init__":
        return result
    writes = memory.quiet_writes(m, marks)
    if writes is None or m.grad != marks.grad:
        m.costs[node] = -NEVER, 0
    else:
        count, cost = m.costs.get(node, (0, 0))
        m.costs[node] = count + 1, cost + steps
        memory.remember(m, function, call, given, marks, result, writes)
    return result


def _call_wrapper(m: Machine, wrapper: Value, mode: bool | None, call: Call) -> Value:
    if mode is None:
        return m.call(wrapper, call)
    grad, m.grad = m.grad, mode
    result = m.call(wrapper, call)
    m.grad = grad
    return result


def _followed(m: Machine, function: Function, call: Call) -> Value:
    node = function.node
    frame = m.new_frame(function.frame.file, function.frame, m.point)
    frame.function = function
    frame.in_forward |= getattr(node, "name", "") == "forward"
    _bind(m, frame, function, call)
    m.trace.called.add(node)
    m.trace.files.add(frame.file)
    store = m.heap
    outer = m.frame, m.point, m.path, m.returns, m.operands
    grad = m.grad
    m.frame, m.returns, m.operands = frame, Exit(len(store.journal), frame), None
    m.grad = grad if function.grad is None else function.grad
    m.running.append(node)
    result: Value | None
    after: list[ast.stmt] = []
    if isinstance(node, ast.Lambda):
        written_in = frame.file.statement_at(node.lineno, node.col_offset)
        m.point = Point(frame, written_in or m.point.statement, m.iterations)
        result = m.evaluate(node.body)
    elif function.context and contexts.is_left_later(frame, call):
        before, after = contexts.halves(node.body)
        result = _run_body(m, before)
    else:
        result = _run_body(m, node.body)
    m.running.pop()
    m.frame, m.point, m.path, m.returns, m.operands = outer
    if function.grad is not None or function.context:
        m.grad = grad
    if frame.yields and function.context:
        result = contexts.entered(m, frame, after)
    elif frame.yields is not None:
        m.escape(result or NONE)  # what it returns leaves in an exception
        result = _generated(m, frame)
    elif result is None:  # it always raises, as an abstract method does
        result = unseen_call(m, m.symbol(node), call, "function")
    for graph in m.nodes(result):
        if graph.sums:
            m.trace.returned.append((graph, frame))
    return result


def _run_body(m: Machine, body: list[ast.stmt]) -> Value | None:
    last = body[-1]
    if type(last) is not ast.Return:
        falls = m.execute(body)
        return arrive(m, m.returns, falls, NONE if falls else None)
    value = None
    if m.execute(body[:-1]):
        m.trace.executed.add(last)
        m.point = Point(m.frame, last, m.iterations)
        value = m.evaluate(last.value) if last.value else NONE
    return arrive(m, m.returns, value is not None, value)


def _cut_off(m: Machine, call: Call, recursive: bool) -> Value:
    """Recursion mostly walks nested state, whose innermost values the outer calls have handled."""
    if recursive and not any(node.tracked for value in call.values for node in m.graphs(value)):
        return m.plain()
    return unseen_call(m, m.tick(), call, "function")


def _generated(m: Machine, frame: Frame) -> Value:
    """A generator runs to its end at once, so what it computes may be younger than it seems."""
    found = frame.yields or []
    items = []
    for value, _ in found:
        own = any(n.leaves and n.time > frame.born for n in upstream(*m.nodes(value)))
        items.append(guarded(m, value, DOUBTFUL) if own else value)
    return shortened(m, items or [m.unknown()], 12)


def _bind(m: Machine, frame: Frame, function: Function, call: Call) -> None:
    spec, cells, written = function.node.args, frame.cells, call.sources
    positional = spec.posonlyargs + spec.args if spec.posonlyargs else spec.args
    kwargs = call.kwargs.copy()
    first_default = len(positional) - len(spec.defaults)
    for number, parameter in enumerate(positional):
        value = call.args[number] if number < len(call.args) else kwargs.pop(parameter.arg, None)
        if value is None:
            default = spec.defaults[number - first_default] if number >= first_default else None
            value = _missing(m, function, call, default)
        cells[parameter.arg] = passed(m, value, written.get(value)) if type(value) is Ref else value
    for number, parameter in enumerate(spec.kwonlyargs):
        default = spec.kw_defaults[number]
        value = kwargs.pop(parameter.arg, None) or _missing(m, function, call, default)
        cells[parameter.arg] = passed(m, value, written.get(value))
    if spec.vararg:
        rest = [passed(m, value, written.get(value)) for value in call.args[len(positional) :]]
        spread = call.spread
        cells[spec.vararg.arg] = Tup(tuple(rest or [spread] if spread else rest), not spread)
    if spec.kwarg:
        cells[spec.kwarg.arg] = made = Dict(frame.born)
        made.cells = {key: passed(m, value, written.get(value)) for key, value in kwargs.items()}
        if call.open and not call.spread:
            made.cells.setdefault(REST, m.unknown())


def _missing(m: Machine, function: Function, call: Call, default: ast.expr | None) -> Value:
    if call.open or default is None:
        spread = call.spread
        return guarded(m, spread, DOUBTFUL) if spread and m.nodes(spread) else m.unknown()
    if type(default) in (ast.Dict, ast.List) and (shared := m.recalled(default)):
        return shared
    outer, m.frame = m.frame, function.frame
    value = m.evaluate(default) if type(default) is not ast.Call else m.unknown()
    m.frame = outer
    return value
