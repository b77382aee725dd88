"""What the checks of the tables against the real libraries share."""

import pytest
import torch

SQUARE = (2, 2)


def computed(*shape):
    """A tensor in the middle of a graph that has saved nothing so far."""
    return torch.rand(shape or SQUARE, requires_grad=True) + 1


def first(result):
    return result[0] if isinstance(result, tuple) else result


def has_graph(value):
    return getattr(value, "grad_fn", None) is not None


def each(names):
    return pytest.mark.parametrize("name", sorted(names))
