"""Ways to call each operation and layer of real PyTorch.

A row must hold for each of them, so an operation whose settings matter has several.
"""

import operator
from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional as F


@dataclass(frozen=True)
class Operand:
    """Stands for a new tensor of numbers between 0 and 1, which may be given a graph."""

    shape: tuple


S, V, X, ROW, SEQ, IMAGE, VOLUME = (
    Operand(shape) for shape in [(), (2,), (2, 2), (1, 2), (2, 2, 2), (2,) * 4, (2,) * 5]
)
BY_RANK = {"1d": SEQ, "2d": IMAGE, "3d": VOLUME}
INDEX, LABELS = torch.tensor([[0, 1], [1, 0]]), torch.tensor([0, 1])
MASK, SIGNS = INDEX.bool(), torch.tensor([1, -1])
NORMAL = torch.distributions.Normal


def alike(names, *ways):
    return dict.fromkeys(names.split(), ways)


def ranks(pattern, *ways):
    """The forms for 1, 2 and 3 dimensions. `...` stands for an operand of that rank."""
    return {
        name.format(rank): [tuple(like if a is ... else a for a in way) for way in ways]
        for name in pattern.split()
        for rank, like in BY_RANK.items()
    }


EACH = {"reduction": "none"}
# The arguments, with keywords in a last dictionary, and first the function where two have the name.
# An operation that is not here takes one matrix.
ARGUMENTS = {
    **alike("add sub subtract mul multiply div divide true_divide pow", (X, X), (X, V), (X, 2)),
    **alike("mod remainder fmod", (X, X), (X, 2)),
    **alike("minimum maximum fmin fmax atan2 hypot logaddexp xlogy dist kron copy_", (X, X)),
    **alike("eq ne gt ge lt le equal not_equal greater greater_equal less less_equal", (X, X)),
    **alike("isin allclose isclose searchsorted logical_and logical_or logical_xor", (X, X)),
    **alike("expand_as view_as type_as mm broadcast_tensors", (X, X)),
    **alike("cdist", (X, X), (Operand((26, 2)), X)),
    **alike("reshape_as", (X, X), (X, Operand((4,)))),
    **alike("cosine_similarity pairwise_distance", (X, X), (X, ROW)),
    **alike("matmul", (X, X), (X, V), (V, X), (V, V), (SEQ, SEQ), (SEQ, X)),
    **alike("bmm", (SEQ, SEQ)),
    **alike("mv", (X, V)),
    **alike("dot outer", (V, V)),
    **alike("inner", (V, V), (SEQ, SEQ)),
    **alike("meshgrid", (V, V, {"indexing": "ij"})),
    **alike("addmm addcmul addcdiv", (X, X, X)),
    **alike("baddbmm", (SEQ, SEQ, SEQ)),
    **alike("einsum", ("ij,jk->ik", X, X), ("ij,jk->k", X, X), ("ij,jk->i", X, X)),
    **alike("tensordot", (X, X, 1), (SEQ, SEQ, 2)),
    **alike("lerp", (X, X, X), (X, X, 0.5)),
    **alike("where", (X, MASK, X), (torch.where, MASK, X, X)),
    **alike("clamp clip", (X, 0.2, 0.8), (X, X, X)),
    **alike("clamp_min clamp_max", (X, 0.5), (X, X)),
    **alike("view expand repeat tile broadcast_to new_zeros new_ones new_empty", (X, (2, 2))),
    **alike("reshape", (X, (4,))),
    **alike("transpose movedim moveaxis swapaxes swapdims select", (X, 0, 1)),
    **alike("unsqueeze roll split topk kthvalue multinomial flip cummax cummin stride", (X, 1)),
    **alike("fill_ full_like cumsum cumprod logsumexp logcumsumexp glu", (X, 1)),
    **alike("softmax log_softmax softmin", (X, 1), (X, 0)),
    **alike("chunk tensor_split randint_like", (X, 2)),
    **alike("repeat_interleave", (X, 2), (X, LABELS + 1, 0)),
    **alike("sum mean prod std var amax amin nansum nanmean median nanmedian", (X,), (X, 1)),
    **alike("max min", (X,), (X, 1), (X, X)),
    **alike("norm vector_norm", (X,), (X, 1), (X, torch.inf), (X, 2, 1)),
    **alike("to type", (X, torch.float64), (X, torch.float32)),
    **alike("cat concat concatenate stack vstack hstack", ([X, X],)),
    **alike("unflatten", (X, 0, (1, 2))),
    **alike("permute", (X, (1, 0))),
    **alike("narrow", (X, 0, 0, 1)),
    **alike("unfold", (X, 0, 1, 1), (F.unfold, IMAGE, 1)),
    **alike("diag", (X,), (V,)),
    **alike("bucketize", (X, V)),
    **alike("new_full", (X, (2, 2), 1)),
    **alike("new_tensor", (X, [1.0])),
    **alike("register_hook", (X, print)),
    **alike("gather", (X, 1, INDEX)),
    **alike("take", (X, INDEX)),
    **alike("index_select", (X, 0, LABELS)),
    **alike("index", (X, LABELS), (X, MASK)),
    **alike("index_put", (X, LABELS, X)),
    **alike("index_add index_copy", (X, 0, LABELS, X)),
    **alike("index_fill", (X, 0, LABELS, 1.0), (X, 0, LABELS, S)),
    **alike("scatter scatter_add", (X, 1, INDEX, X)),
    **alike("masked_fill", (X, MASK, 0.0), (X, MASK, S)),
    **alike("masked_select", (X, MASK)),
    **alike("embedding", (INDEX, X)),
    **alike("threshold", (X, 0.5, 0.0)),
    **alike("prelu", (X, V)),
    **alike("dropout alpha_dropout", (X, 0.5, True), (X, 0.5, False)),
    **ranks("dropout{}", (...,), (..., 0.5, False)),
    **alike("linear", (X, X), (SEQ, X), (V, X)),
    **alike("bilinear", (X, X, SEQ), (X, X, SEQ, V)),
    **ranks("conv{} conv_transpose{}", (..., ...)),
    **ranks("max_pool{} avg_pool{} adaptive_avg_pool{} adaptive_max_pool{}", (..., 1), (..., 2)),
    **alike("batch_norm", (X, None, None, {"training": True}), (X, None, None, V, V, True)),
    **alike("layer_norm", (X, (2,)), (X, (2,), V, V)),
    **alike("rms_norm", (X, (2,)), (X, (2,), V)),
    **alike("group_norm", (SEQ, 1), (SEQ, 1, V, V)),
    **alike("instance_norm", (SEQ,)),
    **alike("pad", (SEQ, (1, 1)), (SEQ, (1, 1), "reflect")),
    **alike("interpolate", (IMAGE, 4), (IMAGE, 4, None, "bilinear"), (IMAGE, 4, None, "area")),
    **alike("pixel_shuffle", (Operand((1, 4, 2, 2)), 2)),
    **alike("grid_sample", (IMAGE, IMAGE)),
    **alike("scaled_dot_product_attention", (SEQ, SEQ, SEQ), (IMAGE, IMAGE, IMAGE)),
    **alike("mse_loss l1_loss smooth_l1_loss huber_loss kl_div", (X, X), (X, X, EACH)),
    **alike("binary_cross_entropy binary_cross_entropy_with_logits", (X, X), (X, X, EACH)),
    **alike("poisson_nll_loss", (X, X)),
    **alike("cross_entropy", (X, LABELS), (X, X), (X, LABELS, EACH), (SEQ, INDEX)),
    **alike("nll_loss", (X, LABELS), (X, LABELS, EACH), (SEQ, INDEX)),
    **alike("margin_ranking_loss", (V, V, SIGNS)),
    **alike("cosine_embedding_loss", (X, X, SIGNS)),
    **alike("triplet_margin_loss", (X, X, X)),
}


