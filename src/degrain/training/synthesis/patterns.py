"""Content that is easily taken for noise, or that hides it: screens, weaves, stars and blank areas."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from degrain.training.synthesis.draws import Draws
from degrain.training.synthesis.imaging import blur, luma, pool, rms, to_8_bits


def regions(scene: Tensor, draws: Draws, softness: Tensor | float = 0.0) -> Tensor:
    """A mask in 0..1 for each view: blobs, a disc or a half plane. Its edge is this many pixels wide."""
    views, side = scene.shape[1], scene.shape[-1]
    places = torch.arange(side, device=scene.device).float()
    x, y = places - draws.uniform(0, side, views=views), places[:, None] - draws.uniform(0, side, views=views)
    angle = draws.uniform(0, 2 * math.pi, views=views)
    angle = draws.sometimes(0.5, (angle * 2 / math.pi).round() * math.pi / 2, angle)
    knots = F.interpolate(draws.normal((draws.count, views, 5, 5)), (side, side), mode="bicubic")[:, :, None]
    depth = draws.sometimes(
        0.4, (knots - draws.uniform(-0.5, 1.5)) * side / 5, x * angle.cos() + y * angle.sin()
    )
    depth = draws.sometimes(0.3, draws.log_uniform(4, side / 2) - torch.hypot(x, y), depth)
    return (depth / (softness + 1e-3) + 0.5).clamp(0, 1)


def screened(scene: Tensor, share: float, draws: Draws) -> Tensor:
    """This share is printed with a dot or line screen, or woven, wholly or in part."""
    channels, side = scene.shape[2], scene.shape[-1]
    places = torch.arange(side, device=scene.device).float()
    angle = draws.sometimes(0.5, draws.chance(0.5) * math.pi / 4, draws.uniform(0, math.pi))
    angle = angle + draws.sometimes(0.45, draws.uniform(0, math.pi, channels=channels), 0)
    pitch = draws.log_uniform(2.8, 12)
    step = 2 * math.pi / draws.sometimes(0.4, pitch.round(), pitch)
    folds = F.interpolate(draws.normal((draws.count, 1, 3, 3)), (side, side), mode="bicubic")[:, :, None]
    x, y = places + folds * draws.sometimes(0.3, draws.uniform(0, 3), 0), places[:, None]
    u, v = (x * angle.cos() + y * angle.sin()) * step, (x * angle.sin() - y * angle.cos()) * step
    along, across = torch.cos(u + draws.uniform(0, 7)), torch.cos(v + draws.uniform(0, 7))
    wave = draws.sometimes(0.15, along, draws.sometimes(0.25, along * across, (along + across) / 2))

    tone = draws.sometimes(0.3, draws.uniform(0.1, 0.9), blur(scene, draws.uniform(0.3, 3)))
    tone = draws.sometimes(0.35, luma(tone), tone)
    dots = ((2 * tone - 1 - wave) * draws.log_uniform(1, 20) + 0.5).clamp(0, 1)
    printed = torch.lerp(draws.uniform(0, 0.4), draws.uniform(0.6, 1), dots)

    # Ribs run aslant over the threads, and may show a second colour.
    ribs = torch.tanh(3 * torch.cos((u + v) / draws.uniform(1, 5)) + along * draws.uniform(0, 2) + across)
    ribs = ribs * draws.sometimes(0.6, draws.uniform(-0.3, 0.3, channels=channels), 0)
    cloth = draws.sometimes(0.5, draws.uniform(0.2, 0.8, channels=channels) * (1 + 0.1 * folds), scene)
    woven = (cloth + ribs) * (1 + draws.log_uniform(0.04, 0.5) * draws.sometimes(0.5, luma(wave), wave))
    pattern = blur(draws.sometimes(0.55, printed, woven), draws.uniform(0, 0.8)).clamp(0, 1)
    return torch.lerp(scene, pattern, draws.sometimes(0.3, regions(scene, draws), 1) * draws.chance(share))


def most_textured(patches: Tensor, draws: Draws) -> Tensor:
    """Those in which fine detail is strongest and most even, as in grass or gravel, or is made so."""
    grey = luma(patches)
    detail = pool(grey.diff(dim=-1).abs()[..., 1:, :] + grey.diff(dim=-2).abs()[..., 1:], 15)
    calmest = detail.flatten(1).quantile(0.1, 1) / (grey.flatten(1).std(1) + 0.08)
    chosen = patches[calmest.topk(draws.count).indices]
    width = draws.log_uniform(3, 12)
    detail = chosen - blur(chosen, width)
    detail = detail / (blur(luma(detail).abs(), width + 3) + 0.01)
    even = chosen.mean((3, 4), keepdim=True) / 2 + 0.25 + detail / rms(detail) * draws.uniform(0.05, 0.2)
    return draws.sometimes(0.45, even.clamp(0, 1), chosen)


def with_lawn(scene: Tensor, draws: Draws) -> Tensor:
    """Part of one view gets a fine, random texture. Only the rest, which lacks it, tells it from noise."""
    fine, coarse = draws.normal(scene[:, :, :1].shape), draws.normal(scene[:, :, :1].shape)
    fine = blur(fine + fine.roll(1, -1) * draws.uniform(0.2, 1), draws.uniform(0.2, 0.7))
    coarse = blur(coarse, draws.uniform(1, 2.5))
    blades = fine / rms(fine) + coarse / rms(coarse) * draws.uniform(0.2, 0.7)
    blades = draws.sometimes(0.5, blades, blades.mT) * draws.log_uniform(4, 30) / 255
    lawn = blur(scene, draws.uniform(1, 8)) + blades
    part = regions(scene, draws, draws.log_uniform(1, 60))
    part[:, 1:] = 0
    return torch.lerp(scene, lawn, part).clamp(0, 1)


def spots(scene: Tensor, draws: Draws) -> Tensor:
    """Stars or beads, most of them faint. The brightest reach about 1."""
    luck = torch.rand(scene[:, :, :1].shape, generator=draws.generator, device=draws.device)
    heights = (1 - luck / draws.log_uniform(3e-4, 0.01)).clamp_min(0) ** draws.uniform(1, 5)
    width = draws.log_uniform(0.7, 2.5)
    return blur(heights, width) * (2 * math.pi * width.square())


def glowing_bodies(scene: Tensor, draws: Draws) -> Tensor:
    """Even or lightly textured bodies on an even ground, as cells and radiographs have."""
    texture = scene - scene.mean((3, 4), keepdim=True)
    body = 1 + texture / rms(texture) * draws.sometimes(0.6, draws.log_uniform(0.01, 0.3), 0)
    mask = regions(scene, draws, draws.sometimes(0.6, draws.log_uniform(1, 12), 0))
    ground = draws.sometimes(0.7, draws.log_uniform(0.003, 1), 0)
    return torch.lerp(ground.expand_as(body), body.clamp_min(0), mask)


def blanked(noisy: Tensor, clean: Tensor, share: float, draws: Draws) -> tuple[Tensor, Tensor, Tensor]:
    """This share gets an area of one value, as masks, padding and crushed blacks leave. Also the area."""
    area = (regions(clean, draws) > 0.5) & draws.chance(share)
    darkest, brightest = noisy.amin((1, 2, 3, 4), keepdim=True), noisy.amax((1, 2, 3, 4), keepdim=True)
    shade = draws.sometimes(0.6, torch.zeros_like(darkest), draws.sometimes(0.5, draws.uniform(), 1))
    value = torch.lerp(draws.sometimes(0.5, darkest.clamp_max(0), darkest), brightest, shade)
    return torch.where(area, value, noisy), torch.where(area, value, clean), area


def with_silhouettes(noisy: Tensor, clean: Tensor, share: float, draws: Draws) -> tuple[Tensor, Tensor]:
    """This share gets dark shapes and a steep tone curve, which crushes their noise, as night shots have."""
    shapes = luma(clean.roll(1, 0))
    shapes = blur(shapes - shapes.mean((3, 4), keepdim=True), draws.uniform(0.5, 3))
    shapes = (shapes / rms(shapes) * draws.log_uniform(2, 20) + draws.uniform(-1, 2)).clamp(0, 1)
    shade = draws.sometimes(0.6, draws.log_uniform(0.02, 0.3), 0)
    light = 1 + (shade - 1) * draws.sometimes(0.3, regions(clean, draws, 2), shapes)
    black = clean.mean((1, 3, 4), keepdim=True) * draws.uniform(0, 0.6, channels=clean.shape[2])
    gain, chosen = draws.uniform(1, 2), draws.chance(share)
    noisy, clean = (
        torch.where(chosen, to_8_bits((part * light - black) * gain), part) for part in (noisy, clean)
    )
    return noisy, clean


def quietened(like: Tensor, share: float, draws: Draws) -> Tensor:
    """A factor on the noise that is small or zero in part of this share, as in collages and panoramas."""
    quiet = draws.sometimes(0.7, draws.log_uniform(0.05, 0.5), 0)
    mask = regions(like, draws, draws.sometimes(0.3, draws.log_uniform(8, 120), 0))
    return 1 + (quiet - 1) * draws.sometimes(0.5, mask, 1 - mask) * draws.chance(share)
