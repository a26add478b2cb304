"""The meter: a tiny network that reads a whole picture's noise profile from patches of it."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from degrain.noise import CELL, LEVEL_FLOOR, PROFILE_SIZE

SCALES, FILTERS, WIDTH, HEADS, HEAD_WIDTH = 3, 32, 128, 8, 16


def without_mean(kernels: Tensor) -> Tensor:
    """Kernels that ignore each colour's local mean, so that their response scales with the noise."""
    return kernels - kernels.mean((2, 3), keepdim=True)


def pad_edges(image: Tensor) -> Tensor:
    # Zero padding would show up as a strong edge round the picture.
    return F.pad(image, (1, 1, 1, 1), mode="replicate")


class Meter(nn.Module):
    """Takes filter energies in small cells, then lets attention pick the cells that tell the most."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.filters = nn.Parameter(torch.randn(SCALES * FILTERS, channels, 4, 4) / (4 * channels**0.5))
        self.cells = nn.Sequential(
            nn.Conv2d(SCALES * FILTERS + channels + 1, WIDTH, 2, 2),
            nn.SiLU(),
            nn.Conv2d(WIDTH, WIDTH, 1),
            nn.SiLU(),
            nn.Conv2d(WIDTH, HEADS * (HEAD_WIDTH + 1), 1),
        )
        self.summary = nn.Sequential(
            nn.Linear(HEADS * (HEAD_WIDTH + 1), WIDTH),
            nn.SiLU(),
            nn.Linear(WIDTH, WIDTH),
            nn.SiLU(),
            nn.Linear(WIDTH, PROFILE_SIZE - 1),
        )

    def hidden_matrices(self) -> list[nn.Parameter]:
        return [
            self.get_parameter(f"{part}.{layer}.weight") for part in ("cells", "summary") for layer in (0, 2)
        ]

    def forward(self, patches: Tensor, pictures: int = 1) -> Tensor:
        """One profile for each of `pictures` equal runs of patches."""
        with torch.autocast(patches.device.type, enabled=False):
            energies = self._log_deviations(patches - 0.5)
            level = energies[:, :FILTERS].mean(1, keepdim=True)
            brightness = F.avg_pool2d(patches, CELL) * 4 - 2
            cells = self.cells(torch.cat([(energies - level) * 2, level + 4, brightness], 1))

            def by_head(maps: Tensor, heads: int, width: int) -> Tensor:
                return maps.permute(0, 2, 3, 1).reshape(pictures, -1, heads, width)

            cells = by_head(cells, HEADS, HEAD_WIDTH + 1)
            values = torch.cat(
                [by_head(F.avg_pool2d(level, 2), 1, 1) + 4 + cells[..., 1:2], cells[..., 1:]], 3
            )
            pooled = (cells[..., :1].softmax(1) * values).sum(1)
            found = self.summary(pooled.flatten(1))
            log_level = found[:, :1] + pooled[:, 0, :1] - 4
            return torch.cat([log_level, found[:, 1:], torch.ones_like(log_level)], 1)

    def _log_deviations(self, image: Tensor) -> Tensor:
        energies = []
        for scale, filters in enumerate(without_mean(self.filters).split(FILTERS)):
            responses = F.conv2d(pad_edges(image), filters, None, 2)
            energies.append(F.avg_pool2d(responses * responses, CELL >> (scale + 1)))
            image = F.avg_pool2d(image, 2) * 2  # doubled, so that white noise keeps its level
        return 0.5 * torch.log(torch.cat(energies, 1) + LEVEL_FLOOR**2)
