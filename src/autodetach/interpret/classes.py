"""Defining functions and classes, and making objects."""

from __future__ import annotations

import ast
from dataclasses import replace

from autodetach.domain.holders import note_shape
from autodetach.domain.state import Machine
from autodetach.domain.values import (
    NONE,
    Bound,
    Call,
    Class,
    Function,
    GradMode,
    Instance,
    Library,
    Native,
    Value,
    options,
)
from autodetach.interpret.names import home
from autodetach.interpret.unknown import give_to_base, unseen_call
from autodetach.libraries import spiking
from autodetach.libraries.python import caches
from autodetach.libraries.python.builtins import record
from autodetach.libraries.pytorch import layers, tables, training
from autodetach.source.program import Definition

UNSEEN_BASE = "Unseen"
_BINDINGS = {"staticmethod": "static", "classmethod": "class", "property": "property"}
_NO_BEHAVIOUR = ("builtins.", "abc.", "typing.", "enum.", "torch.utils.data.", "torch.autograd.")


def define_function(m: Machine, node: Definition) -> None:
    frame, name = m.frame, node.name
    owner = m.classes.get(frame)
    scope = frame.outer if owner and frame.outer else frame
    scope.captured = True
    function = Function(node, scope, owner)
    for default in node.args.defaults + node.args.kw_defaults:
        if (type(default) is ast.Dict and not default.keys) or (
            type(default) is ast.List and not default.elts
        ):
            m.attributes.cells[default] = m.evaluate(default)  # all calls share it
    for decorator in reversed(node.decorator_list):
        word = ast.unparse(decorator).rpartition(".")[2]
        if word in caches.PROPERTIES:
            function.wrapper = caches.as_attribute(m, replace(function), name)
            function.binding, function.grad = "property", None
        elif word in _BINDINGS:
            function.binding = _BINDINGS[word]  # type: ignore[assignment]
        elif word in ("setter", "deleter"):
            name = f"{name}.{word}"
        elif word == "contextmanager":
            function.context = True
        else:
            _decorate(m, function, decorator)
    m.heap.write(home(m, name), name, function)


def _decorate(m: Machine, function: Function, decorator: ast.expr) -> None:
    """Of other packages' decorators, only those that cache, dispatch or set the grad mode count."""
    called = decorator.func if type(decorator) is ast.Call else decorator
    value = m.evaluate(called) if type(called) in (ast.Name, ast.Attribute) else NONE
    if type(value) is Function or type(value) is Bound:
        inner = replace(function)
        decorate = value if called is decorator else m.evaluate(decorator)
        wrapper = m.call(decorate, Call(None, [inner]))
        if wrapper is not inner and all(type(option) is Function for option in options(wrapper)):
            function.wrapper, function.grad = wrapper, None
    elif type(value) is Library and value.name in caches.handles:
        function.wrapper, function.grad = caches.by_arguments(m, replace(function)), None
    elif type(value) is Library and "dispatch" in value.name:  # another body may run
        function.wrapper = Native(lambda call: unseen_call(m, m.tick(), call, "function"))
    elif type(value) is Library and value.name.endswith(("_grad", "_mode", "_enabled")):
        grad = m.grad
        mode = m.evaluate(decorator) if called is not decorator else m.call(value, Call(None, []))
        m.grad = grad
        if type(mode) is GradMode:
            function.grad = mode.enabled


def define_class(m: Machine, node: ast.ClassDef) -> None:
    cls = Class(m.tick(), node, m.frame)
    for expr in node.bases:
        base = options(m.evaluate(expr.value if type(expr) is ast.Subscript else expr))[0]
        if type(base) is Class:
            cls.mro = [c for c in cls.mro if c not in base.mro] + base.mro
            cls.base, cls.fields = cls.base or base.base, cls.fields or base.fields
        elif cls.base in ("", UNSEEN_BASE):
            cls.base = _base_name(base) or cls.base
    if cls.base == "NamedTuple" or any("dataclass" in ast.unparse(d) for d in node.decorator_list):
        annotated = [s.target for s in node.body if type(s) is ast.AnnAssign]
        own = [target.id for target in annotated if type(target) is ast.Name]
        cls.fields = tuple(dict.fromkeys([*(cls.fields or ()), *own]))
    cls.frozen = any(base.frozen for base in cls.mro) or any(
        "frozen=True" in ast.unparse(decorator) for decorator in node.decorator_list
    )
    outer, point = m.frame, m.point
    m.frame = m.new_frame(outer.file, outer, outer.caller)
    m.frame.cells = cls.cells
    m.classes[m.frame] = cls
    m.execute(node.body)
    m.frame, m.point = outer, point
    m.heap.write(home(m, node.name), node.name, cls)


def _base_name(base: Value) -> str:
    if type(base) is not Library:
        return UNSEEN_BASE
    name = base.name.rpartition(".")[2]
    if name == "NamedTuple" or name in tables.LIGHTNING_MODULES:
        return name
    if base.name.startswith("torch.optim") and "lr_scheduler" not in base.name:
        return training.OPTIMIZER
    if base.name.startswith("torch.nn."):
        return name
    if name in ("ScriptModule", "MemoryModule"):
        return "Module"
    plain = base.name.startswith(_NO_BEHAVIOUR) and name not in ("dict", "list")
    return spiking.neuron_base(base.name) or ("" if plain else UNSEEN_BASE)


def instantiate(m: Machine, cls: Class, call: Call) -> Value:
    if cls.base == "NamedTuple" and cls.fields:
        return record(m, cls.fields, call)
    module = cls.base not in ("", UNSEEN_BASE, training.OPTIMIZER)
    module |= cls.base == UNSEEN_BASE and cls.find("forward") is not None
    made = Instance(m.tick(), cls, cls.base, m.point, module)
    m.activity += module
    m.trace.made.update(base.node for base in cls.mro)
    if cls.base == training.OPTIMIZER:
        return training.new_optimizer(m, call, made)
    constructor = cls.find("__init__")
    if type(constructor) is Function:
        m.call(Bound(constructor, made), call)
    elif cls.fields is not None:
        for number, name in enumerate(cls.fields):
            given = call.get(number, name) or (m.unknown() if call.open else None)
            if given is not None:
                note_shape(m, (cls.node, name), given)
                m.set_attribute(made, name, given, None)
        if cls.find("__post_init__"):
            m.call_method(made, "__post_init__", call.of())
    else:
        initialise_base(m, made, call)
    return made


def initialise_base(m: Machine, made: Instance, call: Call) -> None:
    """The constructor of the library class that the object's class derives from."""
    if made.base == UNSEEN_BASE:
        give_to_base(m, made, call.values)
    elif made.module:
        layers.initialise(m, made, call)
