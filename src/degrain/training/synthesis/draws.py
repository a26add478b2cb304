"""Random numbers for a stack of examples, made on its device.

A stack has the axes (example, view, channel, row, column). The views of an example share its draws.
"""

import math

import torch
from torch import Tensor


class Draws:
    def __init__(self, count: int, generator: torch.Generator) -> None:
        self.count, self.generator, self.device = count, generator, generator.device

    def uniform(self, low: float = 0.0, high: float = 1.0, *, views: int = 1, channels: int = 1) -> Tensor:
        shape = (self.count, views, channels, 1, 1)
        return low + (high - low) * torch.rand(shape, generator=self.generator, device=self.device)

    def log_uniform(self, low: float, high: float) -> Tensor:
        return self.uniform(math.log(low), math.log(high)).exp()

    def chance(self, share: float) -> Tensor:
        return self.uniform() < share

    def sometimes(self, share: float, value: Tensor, otherwise: Tensor | float) -> Tensor:
        return torch.where(self.chance(share), value, otherwise)

    def normal(self, shape: tuple[int, ...]) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device)
