"""Versions of storages and what nodes save, compared with real tensors."""

import pytest
import torch
from support.snippets import Interpreted

from autodetach.domain.events import Backward

START = """\
import torch
w = torch.rand(2, 2, requires_grad=True)
x = w + 1
"""


@pytest.mark.parametrize(
    "lines",
    [
        "y = x + 1; y.mul_(2).add_(1)",
        "y = x; y.relu_()",
        "y = x.clone(); y.zero_()",
        "y = x.view(4); y.add_(1); x.mul_(2)",
        "y = x.t().unsqueeze(0); x.add_(1)",
        "y = x.T; y.add_(1)",
        "y = x.detach(); y.add_(1)",
        "y = x.data; y.add_(1)",
        "y = x[0]; y.add_(1)",
        "y = x[:, 1:]; x.add_(1)",
        "y = x[torch.tensor([0])]; y.add_(1)",
        "y = x[[0, 1]]; y.add_(1)",
        "y = x.repeat(1, 1); y.add_(1)",
        "y = x; y = y + 1",
        "y = x; y += 1",
        "y = x; y *= 2",
        "y = x; x[0] = 0",
        "y = x.view(4)\nwith torch.no_grad(): y.clamp_(0, 1)",
        "y = torch.nn.functional.relu(x, inplace=True)",
        "y = torch.nn.ReLU(inplace=True)(x)",
    ],
)
def test_versions_are_those_of_real_tensors(lines):
    real = {}
    exec(START + lines, real)
    run = Interpreted(START + lines)
    storages = run.trace.known.storages
    versions = {name: storages.of(run[name].symbol).version(run.state.tick()) for name in "xy"}
    assert versions == {name: real[name]._version for name in "xy"}


def is_outdated(run):
    """Whether the backward needs a tensor that was written after it was saved."""
    [backward] = run.events(Backward)
    written = run.trace.known.storages.written
    return any(
        written(symbol, node.time, backward.time)
        for node in backward.reached
        for symbol in node.saved
    )


def really_fails(source):
    try:
        exec(source, {"torch": torch})
    except RuntimeError as error:
        return "modified by an inplace operation" in str(error)
    return False


@pytest.mark.parametrize("written", ["x", "data", "y"])
@pytest.mark.parametrize(
    "forward",
    [
        "x + data",
        "x * data",
        "x @ x",
        "x ** 2",
        "x.exp()",
        "x.view(4).sin()",
        "torch.relu(x)",
        "torch.nn.functional.linear(data, x)",
        "torch.nn.functional.linear(x, w, data)",
        "torch.nn.Linear(2, 2)(data)",
        "torch.nn.Sigmoid()(x)",
        "torch.nn.MSELoss()(x, data)",
    ],
)
def test_a_write_outdates_what_really_was_saved(forward, written):
    source = f"{START}data = torch.rand(2, 2)\ny = {forward}\nloss = y.sum()\n"
    source += f"{written}.add_(1)\nloss.backward()"
    assert is_outdated(Interpreted(source)) == really_fails(source)


def test_a_write_before_the_forward_outdates_nothing():
    source = START + "x.add_(1)\nx.sin().sum().backward()"
    assert not really_fails(source)
    assert not is_outdated(Interpreted(source))
