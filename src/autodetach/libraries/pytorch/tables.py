"""What the analysis knows of PyTorch's functions, by name."""

from __future__ import annotations


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Differentiable, but keeping no tensor for backward: a second backward through these runs.
SAVES_NOTHING = _names("""
    add sub neg view reshape flatten unflatten squeeze unsqueeze transpose t permute expand
    expand_as view_as reshape_as contiguous clone cat concat concatenate stack vstack hstack sum
    mean narrow select split chunk unbind repeat tile flip roll movedim swapaxes to cpu cuda float
    double half bfloat16 type type_as ravel unfold diagonal triu tril identity as_tensor
    getitem
""")
# Their result is an index, a mask or a new tensor, and has no graph.
NO_GRADIENT = _names("""
    argmax argmin argsort argwhere long int short bool byte char eq ne gt ge lt le equal allclose
    isclose isnan isinf isfinite nonzero count_nonzero any all multinomial one_hot bincount
    bucketize searchsorted logical_and logical_or logical_not logical_xor sample sample_n
    signbit isneginf isposinf isin not_equal greater greater_equal less less_equal
""")
# They make a new tensor, which is a leaf if `requires_grad=True` is passed.
CREATORS = _names("""
    tensor zeros ones empty full eye arange range linspace logspace rand randn randint randperm
    normal from_numpy zeros_like ones_like empty_like full_like rand_like randn_like randint_like
    new new_zeros new_ones new_empty new_full new_tensor Tensor FloatTensor DoubleTensor
    HalfTensor LongTensor IntTensor ByteTensor BoolTensor sparse_coo_tensor
""")
# Those among them whose result hangs on the tensors that they are given.
PASSING_CREATORS = _names("normal sparse_coo_tensor Tensor FloatTensor new")
# They give values and indices: always, or when a dimension is named.
WITH_INDICES = _names("topk sort kthvalue mode cummax cummin")
WITH_INDICES_ALONG = _names("max min median nanmedian")
SEQUENCES = _names("split chunk unbind tensor_split meshgrid broadcast_tensors svd qr eigh slogdet")
# Their result shares its memory with their input.
VIEWS = _names(
    "view view_as reshape flatten narrow select squeeze unsqueeze transpose permute diagonal"
)
# Their other arguments give only a shape, a type or a device.
FIRST_ONLY = _names("to type type_as view_as expand_as reshape_as view reshape expand repeat")
# Modules and batches have these methods too.
MOVERS = _names("to cpu cuda float double half bfloat16 type contiguous pin_memory share_memory")
REDUCTIONS = _names("sum mean norm std var prod max min median dot trace")
# Of scalars, these make a scalar.
POINTWISE = MOVERS | _names("""
    add sub mul div divide true_divide neg pow abs exp expm1 log log2 log10 log1p sqrt rsqrt square
    sin cos tanh sigmoid relu softplus clamp clip clamp_min clamp_max reciprocal round floor ceil
    sign min max minimum maximum where lerp nan_to_num clone squeeze type_as as_tensor
""")
# A Python number can stand in for a scalar tensor in these.
ARITHMETIC = _names("add sub mul div neg pow")
TO_PYTHON = _names("item tolist numpy")
DESCRIPTIONS = _names("""
    size dim ndimension numel nelement element_size stride data_ptr get_device is_contiguous
    is_floating_point is_complex register_hook retain_grad
""")
PROPERTIES = _names("shape dtype device ndim is_cuda is_sparse is_leaf layout grad_fn")
VIEW_PROPERTIES = _names("T mT H real imag")
OVERWRITERS = _names("zero_ fill_ copy_ normal_ uniform_ bernoulli_ random_")
# With the tables above: methods that mark a value of unknown type as a tensor.
OTHER_METHODS = _names("""
    abs exp log log2 log10 log1p sqrt rsqrt square sin cos tanh sigmoid relu softmax log_softmax
    logsumexp clamp clamp_min clamp_max mm bmm matmul mv gather scatter scatter_add index_select
    masked_fill masked_select cumsum cumprod repeat_interleave reciprocal round floor ceil sign
    log_prob entropy rsample
""")
# These keep their one input for backward, so they fail once it is changed in place.
SAVES_INPUT = _names("pow square abs norm log sin cos")
INTEGER_TYPES = _names("""
    long int int8 int16 int32 int64 uint8 bool LongTensor IntTensor ByteTensor BoolTensor
""")
LOSSES = _names("cross_entropy binary_cross_entropy binary_cross_entropy_with_logits kl_div")


def is_loss(operation: str) -> bool:
    return operation.endswith(("_loss", "Loss")) or operation in LOSSES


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
RESHAPING_LAYERS = _names("Identity Flatten Unflatten")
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
