"""A residual network. In a card: `network: residual.py:Residual`."""

import torch
from torch import nn


class Residual(nn.Module):
    """`gain` multiplies the inputs, and so sets how fine the first layer's features are."""

    def __init__(self, inputs, width, depth, dropout, gain=4.0):
        super().__init__()
        self.gain = gain
        self.first = nn.Linear(inputs, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Dropout(dropout)) for _ in range(depth - 1)
        )

    def forward(self, points):
        features = torch.tanh(self.first(self.gain * points))
        for block in self.blocks:
            features = features + block(features)
        return features