def _assign(tensor, index, value):
    tensor[index] = value
    return tensor


# What is not found by its name.
FUNCTIONS = {
    "identity": nn.Identity(),
    "getitem": lambda x: x[0, 1:],
    "index": operator.getitem,
    "index_put": _assign,
    "mod": operator.mod,
    "one_hot": lambda x: F.one_hot(x.long()),
    "bincount": lambda x: x.long().flatten().bincount(),
    "sample": lambda x: NORMAL(x, 1).sample(),
    "sample_n": lambda x: NORMAL(x, 1).sample_n(2),
    "rsample": lambda x: NORMAL(x, x).rsample(),
    "log_prob": lambda x: NORMAL(x, 1).log_prob(torch.zeros(2)),
    "entropy": lambda x: NORMAL(0, x).entropy(),
    "share_memory": torch.Tensor.share_memory_,
    "qr": torch.linalg.qr,
}


def function_named(name):
    owners = (torch.Tensor, F, torch, torch.linalg)
    return FUNCTIONS.get(name) or next((getattr(o, name) for o in owners if hasattr(o, name)), None)


def arguments_of(name):
    return ARGUMENTS.get(name) or ARGUMENTS.get(name.removesuffix("_"), [(X,)])


# The arguments of a layer's constructor, where it needs any or they matter.
SETTINGS = {
    **alike("Linear Embedding EmbeddingBag RNNCell GRUCell LSTMCell", (2, 2)),
    **alike("RNN GRU LSTM", (2, 2), (2, 2, {"batch_first": True, "bidirectional": True})),
    **alike("Bilinear", (2, 2, 2)),
    **ranks("Conv{} ConvTranspose{}", (2, 2, 1), (2, 2, 2, {"groups": 2, "bias": False})),
    **ranks("BatchNorm{} InstanceNorm{}", (2,), (2, {"affine": True}), (2, {"affine": False})),
    **ranks("MaxPool{} AvgPool{} AdaptiveAvgPool{} AdaptiveMaxPool{}", (1,), (2,)),
    **ranks("ZeroPad{} ReflectionPad{} ReplicationPad{}", (1,)),
    **ranks("ConstantPad{}", (1, 0.0)),
    **ranks("Dropout{}", (0.5,), (0.0,)),
    **alike("Dropout AlphaDropout", (0.5,), (0.0,)),
    **alike("LayerNorm RMSNorm LocalResponseNorm PixelShuffle Unfold", (2,)),
    **alike("GroupNorm", (1, 2)),
    **alike("Softmax LogSoftmax Softmin", (0,), (1,)),
    **alike("Threshold", (0.5, 0.0)),
    **alike("Unflatten", (1, (1, 2))),
    **alike("Upsample", (4,), (4, None, "bilinear"), (4, None, "area")),
    **alike("MultiheadAttention", (2, 1), (2, 1, {"batch_first": True})),
    **alike("TransformerEncoderLayer TransformerDecoderLayer", (2, 1, 2)),
    **alike("MSELoss L1Loss SmoothL1Loss HuberLoss KLDivLoss BCELoss", (), (EACH,)),
    **alike("BCEWithLogitsLoss CrossEntropyLoss NLLLoss", (), (EACH,)),
}
# What a layer is called with, where that is not one matrix.
INPUTS = {
    **{name: [(like,)] for name in SETTINGS for rank, like in BY_RANK.items() if rank in name},
    **alike("Linear LayerNorm", (X,), (SEQ,)),
    **alike("Bilinear", (X, X), (SEQ, SEQ)),
    **alike("Embedding EmbeddingBag", (INDEX,)),
    **alike("RNN GRU LSTM GroupNorm TransformerEncoderLayer Flatten", (SEQ,)),
    **alike("RNNCell GRUCell", (X,), (X, X)),
    **alike("LSTMCell", (X,), (X, [X, X])),
    **alike("Upsample Unfold LocalResponseNorm", (IMAGE,)),
    **alike("PixelShuffle", (Operand((1, 4, 2, 2)),)),
    **alike("MultiheadAttention", (SEQ, SEQ, SEQ)),
    **alike("TransformerDecoderLayer", (SEQ, SEQ)),
    **alike("MSELoss L1Loss SmoothL1Loss HuberLoss KLDivLoss PoissonNLLLoss", (X, X)),
    **alike("BCELoss BCEWithLogitsLoss", (X, X)),
    **alike("CosineSimilarity PairwiseDistance", (X, X), (X, ROW)),
    **alike("CrossEntropyLoss", (X, LABELS), (X, X), (SEQ, INDEX)),
    **alike("NLLLoss", (X, LABELS), (SEQ, INDEX)),
    **alike("MarginRankingLoss", (V, V, SIGNS)),
    **alike("CosineEmbeddingLoss", (X, X, SIGNS)),
    **alike("TripletMarginLoss", (X, X, X)),
}
