"""Layers that train on the 8-bit grid that they later run on, so that int8 needs no calibration.

Activations have fixed ranges. Weights use 7 bits: the sum of two uint8 x int8 products then fits the 16-bit
accumulator of x86 CPUs without VNNI, where 8-bit weights would saturate.
"""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

WEIGHT_STEPS = 63
ONNX_FLOAT = 1
FILTER_REACH = 2
"""Of `without_rounding_noise`, in pixels."""
CROWDED, PULL = 6.0, 0.015
"""Activations beyond CROWDED are pulled back by this share of their gradient's size, for each unit."""


def _to_multiples(counts: Tensor, step: float) -> Tensor:
    """Round a temporary and scale it by `step`: in place, which is faster, unless it is being compiled.

    PyTorch 2.11 loses the gradient of a compiled `autograd.Function` whose result is also one of its
    intermediates, as the result of an in-place operation is (pytorch/pytorch#180642).
    """
    return counts.round() * step if torch.compiler.is_compiling() else counts.round_().mul_(step)


class _ClampAndRound(torch.autograd.Function):
    """Clamps and rounds. The gradient passes straight through, except at the ends.

    Without a pull inwards, half of the coarse activations drift to the ends and stop learning.
    """

    @staticmethod
    def forward(ctx: Any, values: Tensor, step: float, low: float, high: float) -> Tensor:
        rounded = _to_multiples(values.clamp(low, high).mul_(1 / step), step)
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


class _Round(torch.autograd.Function):
    """Rounds, and lets the gradient pass."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, step: float) -> Tensor:
        return _to_multiples(values * (1 / step), step)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient, None


class _RoundChannelsLast(torch.autograd.Function):
    """For export only: rounds, and moves the 8-bit result to the layout that the int8 layers use."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, step: Tensor, zero: Tensor) -> Tensor:
        return torch.fake_quantize_per_tensor_affine(values, float(step), int(zero), 0, 255)

    @staticmethod
    def symbolic(graph: Any, values: Any, step: Any, zero: Any) -> Any:
        rows = graph.op("Transpose", graph.op("QuantizeLinear", values, step, zero), perm_i=(0, 2, 3, 1))
        # The reshape changes nothing, but without it the runtime changes layout round each product.
        rows = graph.op("Reshape", rows, graph.op("Constant", value_t=torch.tensor([0, 0, -1, 0])))
        return graph.op("DequantizeLinear", graph.op("Transpose", rows, perm_i=(0, 3, 1, 2)), step, zero)


class Quantised(nn.Module):
    """A layer whose exported graph holds quantise and dequantise pairs when `int8` is set."""

    int8 = False
    frozen = False
    """Set on a copy for inference, whose weights no longer change."""


class Grid(Quantised):
    """Holds activations on 256 steps, in -8..8 unless told otherwise. With `zero` at 0 it is a ReLU too."""

    def __init__(self, step: float = 1 / 16, zero: int = 128) -> None:
        super().__init__()
        self.step, self.zero = step, zero

    def forward(self, values: Tensor) -> Tensor:
        if self.int8:
            return torch.fake_quantize_per_tensor_affine(values, self.step, self.zero, 0, 255)
        low, high = -self.zero * self.step, (255 - self.zero) * self.step
        return self.simulate(values, low, high) if self.training else values.clamp(low, high)

    def simulate(self, values: Tensor, low: float, high: float) -> Tensor:
        return _ClampAndRound.apply(values, self.step, low, high)


class EntryGrid(Grid):
    """Where float features enter the int8 layers."""

    def forward(self, values: Tensor) -> Tensor:
        if self.int8 and torch.onnx.is_in_onnx_export():
            grid = torch.tensor(self.step), torch.tensor(self.zero, dtype=torch.uint8)
            return _RoundChannelsLast.apply(values, *grid)
        return super().forward(values)


class ClampingGrid(Grid):
    """Trains faster by not rounding: for very fine steps, or where the next sum is rounded anyway."""

    def simulate(self, values: Tensor, low: float, high: float) -> Tensor:
        return F.hardtanh(values, low, high)


class RoundingGrid(Grid):
    """Runs faster by not clamping: for a product that cannot leave the range."""

    def forward(self, values: Tensor) -> Tensor:
        if self.int8:
            return super().forward(values)
        return _Round.apply(values, self.step) if self.training else values


def weight_steps(weight: Tensor) -> Tensor:
    """The step of each output's weights."""
    return weight.detach().abs().flatten(1).amax(1).clamp_min(1e-6) / WEIGHT_STEPS


class Conv(Quantised):
    """A convolution with its weights and its output on their grids."""

    bias: nn.Parameter | None

    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: int,
        stride: int = 1,
        gain: float = 1.0,
        grid: Grid | None = None,
    ) -> None:
        super().__init__()
        self.stride, self.padding = stride, (size - 1) // 2
        self.weight = nn.Parameter(torch.randn(outputs, inputs, size, size) * gain / (size * inputs**0.5))
        self.register_parameter("bias", None)
        self.grid = grid or Grid()

    def forward(self, features: Tensor) -> Tensor:
        weight = self._frozen_weight if self.frozen else self.rounded_weight()
        return self.grid(F.conv2d(features, weight, self.bias, self.stride, self.padding))

    @cached_property
    def _frozen_weight(self) -> Tensor:
        return self.rounded_weight().contiguous(memory_format=torch.channels_last)

    def rounded_weight(self) -> Tensor:
        weight, step = self.weight, weight_steps(self.weight)
        if self.int8:
            zero = torch.zeros(weight.shape[0], dtype=torch.int32)
            return torch.fake_quantize_per_channel_affine(weight, step, zero, 0, -128, 127)
        step = step.view(-1, 1, 1, 1)
        rounded = torch.round(weight.detach() / step) * step
        return rounded + (weight - weight.detach()) if self.training else rounded


class Gate(Conv):
    """A factor in 0..1 for each output at each place. It starts half open."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1, gain=0.3, grid=ClampingGrid(1 / 255, 0))
        self.bias = nn.Parameter(torch.full((outputs,), 0.5))


def without_rounding_noise(image: Tensor, deviation: Tensor) -> Tensor:
    """A Wiener filter for the faint white noise that rounding leaves. It acts on smooth parts only."""

    def local_mean(planes: Tensor) -> Tensor:
        return F.avg_pool2d(planes, 3, 1, 1, count_include_pad=False)

    detail = image - local_mean(image)
    first, *others = (detail * detail).split(1, 1)  # the runtime is slow at a sum over this axis
    energy = local_mean(sum(others, first))
    expected = deviation * deviation * (1 + len(others)) + 1e-20
    return image - detail * (expected / torch.maximum(energy, expected))


class _DynamicProduct(torch.autograd.Function):
    """A matrix product whose input is spread over 8 bits afresh at each call. Only its export rounds that."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, counts: Tensor, steps: Tensor) -> Tensor:
        return values @ (counts * steps)

    @staticmethod
    def symbolic(graph: Any, values: Any, counts: Any, steps: Any) -> Any:
        rounded, step, zero = graph.op("DynamicQuantizeLinear", values, outputs=3)
        sums = graph.op("Cast", graph.op("MatMulInteger", rounded, counts, zero), to_i=ONNX_FLOAT)
        return graph.op("Mul", sums, graph.op("Mul", step, steps))


def int8_linear(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear` for the int8 graph of a network that was trained in float."""
    steps = weight_steps(weight)
    product: Tensor = _DynamicProduct.apply(values, torch.round(weight.t() / steps).to(torch.int8), steps)
    return product if bias is None else product + bias
