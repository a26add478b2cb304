"""Training pairs from noisy pictures alone: Neighbor2Neighbor (Huang, Li, Jia, Lu and Liu, 2021).

Two neighbouring pixels of each 2x2 cell show nearly the same scene with independent noise, so one can be the
other's target. Where the noise of neighbours is correlated, the network would learn to keep it.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from degrain.training.data.patches import PatchSampler
from degrain.training.synthesis.draws import Draws

PROBE_PATCHES, PROBE_SIDE = 4096, 16


def neighbour_pair(noisy: Tensor, denoised: Tensor, draws: Draws) -> tuple[Tensor, Tensor]:
    """An input and its target, at half the size.

    The paper's regulariser is folded into the target: the scene's own step between the two pixels, as the
    network now sees it, is taken out.
    """
    count, views, channels, side, _ = noisy.shape
    shape = (count, views, 1, 1, side // 2, side // 2)
    first = torch.randint(4, shape, generator=draws.generator, device=draws.device)
    second = first ^ torch.randint(1, 3, shape, generator=draws.generator, device=draws.device)

    def take(stack: Tensor, corner: Tensor) -> Tensor:
        cells = F.pixel_unshuffle(stack, 2).unflatten(2, (channels, 4))
        return cells.take_along_dim(corner, 3)[:, :, :, 0]

    step = take(denoised, second) - take(denoised, first)
    return take(noisy, first), take(noisy, second) - 2 / 3 * step


def neighbour_correlation(patches: Tensor) -> float:
    """The correlation of the noise in adjacent pixels, along the axis that has more, from noisy patches.

    A high-pass filter across one axis takes out most of the scene, and leaves the correlation along the other
    as it is. The flattest quarter of the patches has the least scene left.
    """
    planes = patches.flatten(0, -3)
    details = torch.stack([planes, planes.mT]).diff(n=4, dim=-2)
    energy = details.square().mean((2, 3))
    correlation = (details[..., 1:] * details[..., :-1]).mean((2, 3)) / energy
    has_noise = correlation.isfinite().all(0)
    if not has_noise.any():
        return 0.0
    correlation, energy = correlation[:, has_noise], energy.sum(0)[has_noise]
    return max(correlation[:, energy <= energy.quantile(0.25)].quantile(0.5, 1).tolist(), key=abs)


def sampled_correlation(sampler: PatchSampler) -> float:
    draws = Draws(PROBE_PATCHES, torch.Generator(sampler.pixels.device).manual_seed(0))
    return neighbour_correlation(sampler.crop(1, PROBE_SIDE, draws, turns=False))
