"""What the programs are built from."""

import torch
from torch import nn


def batches(count=5):
    return torch.randn(count, 4, 3)


def trained(module):
    return module, torch.optim.SGD(module.parameters(), lr=0.05)


def update(optimizer, loss, retain=False):
    optimizer.zero_grad()
    loss.mean().backward(retain_graph=retain)
    optimizer.step()


class Leaky(nn.Module):
    def __init__(self):
        super().__init__()
        self.mem = 0.0

    def forward(self, current):
        self.mem = self.mem * 0.5 + current.tanh()
        return self.mem


class Agent:
    def __init__(self):
        self.encoder = Leaky()
        self.net, self.sgd = trained(nn.Linear(3, 3))

    def learn(self, x):
        self.encoder(self.net(x)).sum().backward()
        self.sgd.step()
        self.encoder(self.net(x)).mean().backward()
