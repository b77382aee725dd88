"""What a call of a library's function or class does."""

from __future__ import annotations

from autodetach.domain.conditions import boolean, settled, truth
from autodetach.domain.graph import DOUBTFUL, NO
from autodetach.domain.joins import guarded
from autodetach.domain.state import Machine
from autodetach.domain.values import (
    FALSE,
    NONE,
    TRUE,
    Bound,
    Call,
    Function,
    GradMode,
    Instance,
    Library,
    Native,
    Ref,
    Tup,
    Value,
)
from autodetach.interpret.containers import items_of
from autodetach.interpret.unknown import note_callback, unseen_call
from autodetach.libraries import lightning, spiking
from autodetach.libraries.python import builtins, caches, objects, reflection
from autodetach.libraries.python.reflection import is_instance
from autodetach.libraries.pytorch import data, hooks, layers, tables, training
from autodetach.libraries.pytorch.tensors import (
    METHODS,
    new_leaf,
    operate,
    tensor_function,
    to_number,
)

INERT = "Inert"  # the base of objects whose methods never touch a graph
HANDLERS = builtins.handles | reflection.handles | objects.handles | caches.handles
_CHECKPOINT_OPTIONS = ("use_reentrant", "preserve_rng_state", "context_fn", "debug")
_CLIPS = ("clip_grad_norm_", "clip_grad_norm", "clip_grad_value_")


def call_library(m: Machine, dotted: str, call: Call) -> Value:
    handler = HANDLERS.get(dotted)
    if handler:
        return handler(m, call)
    path = dotted.split(".")
    package, name = path[0], path[-1]
    if package == "torch":
        return _torch(m, path, call)
    if dotted in ("builtins.open", "gzip.open", "io.open"):
        return data.opened(m, call)
    if package in ("pickle", "_pickle", "dill", "joblib") and name in ("load", "dump"):
        return data.load(m, call, pickled=True) if name == "load" else data.save(m, call)
    if package == "tqdm" and name.startswith("tqdm"):
        return call.get(0, "iterable") or m.plain()
    if package == "builtins" or package in tables.GRAPH_FREE or name in tables.REPORTERS:
        if _minds_tensors(m, package, call):
            m.needs_tensors(call.first, name, call.node)
        for value in call.values:
            note_callback(m, value)
            to_number(m, value)
        return m.plain()
    if base := spiking.neuron_base(dotted):
        return layers.new_layer(m, base, call)
    if package in ("snntorch", "spikingjelly") and (
        done := spiking.spiking_function(m, dotted, call)
    ):
        return done
    return _other(m, dotted, call)


def _minds_tensors(m: Machine, package: str, call: Call) -> bool:
    """A median is one of the items, an array takes their dtype, and a callback may get them."""
    callback = any(type(value) is Function for value in call.values)
    return callback or package == "statistics" or (package == "numpy" and not m.grad)


def _other(m: Machine, dotted: str, call: Call) -> Value:
    package, name, first = dotted.partition(".")[0], dotted.rpartition(".")[2], call.first
    if package == "einops" and name.islower():
        return operate(m, "reshape", [first], call.node)
    if name == "scale_loss":  # apex
        return first
    if name == "initialize" and ".amp." in dotted:
        return Tup(tuple(call.args[:2]))
    if name in tables.WRAPPERS:
        return layers.wrap(m, first)
    if name == "Trainer" and "lightning" in package:
        return lightning.new_trainer(m, call)
    if name == "run" and package in ("absl", "typer") and type(first) is Function:
        return m.call(first, Call(call.node, [], open=True))
    if training.is_optimizer(m, first) and ("sched" in dotted.lower() or name.endswith("LR")):
        return Instance(m.tick(), None, INERT, m.point, False)
    weights = m.refs(first)
    if name[:1].isupper() and weights and all(ref.role for ref in weights):
        return training.new_optimizer(m, call)
    return unseen_call(m, m.symbol(dotted), call, "function")


