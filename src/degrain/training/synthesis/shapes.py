"""Drawn training pictures: discs, bars, gratings and writing, for the sharp edges of buildings and text."""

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
    return draws.sometimes(0.25, _draw_writing(side, draws), canvas).clamp(0, 1)


def _draw_writing(side: int, draws: Draws) -> Tensor:
    """Lines of made-up letters: random strokes between the points of a fine grid."""
    places = torch.arange(side, device=draws.device).float()
    y, x = places[:, None] / draws.uniform(2, 6), places / draws.uniform(1.8, 5)
    row, column = y.floor().long(), x.floor().long()
    cell = (row * side + column).flatten(1)

    def chosen(share: float) -> Tensor:
        luck = torch.rand(cell.shape, generator=draws.generator, device=draws.device)
        return luck.gather(1, cell).view(-1, 1, 1, side, side) < share

    down, across, thickness = y % 1, x % 1, draws.uniform(0.25, 0.55)
    upright, level, slanted = (
        (1.5 - distance / thickness * 1.5).clamp(0, 1)
        for distance in (across, down, (across - down).abs() * 2)
    )
    tall, wide = row % 4 < 2, column % 3 < 2
    ink = upright * (chosen(0.5) & tall) + level * (chosen(0.5) & wide & (row % 4 < 3))
    ink = (ink + slanted * (chosen(0.2) & tall & wide)).clamp(0, 1)
    paper = torch.lerp(draws.chance(0.7).float(), draws.uniform(channels=3), draws.uniform() ** 2)
    pen = torch.lerp(1 - paper.round(), draws.uniform(channels=3), draws.uniform())
    return torch.lerp(paper, pen, ink)
