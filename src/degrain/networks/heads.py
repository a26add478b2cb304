"""Where a picture enters the trunk of `fast`: float features in units of its noise, at half its scale."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from degrain.networks.int8 import EntryGrid
from degrain.networks.meter import pad_edges, without_mean

CODE_WIDTH = 64
CLIPPING_REACH = 3
"""Clipping shifts the mean of values within so many levels of the limit."""


class Guide(NamedTuple):
    """What the heads know of the noise."""

    code: Tensor
    """Its kind, from which each head sets its gains and biases."""
    levels: list[Tensor]
    """For each scale from the finest: a map of that size, or one value for each picture."""
    limits: Tensor | None = None


class Head(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.steering = nn.Linear(CODE_WIDTH, 2 * features)
        nn.init.zeros_(self.steering.weight)
        self.grid = EntryGrid()

    def filtered(self, image: Tensor, kernels: Tensor, gain: Tensor, bias: Tensor | None = None) -> Tensor:
        if torch.onnx.is_in_onnx_export():
            # One code serves the batch, so it goes into the kernels: fewer passes over the features.
            offsets = None if bias is None else bias.view(-1)
            return F.conv2d(pad_edges(image), kernels * gain.view(-1, 1, 1, 1), offsets, 2)
        features = F.conv2d(pad_edges(image), kernels, None, 2)
        return features * gain if bias is None else torch.addcmul(bias, features, gain)


class LocalHead(Head):
    """Sees differences over the local level, and no brightness. A coarse one also sees clipping."""

    def __init__(self, channels: int, features: int, index: int) -> None:
        super().__init__(features)
        self.index = index
        self.contrast = nn.Parameter(torch.randn(features, channels, 4, 4) / (8 * channels**0.5))
        self.clipping = nn.Parameter(torch.zeros(features, 2 * channels, 1, 1)) if index else None

    def forward(self, image: Tensor, guide: Guide) -> Tensor:
        log_gain, bias = self.steering(guide.code)[..., None, None].chunk(2, 1)
        inverse = 1 / guide.levels[self.index]
        if self.clipping is not None:
            assert guide.limits is not None
            means, (low, high) = F.avg_pool2d(image, 2), guide.limits[..., None, None].chunk(2, 1)
            room = torch.cat([means - low, high - means], 1) * inverse
            bias = bias + F.conv2d((1 - room / CLIPPING_REACH).clamp(0, 1), self.clipping)
        features = self.filtered(image, without_mean(self.contrast), log_gain.exp())
        return self.grid(features * inverse + bias)


class EvenHead(Head):
    """Sees differences over one level for the whole picture, and its brightness in 0..1."""

    def __init__(self, channels: int, features: int, index: int) -> None:
        contrast = torch.randn(features - channels, channels, 4, 4) / (4 * channels**0.5)
        super().__init__(features)
        self.index = index
        self.contrast = nn.Parameter(contrast)
        self.brightness = nn.Parameter(torch.eye(channels)[..., None, None].repeat(1, 1, 4, 4) / 4)

    def forward(self, image: Tensor, guide: Guide) -> Tensor:
        log_gain, bias = self.steering(guide.code)[..., None, None].chunk(2, 1)
        units = [
            (0.5 / guide.levels[self.index]).expand(-1, len(self.contrast), -1, -1),
            torch.ones_like(bias[:, len(self.contrast) :]),
        ]
        kernels = torch.cat([without_mean(self.contrast), self.brightness])
        return self.grid(self.filtered(image, kernels, log_gain.exp() * torch.cat(units, 1), bias))
