"""The neurons of SpikingJelly and snnTorch, which keep their voltage between calls."""

from __future__ import annotations

from autodetach.domain.holders import held
from autodetach.domain.modules import children, descendants
from autodetach.domain.state import Machine
from autodetach.domain.values import (
    FALSE,
    NONE,
    Call,
    Instance,
    Library,
    Tup,
    Value,
    options,
)
from autodetach.libraries.pytorch import tables
from autodetach.libraries.pytorch.tensors import operate

JELLY, SNNTORCH = "spikingjelly:", "snntorch:"
_STATES = {"Synaptic": 2, "RLeaky": 2, "SLSTM": 2, "SConv2dLSTM": 2, "Alpha": 3, "RSynaptic": 3}
_RECURRENT = ("RLeaky", "RSynaptic")  # their spikes are one of their states


def neuron_base(dotted: str) -> str | None:
    """The `base` of an instance of this class, if it is a neuron."""
    package, name = dotted.partition(".")[0], dotted.rpartition(".")[2]
    if package == "spikingjelly" and name.endswith("Node"):
        return JELLY + name
    if package == "snntorch" and name in tables.SNNTORCH_NEURONS:
        return SNNTORCH + name
    return None


def is_neuron(base: str) -> bool:
    return base.startswith((JELLY, SNNTORCH))


def state_name(neuron: Instance) -> str:
    return "v" if neuron.base.startswith(JELLY) else "mem"


def initialise(m: Machine, neuron: Instance, call: Call) -> None:
    for setting in ("init_hidden", "output"):
        m.heap.write(neuron, setting, call.kwargs.get(setting, FALSE))
    m.neurons.append(neuron)
    _rest(m, neuron)


def _rest(m: Machine, neuron: Instance) -> None:
    m.heap.write(neuron, state_name(neuron), m.tensor())


def fire(m: Machine, neuron: Instance, call: Call) -> Value:
    key = state_name(neuron)
    given = [value for value in call.values[1:] if value is not NONE]
    state = given or [neuron.cells.get(key, NONE)]
    voltage = operate(m, "neuron", [call.first, *state], call.node)
    m.heap.write(neuron, key, held(m, voltage, neuron, key, None))
    spikes = operate(m, "spike", [voltage], call.node)
    hidden = neuron.cells.get("init_hidden", FALSE) is not FALSE
    if key == "v" or (hidden and neuron.cells.get("output") is FALSE):
        return spikes
    return Tup((spikes, *[voltage] * returned_states(neuron.base.removeprefix(SNNTORCH))))


def returned_states(name: str) -> int:
    """How many values an snnTorch neuron gives beside its spikes."""
    return _STATES.get(name, 1) - (name in _RECURRENT)


def neuron_method(m: Machine, neuron: Instance, name: str, call: Call) -> Value | None:
    if neuron.base.startswith(JELLY) and name in ("reset", "detach"):
        _rest(m, neuron)
        return NONE
    if not neuron.base.startswith(SNNTORCH):
        return None
    if name in ("reset_hidden", "detach_hidden"):
        _rest_all(m, {neuron.base})
        return NONE
    if name == "reset_mem" or name.startswith("init_"):
        _rest(m, neuron)
        count = _STATES.get(neuron.base.removeprefix(SNNTORCH), 1)
        return m.tensor() if count == 1 else Tup(tuple(m.tensor() for _ in range(count)))
    return None


def _rest_all(m: Machine, bases: set[str]) -> None:
    for neuron in m.neurons:
        if neuron.base in bases:
            _rest(m, neuron)


def spiking_function(m: Machine, dotted: str, call: Call) -> Value | None:
    owner, _, name = dotted.rpartition(".")
    nets = [net for net in options(call.first) if type(net) is Instance]
    if name in ("reset_net", "detach_net"):
        method = name.removesuffix("_net")
        for layer in [layer for net in nets for layer in descendants(net)]:
            if layer.base.startswith(JELLY) or (layer.cls and layer.cls.find(method)):
                m.call_method(layer, method, call.of())
    elif name == "reset":
        # snnTorch looks at direct children, and then resets every neuron of their classes.
        _rest_all(m, {child.base for net in nets for child in children(net)})
    elif name in ("reset_hidden", "detach_hidden"):
        _rest_all(m, {neuron_base(owner) or ""})
    elif ".layer." in dotted and name[:1].isupper():
        arguments = call if name.endswith("Container") else call.of()
        name = "Sequential" if name.endswith("Container") else name
        return m.call(Library(f"torch.nn.{name}"), arguments)
    else:
        return None
    if not nets and name.startswith("reset"):
        _rest_all(m, {neuron.base for neuron in m.neurons})
    return NONE
