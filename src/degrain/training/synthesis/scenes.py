"""Changes to clean pictures that bring them nearer to what users denoise."""

import torch
from torch import Tensor

from degrain.training.synthesis.draws import Draws
from degrain.training.synthesis.imaging import blur, enlarge, luma


def recolour(scene: Tensor, share: float, draws: Draws) -> Tensor:
    """JPEG training sets lack fine, saturated colour, and a network that never sees it erases it."""
    if scene.shape[2] == 1:
        return scene
    vivid = torch.lerp(luma(scene), scene, draws.uniform(1, 2.5))
    order = draws.uniform(channels=3).argsort(2).expand_as(scene)
    tinted = vivid.gather(2, order) * draws.sometimes(0.6, draws.uniform(0.3, 1.1, channels=3), 1)
    # A curve of its own in each channel makes colour edges as sharp as those of brightness.
    curved = tinted.clamp(0, 1) ** draws.sometimes(0.4, draws.uniform(-0.7, 0.7, channels=3).exp(), 1)
    return draws.sometimes(share, curved, scene)


def soften(scene: Tensor, share: float, draws: Draws) -> Tensor:
    """Large photos are softer at pixel scale than training pictures, and noisy ones are often dim."""
    scene = enlarge(scene, draws.sometimes(share, draws.log_uniform(1.2, 4), 1))
    exposure = draws.sometimes(share / 2, draws.uniform(0.15, 1), 1)
    haze = draws.sometimes(0.3, draws.uniform(), 0) * (1 - exposure)
    return (scene * exposure + haze).clamp_(0, 1)


def through_lens(scene: Tensor, draws: Draws) -> Tensor:
    """Diffraction and demosaicing leave little of the finest detail, and some scenes are out of focus."""
    in_focus = draws.sometimes(0.75, draws.uniform(0.6, 1.4), 0)
    return blur(scene, draws.sometimes(0.2, draws.log_uniform(1.2, 4), in_focus))


def sharpen(scene: Tensor, share: float, draws: Draws) -> Tensor:
    detail = scene - blur(scene, draws.uniform(0.7, 2))
    return (scene + draws.sometimes(share, draws.uniform(0, 1), 0) * detail).clamp_(0, 1)


def crispen(scene: Tensor, share: float, draws: Draws) -> Tensor:
    """A compact camera's look: sharpened, vivid and contrasty. Its foliage is easily taken for noise."""
    sharp = scene + draws.uniform(0.3, 2) * (scene - blur(scene, draws.uniform(0.6, 1.5)))
    vivid = torch.lerp(luma(sharp), sharp, draws.uniform(1, 1.8))
    middle = scene.mean((1, 2, 3, 4), keepdim=True)
    punchy = (vivid - middle) * draws.uniform(0.9, 1.4) + middle + draws.uniform(0, 0.12)
    return draws.sometimes(share, punchy.clamp_(0, 1), scene)


def fluoresce(scene: Tensor, draws: Draws) -> Tensor:
    """Sparse, glowing structures on a dark ground, as under a fluorescence microscope or in a night sky."""
    ridges = (scene - blur(scene, draws.uniform(1.5, 6))).clamp_min(0)
    bright = (scene - scene.mean((1, 3, 4), keepdim=True) * draws.uniform(0, 1.3)).clamp_min(0)
    glow = draws.sometimes(0.4, ridges * 3 + bright * draws.uniform(0, 0.5), bright ** draws.uniform(1, 2.2))
    specks = draws.normal(scene[:, :, :1].shape) - draws.uniform(2.8, 4)
    glow = glow + draws.sometimes(0.3, draws.log_uniform(1, 10), 0) * specks.clamp_min(0)
    glow = blur(glow, draws.uniform(0.5, 1.8)) + blur(glow, draws.uniform(3, 10)) * draws.uniform(0, 0.5)
    peak = glow.amax((1, 2, 3, 4), keepdim=True).clamp_min(0.02)
    return (glow / peak * draws.uniform(0.25, 1.5) + draws.log_uniform(0.001, 0.1)).clamp_(0, 1)
