"""Image operations on stacks of square patches, with a setting of their own for each example.

Filters are matrices applied to rows and columns: one batched product serves any mix of widths.
"""

import functools
import math

import torch
from torch import Tensor
from torch.nn import functional as F

from degrain.pipeline.controls import LUMA_WEIGHTS

EXAMPLE = (1, 2, 3, 4)
"""The axes of a stack within one example."""

# The example quantisation tables of the JPEG standard (ITU-T T.81, annex K).
_LUMA_STEPS = """
    16 11 10 16 24 40 51 61      12 12 14 19 26 58 60 55      14 13 16 24 40 57 69 56
    14 17 22 29 51 87 80 62      18 22 37 56 68 109 103 77    24 35 55 64 81 104 113 92
    49 64 78 87 103 121 120 101  72 92 95 98 112 100 103 99"""
_CHROMA_STEPS = (
    "17 18 24 47 99 99 99 99  18 21 26 66 99 99 99 99  24 26 56 99 99 99 99 99  47 66" + " 99" * 38
)


def luma(stack: Tensor) -> Tensor:
    if stack.shape[2] == 1:
        return stack
    red, green, blue = stack.split(1, 2)
    return (LUMA_WEIGHTS[0] * red).add_(green, alpha=LUMA_WEIGHTS[1]).add_(blue, alpha=LUMA_WEIGHTS[2])


def with_channels(stack: Tensor, channels: int) -> Tensor:
    return luma(stack) if channels == 1 else stack.expand(-1, -1, 3, -1, -1)


def rms(stack: Tensor) -> Tensor:
    return stack.square().mean((1, 2, 3, 4), keepdim=True).sqrt().clamp_min(1e-8)


def to_8_bits(stack: Tensor) -> Tensor:
    return stack.clamp(0, 1).mul_(255).round_().div_(255)


def pool(stack: Tensor, size: int | tuple[int, int]) -> Tensor:
    return F.avg_pool2d(stack.flatten(0, 1), size).unflatten(0, stack.shape[:2])


def blur(stack: Tensor, deviation: Tensor) -> Tensor:
    places = torch.arange(stack.shape[-1], device=stack.device)
    return _filter(stack, torch.exp(-0.5 * ((places[:, None] - places) / deviation.clamp_min(0.05)).square()))


def enlarge(stack: Tensor, factor: Tensor) -> Tensor:
    """Fill each patch with its own centre, by bicubic interpolation."""
    places = torch.arange(stack.shape[-1], device=stack.device) - (stack.shape[-1] - 1) / 2
    distance = (places[:, None] / factor - places).abs()
    near = (1.5 * distance - 2.5) * distance.square() + 1
    far = ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
    return _filter(stack, torch.where(distance < 1, near, far * (distance < 2)))


def _filter(stack: Tensor, weights: Tensor) -> Tensor:
    weights = weights / weights.sum(-1, keepdim=True)
    for _ in range(2):
        stack = torch.bmm(stack.flatten(1, 3), weights[:, 0, 0].mT).view(stack.shape).mT
    return stack.contiguous()


def jpeg(stack: Tensor, quality: Tensor, halve_rows: Tensor, halve_columns: Tensor) -> Tensor:
    """The losses of a JPEG round trip. The two masks pick each example's chroma subsampling."""
    luma_steps, chroma_steps, transform = _jpeg_constants(stack.device, stack.shape[-1])
    factor = torch.where(quality < 50, 50 / quality, 2 - quality / 50)

    def code(planes: Tensor, table: Tensor) -> Tensor:
        height, width = planes.shape[-2:]
        rows, columns = transform[:height, :height], transform[:width, :width]
        steps = (table * factor).round().clamp(1, 255).repeat(1, 1, 1, height // 8, width // 8) / 255
        return rows.T @ (rows @ planes @ columns.T).div_(steps).round_().mul_(steps) @ columns

    brightness = luma(stack)
    coded = code(brightness - 128 / 255, luma_steps) + 128 / 255
    if stack.shape[2] == 1:
        return to_8_bits(coded)
    spans = 2 * (1 - LUMA_WEIGHTS[0]), 2 * (1 - LUMA_WEIGHTS[2])
    chroma = torch.cat([(stack[:, :, 2 * i, None] - brightness) / spans[i] for i in range(2)], 2)

    def subsampled(size: tuple[int, int]) -> Tensor:
        small = code(pool(chroma, size), chroma_steps).flatten(0, 1)
        return F.interpolate(small, chroma.shape[-2:], mode="bilinear").view(chroma.shape)

    halved = torch.where(halve_rows, subsampled((2, 2)), subsampled((1, 2)))
    red, blue = torch.where(halve_columns, halved, code(chroma, chroma_steps)).split(1, 2)
    red, blue = red * spans[0], blue * spans[1]
    return to_8_bits(
        coded + torch.cat([red, -(LUMA_WEIGHTS[0] * red + LUMA_WEIGHTS[2] * blue) / LUMA_WEIGHTS[1], blue], 2)
    )


@functools.cache
def _jpeg_constants(device: torch.device, side: int) -> tuple[Tensor, ...]:
    places = torch.arange(8.0)
    cosines = torch.cos(places[:, None] * (2 * places + 1) * math.pi / 16) / 2
    cosines[0] /= math.sqrt(2)
    tables = [
        torch.tensor([float(n) for n in text.split()]).view(8, 8) for text in (_LUMA_STEPS, _CHROMA_STEPS)
    ]
    return tuple(item.to(device) for item in (*tables, torch.block_diag(*[cosines] * (side // 8))))
