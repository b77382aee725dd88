"""What the analysis believes of PyTorch's attributes and families of layers, checked against it."""

import importlib
import inspect

import pytest
import torch
from support.table_checks import SQUARE, computed, each, first, has_graph
from torch import nn

from autodetach.libraries.pytorch import layers, tables
from autodetach.libraries.pytorch.operations import OPERATIONS

pytestmark = pytest.mark.filterwarnings("ignore")

PLAIN = torch.ones(SQUARE)


@each(tables.PROPERTIES)
def test_plain_properties_are_no_tensors(name):
    assert not torch.is_tensor(getattr(computed(), name))


@each(tables.VIEW_PROPERTIES)
def test_view_properties_carry_the_graph_and_share_the_version(name):
    base = computed() * 1j
    view = getattr(base, name)
    base.add_(1)
    assert has_graph(view)
    assert view._version == base._version == 1


@each(tables.INTEGER_TYPES)
def test_a_cast_to_an_integer_type_cuts_the_graph(name):
    assert not has_graph(computed().type(getattr(torch, name)))


LAYERS = {
    name: layer
    for name, layer in vars(nn).items()
    if inspect.isclass(layer) and issubclass(layer, nn.Module)
}
LAYER_ARGUMENTS = {
    "Unflatten": (1, (1, -1)),
    "FractionalMaxPool2d": (2, 2),
    "FractionalMaxPool3d": (2, 2),
    "AdaptiveLogSoftmaxWithLoss": (8, 4, [2]),
}


def layers_named(parts):
    return {name for name in LAYERS if any(part in name for part in parts)}


def build(name):
    """The layer, with 2 for each argument that has no default."""
    required = [
        2
        for parameter in inspect.signature(LAYERS[name]).parameters.values()
        if parameter.default is parameter.empty
        and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
    ]
    return LAYERS[name](*LAYER_ARGUMENTS.get(name, required))


@each(tables.WEIGHTLESS + tables.SAVES_WEIGHTS)
def test_each_part_of_a_name_matches_a_layer(name):
    assert layers_named([name])


@each(layers_named(tables.WEIGHTLESS))
def test_a_layer_with_a_weightless_name_has_parameters_only_if_listed(name):
    assert bool(list(build(name).parameters())) == layers.has_weights(name)


# Each layer with the shapes of its inputs.
WEIGHTED = {
    "Conv1d": (lambda: nn.Conv1d(2, 2, 1), [(2, 2, 2)]),
    "Conv2d": (lambda: nn.Conv2d(2, 2, 1), [(2, 2, 2, 2)]),
    "ConvTranspose2d": (lambda: nn.ConvTranspose2d(2, 2, 1), [(2, 2, 2, 2)]),
    "LSTM": (lambda: nn.LSTM(2, 2), [(2, 2, 2)]),
    "GRU": (lambda: nn.GRU(2, 2), [(2, 2, 2)]),
    "RNN": (lambda: nn.RNN(2, 2), [(2, 2, 2)]),
    "BatchNorm1d": (lambda: nn.BatchNorm1d(2), [SQUARE]),
    "LayerNorm": (lambda: nn.LayerNorm(2), [SQUARE]),
    "GroupNorm": (lambda: nn.GroupNorm(1, 2), [SQUARE]),
    "TransformerEncoderLayer": (lambda: nn.TransformerEncoderLayer(2, 1, 2), [(2, 2, 2)]),
    "MultiheadAttention": (lambda: nn.MultiheadAttention(2, 1), [(2, 2, 2)] * 3),
}


def backward_after_a_step(layer, *inputs):
    total = first(layer(*inputs)).sum()
    total.backward(retain_graph=True)
    torch.optim.SGD(layer.parameters(), lr=0.1).step()
    total.backward()


@each(tables.SAVES_WEIGHTS)
def test_each_family_that_saves_weights_has_an_example(name):
    assert any(name in example for example in WEIGHTED)


@each(layers_named(tables.SAVES_WEIGHTS) & WEIGHTED.keys())
def test_a_step_outdates_a_layer_that_saves_its_weights(name):
    assert OPERATIONS[name].saves_weights == "always"
    make, shapes = WEIGHTED[name]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        backward_after_a_step(make(), *map(torch.rand, shapes))


def test_a_linear_layer_saves_its_weights_only_for_an_input_with_a_graph():
    assert OPERATIONS["Linear"].saves_weights == "for its input"
    backward_after_a_step(nn.Linear(2, 2), PLAIN)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        backward_after_a_step(nn.Linear(2, 2), computed())


@pytest.mark.parametrize("name", ["LSTMCell", "GRUCell", "RNNCell"])
def test_a_cell_does_not_save_the_weights_for_its_input(name):
    assert OPERATIONS[name].saves_weights == "for its input"
    cell = build(name)
    backward_after_a_step(cell, PLAIN)
    assert cell.weight_ih.grad is not None


def test_an_embedding_never_saves_its_weights():
    assert OPERATIONS["Embedding"].saves_weights == "never"
    layer = nn.Embedding(2, 2)
    backward_after_a_step(layer, PLAIN.long())
    assert layer.weight.grad is not None


KEEP_PARAMETERS = {
    "compile": lambda layer: torch.compile(layer, backend="eager"),
    "script": torch.jit.script,
    "trace": lambda layer: torch.jit.trace(layer, PLAIN),
    "weight_norm": nn.utils.weight_norm,
    "spectral_norm": nn.utils.spectral_norm,
    "convert_sync_batchnorm": nn.SyncBatchNorm.convert_sync_batchnorm,
    "DataParallel": nn.DataParallel,
}


@each((tables.TRANSPARENT | tables.WRAPPERS) & KEEP_PARAMETERS.keys())
def test_a_wrapped_layer_shares_its_parameters(name):
    layer = nn.Linear(2, 2)
    wrapped = KEEP_PARAMETERS[name](layer)
    assert set(map(id, wrapped.parameters())) == set(map(id, layer.parameters()))


@each(name for name, dotted in tables.USUAL_NAMES.items() if dotted.startswith("torch."))
def test_usual_names_exist_in_torch(name):
    module, _, attribute = tables.USUAL_NAMES[name].rpartition(".")
    assert hasattr(importlib.import_module(module), attribute)
