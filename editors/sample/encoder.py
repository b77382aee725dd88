import torch
from torch import nn


class Encoder(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.mix = nn.Linear(2 * width, width)
        self.memory = torch.zeros(8, width)

    def forward(self, x):
        self.memory = torch.tanh(self.mix(torch.cat([x, self.memory], dim=-1)))
        return self.memory
