"""Training pairs from noisy pictures alone: Neighbor2Neighbor (Huang, Li, Jia, Lu and Liu, 2021).

Two neighbouring pixels of each 2x2 cell show nearly the same scene with independent noise, so one can be the
other's target. Where the noise of neighbours is correlated, the network learns to keep it.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from degrain.training.synthesis.draws import Draws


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
