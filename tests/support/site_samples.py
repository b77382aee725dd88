"""Programs with sites that are left alone: not analysed, not followed, or right as they are."""

# What is differentiated comes from a package that is not read.
UNFOLLOWED = """\
import pkg

pkg.get().backward()
pkg.other(
    1,
).backward()
"""
UNFOLLOWED_REASON = "the graph that it starts from could not be followed"

WEIGHTED = """\
import torch


class Trainer:
    def __init__(self, weighted):
        self.weighted = weighted

    def step(self, model, x, optimizer):
        optimizer.zero_grad()
        out = model(x)
        out.sum().backward(
            retain_graph=True,
        )
        if self.weighted:
            out.mean().backward()
        optimizer.step()
"""
KEPT = "kept: the backward on line 15 uses this graph when `self.weighted` is true"

# The total needs no graph, unless `FULL_BATCH` calls it.
ENGINE = """\
import torch
import torch.nn.functional as F


def epoch(model, data, opt=None):
    total = 0
    for x, y in data:
        loss = F.mse_loss(model(x), y)
        total += loss
        if opt is not None:
            opt.zero_grad()
            loss.backward()
            opt.step()
    return total


model = torch.nn.Linear(4, 1)
opt = torch.optim.SGD(model.parameters(), lr=0.1)
data = [(torch.randn(8, 4), torch.randn(8, 1)) for _ in range(4)]
print(epoch(model, data, opt))
"""
FULL_BATCH = """\
from engine import data, epoch, model, opt

opt.zero_grad()
epoch(model, data).backward()
opt.step()
"""
