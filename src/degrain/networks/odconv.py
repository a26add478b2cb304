"""Depthwise omni-dimensional dynamic convolution (ODConv; Li, Zhou and Yao, 2022), on NHWC maps.

Each sample is filtered with its own kernel, mixed from a bank and gated by what the sample holds on average:

    kernel[tap, channel] = channel_gate[channel] * tap_gate[tap] * sum of mix[k] * bank[k, tap, channel]

The fourth gate of the dense form, on output channels, would repeat the channel gate here.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

KERNELS = 4
TAPS = 9
REDUCTION = 16


def materialised(x: Tensor) -> Tensor:
    """The same values, which a compiler must write to memory instead of recomputing them for each tap."""
    x = x.contiguous()
    return x.as_strided(x.shape, x.stride())


def shifted_views(x: Tensor) -> list[Tensor]:
    """What each tap of a zero-padded 3x3 filter sees, in row-major order."""
    height, width = x.shape[1:3]
    padded = F.pad(x, (0, 0, 1, 1, 1, 1))
    return [padded[:, row : row + height, column : column + width] for row in range(3) for column in range(3)]


def filter_each(x: Tensor, kernels: Tensor) -> Tensor:
    """Filter (N, H, W, C) with (N, 9, C).

    A compiler fuses this into one pass. A convolution with N * C groups is far slower on a GPU.
    """
    views, taps = shifted_views(x), kernels[:, :, None, None].unbind(1)
    total = views[0] * taps[0]
    for view, tap in zip(views[1:], taps[1:], strict=True):
        total = torch.addcmul(total, view, tap)
    # A cast that returns its input would lose `FilterEach` its gradient when compiled on PyTorch 2.11.
    return total if total.dtype == x.dtype else total.to(x.dtype)


class FilterEach(torch.autograd.Function):
    """`filter_each`, with a backward pass that needs no map-sized intermediate for each tap."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, kernels: Tensor) -> Tensor:
        x = materialised(x)
        ctx.save_for_backward(x, kernels)
        return filter_each(x, kernels)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        x, kernels = ctx.saved_tensors
        # Shifting the gradient instead of x lets both results read the same views.
        gradient, x = materialised(gradient), x.to(kernels.dtype)
        taps = [(view * x).sum((1, 2)) for view in reversed(shifted_views(gradient))]
        return materialised(filter_each(gradient, kernels.flip(1))), torch.stack(taps, 1)


class ODConv(nn.Module):
    """Training needs batches of two or more, since the normalisation sees one value a sample."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(channels // REDUCTION, 16)
        self.bank = nn.Parameter(torch.randn(KERNELS, TAPS, channels) * (2 / (TAPS * channels)) ** 0.5)
        self.squeeze = nn.Linear(channels, hidden, bias=False)
        self.norm = nn.BatchNorm1d(hidden)
        self.channel_gate = nn.Linear(hidden, channels)
        self.tap_gate = nn.Linear(hidden, TAPS)
        self.mix = nn.Linear(hidden, KERNELS)
        for linear in self.squeeze, self.channel_gate, self.tap_gate, self.mix:
            nn.init.kaiming_normal_(linear.weight, mode="fan_out", nonlinearity="relu")
            if linear.bias is not None:
                nn.init.zeros_(linear.bias)

    def forward(self, x: Tensor) -> Tensor:
        return FilterEach.apply(x, self.kernels(x.mean((1, 2))))

    def kernels(self, pooled: Tensor) -> Tensor:
        """Each sample's kernel, (N, 9, C), from its channel means."""
        summary = F.relu(self.norm(self.squeeze(pooled)))
        mixed = (self.mix(summary).softmax(1)[:, :, None, None] * self.bank).sum(1)
        return (
            mixed
            * self.tap_gate(summary).sigmoid()[:, :, None]
            * self.channel_gate(summary).sigmoid()[:, None]
        )


class StaticConv(nn.Module):
    """A plain depthwise 3x3 convolution, which stands in for ODConv in an ablation."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.bank = nn.Parameter(torch.empty(1, TAPS, channels).uniform_(-1 / 3, 1 / 3))

    def forward(self, x: Tensor) -> Tensor:
        return FilterEach.apply(x, self.bank.expand(x.shape[0], -1, -1))

    def kernels(self, pooled: Tensor) -> Tensor:
        return self.bank
