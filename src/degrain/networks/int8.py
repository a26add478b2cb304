"""Layers that train on the 8-bit grid that they later run on, so that int8 needs no calibration.

Activations have fixed ranges. Weights use 7 bits: the sum of two uint8 x int8 products then fits the 16-bit
accumulator of x86 CPUs without VNNI, where 8-bit weights would saturate.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

WEIGHT_STEPS = 63
CROWDED, PULL = 6.0, 0.015
"""Activations beyond CROWDED are pulled back by this share of their gradient's size, for each unit."""


class _Round(torch.autograd.Function):
    """Clamps and rounds. The gradient passes straight through, except at the ends.

    Without a pull inwards, half of the coarse activations drift to the ends and stop learning.
    """

    @staticmethod
    def forward(ctx: Any, values: Tensor, step: float, low: float, high: float) -> Tensor:
        rounded = torch.round(values.clamp(low, high) * (1 / step)) * step
        ctx.save_for_backward(rounded)
        ctx.ends = low, high
        return rounded

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        (rounded,) = ctx.saved_tensors
        inside = torch.ops.aten.hardtanh_backward(gradient, rounded, *ctx.ends)
        return (
            torch.addcmul(inside, gradient.abs(), F.softshrink(rounded, CROWDED), value=PULL),
            None,
            None,
            None,
        )


class Quantised(nn.Module):
    """A layer whose exported graph holds quantise and dequantise pairs when `int8` is set."""

    int8 = False


class Grid(Quantised):
    """Holds activations in -8..8, or in 0..8, which makes it a ReLU as well."""

    def __init__(self, signed: bool = True) -> None:
        super().__init__()
        self.step, self.zero = (1 / 16, 128) if signed else (1 / 32, 0)

    def forward(self, values: Tensor) -> Tensor:
        if self.int8:
            return torch.fake_quantize_per_tensor_affine(values, self.step, self.zero, 0, 255)
        low, high = -self.zero * self.step, (255 - self.zero) * self.step
        return _Round.apply(values, self.step, low, high) if self.training else values.clamp(low, high)


class Conv(Quantised):
    """A convolution without bias, with its weights and its output on their grids."""

    def __init__(
        self, inputs: int, outputs: int, size: int, stride: int = 1, gain: float = 1.0, relu: bool = False
    ) -> None:
        super().__init__()
        self.stride, self.padding = stride, (size - 1) // 2
        self.weight = nn.Parameter(torch.randn(outputs, inputs, size, size) * gain / (size * inputs**0.5))
        self.grid = Grid(signed=not relu)

    def forward(self, features: Tensor) -> Tensor:
        return self.grid(F.conv2d(features, self.rounded_weight(), None, self.stride, self.padding))

    def rounded_weight(self) -> Tensor:
        weight = self.weight
        step = weight.detach().abs().amax((1, 2, 3)).clamp_min(1e-6) / WEIGHT_STEPS
        if self.int8:
            zero = torch.zeros(weight.shape[0], dtype=torch.int32)
            return torch.fake_quantize_per_channel_affine(weight, step, zero, 0, -128, 127)
        step = step.view(-1, 1, 1, 1)
        rounded = torch.round(weight.detach() / step) * step
        return rounded + (weight - weight.detach()) if self.training else rounded
