"""The names of PyTorch's attributes, types, families of layers and parts."""

from __future__ import annotations


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Attributes of a tensor that are no tensors, and those that are views of it.
PROPERTIES = _names("shape dtype device ndim is_cuda is_sparse is_leaf layout grad_fn")
VIEW_PROPERTIES = _names("T mT H real imag")
INTEGER_TYPES = _names("""
    long int int8 int16 int32 int64 uint8 bool LongTensor IntTensor ByteTensor BoolTensor
""")
# Layers of torch.nn without weights, by a part of their name.
WEIGHTLESS = (
    *("Loss", "Pool", "Pad", "Dropout", "Flatten", "Unflatten", "Identity", "Upsampl", "Shuffle"),
    *("ELU", "Tanh", "Sigmoid", "Soft", "Hard", "SiLU", "Mish", "GLU", "ReLU", "Threshold"),
    *("Fold", "Unfold", "Similarity", "Distance", "LocalResponseNorm", "InstanceNorm"),
)
# These have weights all the same.
WEIGHTED = _names("""
    PReLU AdaptiveLogSoftmaxWithLoss LinearCrossEntropyLoss LazyInstanceNorm1d LazyInstanceNorm2d
    LazyInstanceNorm3d
""")
# Layers that keep their weights for backward even where their input has no graph.
SAVES_WEIGHTS = ("Conv", "LSTM", "GRU", "RNN", "Norm", "Transformer", "Attention")
SAVES_NO_WEIGHTS = ("Cell", "RMSNorm")  # the exceptions among those
WRAPPERS = _names("DataParallel DistributedDataParallel FullyShardedDataParallel")
TRANSPARENT = _names("""
    compile script trace weight_norm spectral_norm convert_sync_batchnorm fully_shard
""")
# The parts of torch whose functions take tensors and give one.
OPERATION_MODULES = _names("nn functional linalg fft special sparse nested signal _VF")
# Parts of torch that do not touch graphs.
INERT_TORCH = _names("""
    cuda backends distributed device dtype Size manual_seed profiler tensorboard init onnx
    multiprocessing finfo iinfo Generator lr_scheduler version mps xpu random
""")
# The parts of torch.distributed that do.
DISTRIBUTED_TRAINING = _names("nn optim tensor pipelining rpc _functional_collectives")


# What names mean in a pasted loop that imports nothing.
USUAL_NAMES = {
    "torch": "torch",
    "nn": "torch.nn",
    "F": "torch.nn.functional",
    "optim": "torch.optim",
    "autograd": "torch.autograd",
    "Variable": "torch.autograd.Variable",
    "DataLoader": "torch.utils.data.DataLoader",
    "TensorDataset": "torch.utils.data.TensorDataset",
    "clip_grad_norm_": "torch.nn.utils.clip_grad_norm_",
    "clip_grad_norm": "torch.nn.utils.clip_grad_norm",
    "clip_grad_value_": "torch.nn.utils.clip_grad_value_",
}
