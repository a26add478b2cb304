"""Pictures of any sizes, held on the training device and cropped there, so that no loader starves a GPU."""

from collections.abc import Sequence

import torch
from torch import Tensor

from degrain.training.synthesis.draws import Draws


class PatchSampler:
    def __init__(self, pictures: Sequence[Tensor], weights: Sequence[float]) -> None:
        """`pictures` are CHW, with equal channel counts. `weights` say how often each is drawn."""
        device = pictures[0].device
        self.pixels = torch.cat([picture.flatten(1).T for picture in pictures])
        self.sizes = torch.tensor([picture.shape[1:] for picture in pictures], device=device)
        areas = self.sizes.prod(1)
        self.starts = areas.cumsum(0) - areas
        shares = torch.tensor(weights, dtype=torch.float64)
        self.ends = (shares.cumsum(0) / shares.sum()).float().to(device)

    def crop(self, views: int, side: int, draws: Draws, *, turns: bool = True) -> Tensor:
        """A stack of random patches, each in one of the eight flips and rotations, or only flipped."""
        chosen = torch.searchsorted(self.ends, draws.uniform()).clamp_max(len(self.ends) - 1)
        height, width = self.sizes[chosen].unbind(-1)

        def places(length: Tensor) -> Tensor:
            first = (draws.uniform(views=views) * ((length - side).clamp_min(0) + 1)).long()
            steps = torch.arange(side, device=draws.device)
            line = (first + torch.where(draws.uniform(views=views) < 0.5, steps, steps.flip(0))) % (
                2 * length
            )
            return torch.minimum(line, 2 * length - 1 - line)  # a small picture is mirrored to fill the patch

        rows, columns = self.starts[chosen] + places(height) * width, places(width)
        turned = draws.uniform(views=views) < 0.5 * turns
        index = torch.where(turned, columns, rows).mT + torch.where(turned, rows, columns)
        patches = self.pixels[index[:, :, 0]].movedim(-1, 2)
        return patches.to(torch.float32, memory_format=torch.contiguous_format)
