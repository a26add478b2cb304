"""Drawn training pictures: discs, bars and gratings, for the sharp edges of buildings and text."""

import math

import torch
from torch import Tensor

from degrain.training.synthesis.draws import Draws

LAYERS = 40


def draw_shapes(side: int, draws: Draws) -> Tensor:
    """A stack of RGB pictures, with one view each."""
    places = torch.arange(side, device=draws.device).float()
    base, contrast = draws.uniform(channels=3), draws.uniform(0.3, 1)
    canvas, softness = base.expand(-1, -1, -1, side, side), draws.uniform(0.9, 2.2)
    tilt = draws.sometimes(0.6, draws.uniform(0, math.pi), 0)

    def colour() -> Tensor:
        return torch.lerp(
            base, torch.lerp(draws.uniform(), draws.uniform(channels=3), draws.uniform()), contrast
        )

    def cover(depth: Tensor) -> Tensor:
        return (depth / softness + 0.5).clamp(0, 1)

    for layer in range(LAYERS):
        angle = draws.sometimes(0.5, draws.uniform(0, math.pi), tilt + draws.chance(0.5) * math.pi / 2)
        x, y = places - draws.uniform(0, side), places[:, None] - draws.uniform(0, side)
        along, across = x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()
        length = side * 0.6 * 0.93**layer * draws.uniform(0.3, 1.5)
        width = draws.sometimes(0.25, draws.uniform(0.3, 2), length * draws.uniform(0.2, 1))
        box = torch.minimum(length - along.abs(), width - across.abs())
        disc = length / 2 - torch.hypot(along, across)
        depth = draws.sometimes(0.3, disc, box)
        depth = draws.sometimes(0.15, draws.uniform(0.5, 2) - depth.abs(), depth)

        period, bend = draws.log_uniform(3, 24), draws.uniform(-1, 1) ** 3 / side
        duty = draws.uniform(0.1, 0.4)
        stripes, rungs = (
            cover(period * (duty - (((u + bend * (u * u + v * v)) / period) % 1 - 0.5).abs()))
            for u, v in ((across, along), (along * draws.uniform(0.4, 1), across))
        )
        pattern = draws.sometimes(0.35, stripes * draws.sometimes(0.35, rungs, 1), 0)
        fill = torch.lerp(colour(), colour(), pattern) + along * draws.uniform(-0.4, 0.4) / side
        canvas = torch.lerp(canvas, fill, cover(depth))
    return canvas.clamp(0, 1)
