"""What the analysis believes of PyTorch, checked against it."""

import importlib
import inspect
import operator

import pytest
import torch
from table_checks import SQUARE, computed, each, first, has_graph
from torch import nn
from torch.nn import functional as F

from autodetach.libraries.pytorch import layers, tables

pytestmark = pytest.mark.filterwarnings("ignore")

PLAIN = torch.ones(SQUARE)
NORMAL = torch.distributions.Normal

# What an operation takes after its tensor, where that is not nothing.
ARGUMENTS = {
    **dict.fromkeys(["view", "reshape", "expand", "repeat", "tile"], (SQUARE,)),
    **dict.fromkeys(["new_zeros", "new_ones", "new_empty"], (SQUARE,)),
    **dict.fromkeys(["transpose", "movedim", "swapaxes", "select"], (0, 1)),
    **dict.fromkeys(["unsqueeze", "roll", "split", "topk", "kthvalue", "multinomial"], (1,)),
    **dict.fromkeys(["flip", "cummax", "cummin", "fill_", "full_like", "stride"], (1,)),
    **dict.fromkeys(["add", "sub", "eq", "ne", "gt", "ge", "lt", "le", "equal"], (PLAIN,)),
    **dict.fromkeys(["not_equal", "greater", "greater_equal", "less", "less_equal"], (PLAIN,)),
    **dict.fromkeys(["isin", "allclose", "isclose", "searchsorted", "copy_"], (PLAIN,)),
    **dict.fromkeys(["logical_and", "logical_or", "logical_xor"], (PLAIN,)),
    **dict.fromkeys(["expand_as", "view_as", "reshape_as", "type_as"], (PLAIN,)),
    **dict.fromkeys(["pow", "chunk", "tensor_split", "randint_like"], (2,)),
    **dict.fromkeys(["to", "type"], (torch.float64,)),
    "unflatten": (0, (1, 2)),
    "permute": (1, 0),
    "narrow": (0, 0, 1),
    "unfold": (0, 1, 1),
    "bucketize": (torch.ones(1),),
    "new_full": (SQUARE, 1),
    "new_tensor": ([1.0],),
    "register_hook": (print,),
}
# Operations that are not a method or function of one square tensor.
CALLS = {
    **{
        name: lambda x, name=name: getattr(torch, name)([x, x])
        for name in ("cat", "concat", "concatenate", "stack", "vstack", "hstack")
    },
    "identity": nn.Identity(),
    "getitem": lambda x: x[0, 1:],
    "one_hot": lambda x: F.one_hot(x.long()),
    "bincount": lambda x: x.long().flatten().bincount(),
    "sample": lambda x: NORMAL(x, 1).sample(),
    "sample_n": lambda x: NORMAL(x, 1).sample_n(2),
    "meshgrid": lambda x: torch.meshgrid(x[0], x[1], indexing="ij"),
    "eigh": torch.linalg.eigh,
    "qr": torch.linalg.qr,
    "dot": lambda x: x[0].dot(x[1]),
}


def apply(name, tensor):
    if name == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    if name in CALLS:
        return CALLS[name](tensor)
    function = getattr(torch.Tensor, name, None) or getattr(torch, name)
    return function(tensor, *ARGUMENTS.get(name, ()))


@each(tables.SAVES_NOTHING)
def test_a_second_backward_runs_through_what_saves_nothing(name):
    leaf = torch.rand(SQUARE, requires_grad=True)
    total = first(apply(name, leaf + 1)).sum()
    total.backward()
    once = leaf.grad.clone()
    total.backward()
    assert torch.equal(leaf.grad, 2 * once)


@each(tables.SAVES_INPUT)
def test_what_saves_its_input_fails_once_that_is_changed(name):
    tensor = computed()
    total = apply(name, tensor).sum()
    with torch.no_grad():
        tensor.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        total.backward()


@each(tables.NO_GRADIENT)
def test_indices_masks_and_samples_have_no_graph(name):
    assert not has_graph(apply(name, computed()))


CREATOR_ARGUMENTS = {
    "full": (SQUARE, 1.0),
    "arange": (0.0, 2.0),
    "range": (0.0, 2.0),
    "linspace": (0, 1, 2),
    "logspace": (0, 1, 2),
    "randint": (2, SQUARE),
    "normal": (0.0, 1.0, SQUARE),
    "tensor": (computed(),),
    "from_numpy": (PLAIN.numpy(),),
    "sparse_coo_tensor": ([[0]], [1.0]),
}


@each(tables.CREATORS)
def test_creators_start_without_a_graph(name):
    if name.startswith("new") or name.endswith("_like"):
        made = apply(name, computed())
    else:
        made = getattr(torch, name)(*CREATOR_ARGUMENTS.get(name, (2,)))
    assert made.is_leaf
    assert not made.requires_grad


@each(tables.WITH_INDICES)
def test_values_come_with_indices(name):
    values, indices = apply(name, computed())
    assert has_graph(values)
    assert indices.dtype == torch.int64