def _torch(m: Machine, path: list[str], call: Call) -> Value:
    name, first = path[-1], call.first
    if name in _CLIPS:
        return training.clip(m, call)
    if name == "load" and len(path) > 2:
        return m.unknown()
    if len(path) == 2 and name in METHODS and not name.startswith(("is_", "get_")):
        return tensor_function(m, name, call)
    special = _special(m, name, call) if "init" not in path else first
    if special is not None:
        return special
    if name in tables.CREATORS and "distributions" not in path:
        return tensor_function(m, name, call)
    if "lr_scheduler" in path or name == "SummaryWriter":
        return Instance(m.tick(), None, INERT, m.point, False)
    if name in tables.WRAPPERS:
        return layers.wrap(m, first)
    if name in tables.TRANSPARENT and (name != "trace" or "jit" in path):
        return first if call.args else Native(lambda later: later.first)
    if name == "GradScaler":
        return training.new_scaler(m, call)
    if "hub" in path or "jit" in path or "swa_utils" in path:
        return m.unknown()
    if path[1:2] == ["distributed"] and not tables.DISTRIBUTED_TRAINING.isdisjoint(path[2:-1]):
        return _other(m, ".".join(path), call)
    if not tables.INERT_TORCH.isdisjoint(path) or name.startswith(("set_", "get_", "is_")):
        m.needs_tensors(Tup(tuple(call.args)), name, call.node)
        return m.plain()
    if "optim" in path and name in ("step", "zero_grad") and type(first) is Instance:
        return training.optimizer_method(m, first, name, call.of(*call.args[1:]))
    if "optim" in path:
        return training.new_optimizer(m, call)
    if "data" in path:
        return data.data_function(m, name, call)
    if "distributions" in path:
        distribution = operate(m, "distribution", call.values, call.node)
        distribution.known = name.islower()
        return distribution
    if name[:1].isupper():
        return layers.new_layer(m, name, call) if "nn" in path else m.unknown()
    takes_code = type(first) in (Function, Bound, Native) or (
        type(first) is Instance and "utils" not in path
    )
    operates = len(path) == 2 or path[1] in tables.OPERATION_MODULES or path[-2].endswith("Tensor")
    if takes_code or not operates or "parallel" in path:
        return unseen_call(m, m.symbol(name), call, "function")
    return tensor_function(m, name, call)


def _special(m: Machine, name: str, call: Call) -> Value | None:
    first = call.first
    match name:
        case "backward":
            return training.backward(m, call)
        case "grad" if len(call.values) > 1:
            return training.autograd_grad(m, call)
        case "no_grad" | "inference_mode" | "enable_grad":
            mode = GradMode(name == "enable_grad" or first is FALSE)
            return m.call(mode, call) if type(first) in (Function, Bound, Native) else mode
        case "set_grad_enabled":
            mode = GradMode(settled(m, truth(m, first)) != NO, m.grad)
            m.grad = mode.enabled
            return mode
        case "is_grad_enabled":
            return TRUE if m.grad else FALSE
        case "is_tensor":
            return boolean(m, is_instance(m, first, Library("torch.Tensor")))
        case "Parameter":
            wanted = call.get(1, "requires_grad") is not FALSE
            return new_leaf(m, call.node) if wanted else m.tensor()
        case "Variable":
            wanted = call.kwargs.get("requires_grad", FALSE) is not FALSE
            return new_leaf(m, call.node) if wanted else m.tensor()
        case "load":
            return data.load(m, call, pickled=False)
        case "save":
            return data.save(m, call)
        case "checkpoint":
            passed = {k: v for k, v in call.kwargs.items() if k not in _CHECKPOINT_OPTIONS}
            return m.call(first, Call(call.node, call.args[1:], passed, call.open))
        case "functional_call":
            result = m.call(first, call.of(*items_of(m, _as_tuple(call.get(2, "args"))).items))
            if type(result) is not Ref:
                return unseen_call(m, m.symbol(name), call, "function")
            return operate(m, name, [guarded(m, result, DOUBTFUL), *call.args[1:]], call.node)
        case "spawn" if type(first) is Function:
            arguments = items_of(m, call.get(1, "args") or Tup(())).items
            return m.call(first, Call(call.node, [m.number(), *arguments], open=True))
        case "register_parametrization" if type(first) is Instance:
            return hooks.parametrize(m, first, call.get(2, "parametrization") or NONE)
        case "cached" if not call.values:
            return hooks.cached_parametrizations(m)
        case "autocast" | "detect_anomaly" | "record_function":
            return Native(lambda later: later.first)
    return None


def _as_tuple(value: Value | None) -> Value:
    return value if type(value) is Tup else Tup((value or NONE,))