@each(tables.WITH_INDICES_ALONG)
def test_indices_come_only_along_a_dimension(name):
    method = getattr(computed(), name)
    values, indices = method(0)
    assert has_graph(values)
    assert indices.dtype == torch.int64
    assert method().shape == ()


@each(tables.SEQUENCES)
def test_sequences_are_tuples_that_carry_the_graph(name):
    result = apply(name, computed())
    assert isinstance(result, tuple)
    assert any(map(has_graph, result))


@each(name for name in tables.FIRST_ONLY if name == "to" or name.endswith("_as"))
def test_a_template_passes_on_no_graph(name):
    assert not getattr(PLAIN, name)(computed()).requires_grad


@each(tables.REDUCTIONS)
def test_reductions_give_a_scalar_with_a_graph(name):
    result = apply(name, computed())
    assert result.shape == ()
    assert has_graph(result)


@each(tables.LOSSES)
def test_losses_give_a_scalar_with_a_graph(name):
    loss = getattr(F, name)(computed().softmax(1), PLAIN / 2)
    assert loss.shape == ()
    assert has_graph(loss)


@each(tables.ARITHMETIC)
def test_a_number_stands_in_for_a_scalar(name):
    function = getattr(operator, "truediv" if name == "div" else name)
    others = () if name == "neg" else (2,)
    assert function(torch.tensor(3.0), *others).item() == function(3.0, *others)


@each(tables.TO_PYTHON | tables.DESCRIPTIONS)
def test_conversions_and_descriptions_are_no_tensors(name):
    tensor = PLAIN[0, 0] if name in tables.TO_PYTHON else computed()
    assert not torch.is_tensor(apply(name, tensor))


@each(tables.PROPERTIES)
def test_plain_properties_are_no_tensors(name):
    assert not torch.is_tensor(getattr(computed(), name))


@each(tables.VIEW_PROPERTIES)
def test_view_properties_carry_the_graph(name):
    assert has_graph(getattr(computed() * 1j, name))


@each(tables.OVERWRITERS)
def test_overwriting_keeps_the_graph_and_drops_the_gradient(name):
    leaf = torch.rand(SQUARE, requires_grad=True)
    apply(name, leaf + 1).sum().backward()
    assert not leaf.grad.any()


@each(tables.INTEGER_TYPES)
def test_a_cast_to_an_integer_type_cuts_the_graph(name):
    assert not has_graph(computed().type(getattr(torch, name)))


@each(tables.MOVERS | tables.OTHER_METHODS)
def test_methods_exist(name):
    assert any(hasattr(owner, name) for owner in (torch.Tensor, nn.Module, NORMAL))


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


@each(tables.RESHAPING_LAYERS)
def test_a_second_backward_runs_through_a_reshaping_layer(name):
    leaf = torch.rand(2, 2, 2, requires_grad=True)
    total = build(name)(leaf).sum()
    total.backward()
    total.backward()
    assert leaf.grad.eq(2).all()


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
    make, shapes = WEIGHTED[name]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        backward_after_a_step(make(), *map(torch.rand, shapes))


def test_a_linear_layer_saves_its_weights_only_for_an_input_with_a_graph():
    assert "Linear" not in layers_named(tables.SAVES_WEIGHTS)
    backward_after_a_step(nn.Linear(2, 2), PLAIN)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        backward_after_a_step(nn.Linear(2, 2), computed())


@pytest.mark.parametrize("name", ["LSTMCell", "GRUCell", "RNNCell"])
def test_a_cell_does_not_save_the_weights_for_its_input(name):
    assert name.endswith(tables.SAVES_NO_WEIGHTS)
    cell = build(name)
    backward_after_a_step(cell, PLAIN)
    assert cell.weight_ih.grad is not None


PASS_A_GRAPH = {
    "normal": lambda x: torch.normal(x, 1.0),
    "sparse_coo_tensor": lambda x: torch.sparse_coo_tensor([[0, 1]], x[0], check_invariants=True),
    "Tensor": torch.Tensor,
    "FloatTensor": torch.FloatTensor,
    "new": PLAIN.new,
}


@each(tables.PASSING_CREATORS)
def test_some_creators_hang_on_the_tensor_that_they_are_given(name):
    assert has_graph(PASS_A_GRAPH[name](computed()))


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


@each(tables.POINTWISE - {"pin_memory", "share_memory", "cuda"})
def test_a_pointwise_operation_makes_a_scalar_of_scalars(name):
    x = torch.tensor(0.5)
    two = "add sub mul div divide true_divide pow minimum maximum type_as clamp clip"
    others = dict.fromkeys([*two.split(), "clamp_min", "clamp_max"], (x,))
    others |= {"where": (x > 0, x), "lerp": (x, x), "to": (x,), "type": (x.dtype,)}
    function = next(getattr(at, name) for at in (torch.Tensor, torch, F) if hasattr(at, name))
    assert function(x, *others.get(name, ())).shape == ()
