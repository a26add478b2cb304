"""The network of `fast` and `best`: a U-Net made for int8 on CPUs.

The picture never passes through 8 bits. Float heads divide its local differences by the noise level, the int8
trunk predicts the noise in those units, and the result is subtracted in float. Rounding errors are then the
same small share of the noise at every level and bit depth.
"""

import copy
import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from degrain.core.types import Geometry, round_up
from degrain.errors import InputError
from degrain.networks.base import Network
from degrain.networks.heads import CODE_WIDTH, EvenHead, Guide, LocalHead
from degrain.networks.int8 import (
    FILTER_REACH,
    ClampingGrid,
    Conv,
    Gate,
    Grid,
    Quantised,
    RoundingGrid,
    without_rounding_noise,
)
from degrain.networks.mapper import Mapper
from degrain.networks.meter import Meter
from degrain.noise import CELL, LEVEL_FLOOR, PROFILE_SIZE, SPECTRUM_SIZE

COARSE_FEATURES = 32
ROUNDING_NOISE = 0.085
"""The RMS error that int8 leaves in the trunk's last features, as measured on trained networks."""


class Block(nn.Module):
    reach = 2

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = Conv(width, width, 3, grid=Grid(1 / 32, 0))
        self.second = Conv(width, width, 3, gain=0.01)
        self.grid = Grid()

    def forward(self, features: Tensor) -> Tensor:
        return self.grid(features + self.second(self.first(features)))


class GatedBlock(nn.Module):
    """Scales each feature by a gate, as a Wiener filter does, where a ReLU could only cut it off."""

    reach = 1

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate = Gate(width, width)
        self.filters = Conv(width, width, 3, gain=0.01, grid=ClampingGrid())
        self.gated, self.grid = RoundingGrid(), Grid()

    def forward(self, features: Tensor) -> Tensor:
        return self.grid(features + self.filters(self.gated(features * self.gate(features))))


def unfold_cells(cells: Tensor, channels: int, batch: int, height: int, width: int) -> Tensor:
    """Pixel-shuffle by 2 from NHWC to NCHW, in the order that copies whole runs of channels-last memory.

    The size is passed in: to read it from int8 cells, the runtime would make a float copy of them.
    """
    rows = cells.reshape(batch * height, width, 2, 2 * channels).transpose(1, 2)
    return rows.reshape(batch, 2 * height, 2 * width, channels).permute(0, 3, 1, 2)


class Scale(nn.Module):
    """One scale of the U, which holds all coarser ones."""

    def __init__(
        self,
        channels: int,
        widths: Sequence[int],
        depths: Sequence[int],
        block: type[Block | GatedBlock],
        head: type[LocalHead | EvenHead],
        refining: int = 0,
        index: int = 0,
    ) -> None:
        super().__init__()
        self.width = width = widths[index]
        features = COARSE_FEATURES if index else width
        self.head = head(channels, features, index)
        self.stem: nn.Module = nn.Identity()
        if index or block is Block:
            self.stem = Conv(features, width, 1, gain=0.3) if index else Conv(features, width, 3)
        self.down = Conv(widths[index - 1], width, 2, stride=2) if index else None
        self.encoder = nn.Sequential(*(block(width) for _ in range(depths[index])))
        is_last = index + 1 == len(widths)
        self.coarser = None if is_last else Scale(channels, widths, depths, block, head, index=index + 1)
        if self.coarser is not None:
            self.up = Conv(self.coarser.width, 4 * width, 1, gain=0.1)
            self.refiner = nn.Sequential(*(block(width) for _ in range(refining)))
            self.decoder = nn.Sequential(*(block(width) for _ in range(depths[index])))
        self.grid = Grid()

    def forward(self, image: Tensor, guide: Guide, finer: Tensor | None = None) -> Tensor:
        with torch.autocast(image.device.type, enabled=False):
            features = self.head(image, guide)
        if torch.is_autocast_enabled(image.device.type):  # or float32 would spread along the skips
            features = features.to(torch.get_autocast_dtype(image.device.type))
        features = self.stem(features)
        if self.down is not None:
            features = self.grid(features + self.down(finer))
        features = self.encoder(features)
        if self.coarser is None:
            return features
        image = F.avg_pool2d(image, 2)
        cells = self.up(self.coarser(image, guide, features)).permute(0, 2, 3, 1)
        batch, _, height, width = image.shape
        features = self.grid(features + unfold_cells(cells, self.width, batch, height // 2, width // 2))
        return self.decoder(self.refiner(features))


class Fast(Network):
    """`widths` and `depths` list the scales from 1/2 down. A depth counts blocks on each side of the U.

    `refining` counts further blocks on the way out at the finest scale, where edges are settled.
    A `local` network takes a noise map, and depends on no scale of values. Any other takes one profile and
    values in 0..1; past the level `knee` its unit stops growing, so strong noise fills more of its range.
    """

    def __init__(
        self,
        channels: int,
        widths: Sequence[int] = (48, 96, 128),
        depths: Sequence[int] = (2, 2, 3),
        refining: int = 1,
        gated: bool = True,
        local: bool = True,
        knee: float | None = None,
    ) -> None:
        super().__init__()
        if knee is not None and not knee > 0:
            raise InputError(f"knee must be a noise level above 0, not {knee!r}")
        self.channels, self.scales, self.knee = channels, len(depths), knee or math.inf
        block = GatedBlock if gated else Block
        self.geometry = _geometry(depths, refining, block, CELL if local else 1)
        self.takes_map, self.takes_profile = local, not local
        self.meter = Mapper(channels) if local else Meter(channels)
        self.code = nn.Sequential(
            nn.Linear(SPECTRUM_SIZE if local else PROFILE_SIZE, CODE_WIDTH),
            nn.SiLU(),
            nn.Linear(CODE_WIDTH, CODE_WIDTH),
            nn.Tanh(),
        )
        self.trunk = Scale(channels, widths, depths, block, LocalHead if local else EvenHead, refining)
        self.tail = nn.Linear(widths[0], 4 * channels, bias=False)
        nn.init.normal_(self.tail.weight, std=0.01)

    def forward(self, noisy: Tensor, *noise: Tensor) -> Tensor:
        with torch.autocast(noisy.device.type, enabled=False):
            guide = self._from_map(*noise) if self.takes_map else self._from_profile(*noise)
        features = self.trunk(noisy if self.takes_map else noisy - 0.5, guide)
        level = F.interpolate(guide.levels[0], scale_factor=2) if self.takes_map else guide.levels[0]
        denoised = noisy - self._unit_noise(features.permute(0, 2, 3, 1), *noisy.shape[2:]) * level
        if not self.trunk.grid.int8:
            return denoised
        tail_gain = self.tail.weight.square().sum(1).mean().sqrt()
        return without_rounding_noise(denoised, ROUNDING_NOISE * tail_gain * level)

    def _from_map(self, spectrum: Tensor, log_levels: Tensor, limits: Tensor) -> Guide:
        """The map has a margin of one cell, so that a tile's levels are those of the whole picture."""
        levels = []
        for factor in (CELL >> index for index in range(1, 4)):
            enlarged = F.interpolate(log_levels, scale_factor=factor, mode="bilinear")
            levels.append(enlarged[..., factor:-factor, factor:-factor].exp())
        while len(levels) < self.scales:
            levels.append(F.avg_pool2d(levels[-1], 2))
        return Guide(self.code(spectrum), levels, limits)

    def _from_profile(self, profile: Tensor) -> Guide:
        log_level = profile[:, :1].clamp(math.log(LEVEL_FLOOR), 0)
        level = log_level.exp()[..., None, None]
        level = level / torch.sqrt(1 + (level * (1 / self.knee)).square())
        return Guide(self.code(torch.cat([log_level + 4, profile[:, 1:]], 1)), [level] * self.scales)

    def _unit_noise(self, features: Tensor, height: int, width: int) -> Tensor:
        if not torch.onnx.is_in_onnx_export():
            return unfold_cells(self.tail(features), self.channels, len(features), height // 2, width // 2)
        # The runtime is quick at moving one axis, and only in pieces of 8 bytes or in long runs.
        by_colour = self.tail.weight.view(4, self.channels, -1).transpose(0, 1).flatten(0, 1)
        pairs = F.linear(features, by_colour).reshape(-1, 2 * self.channels, 2).transpose(0, 1)
        rows = pairs.reshape(self.channels, 2, -1, width).transpose(1, 2)
        return rows.reshape(1, self.channels, height, width)

    def blocks(self) -> list[nn.Module]:
        return [self, self.meter]

    def hidden_matrices(self) -> list[nn.Parameter]:
        convolutions = [module.weight for module in self.modules() if isinstance(module, Conv)]
        return convolutions + self.meter.hidden_matrices()

    @torch.no_grad()
    def round_weights(self) -> None:
        for module in self.modules():
            if isinstance(module, Conv):
                module.weight.copy_(module.rounded_weight())

    def graphs(self) -> dict[str, nn.Module]:
        return {"float": self._frozen(int8=False), "int8": self._frozen(int8=True), "meter": self.meter}

    def _frozen(self, int8: bool) -> nn.Module:
        network = copy.deepcopy(self)
        for module in network.modules():
            if isinstance(module, Quantised):
                module.frozen, module.int8 = True, int8
        return network


def _geometry(depths: Sequence[int], refining: int, block: type[Block | GatedBlock], cell: int) -> Geometry:
    """Follows what a kept part depends on: from the tail down the U's way out, then back up its way in."""
    alignment, radius = max(2 ** len(depths), cell), FILTER_REACH + 2 * block.reach * refining
    reaches = [2 * block.reach * depth << index for index, depth in enumerate(depths)]
    for index, reach in enumerate(reaches[:-1]):
        radius = round_up(radius + reach, 4 << index)  # to whole cells of the next scale
    stem = 2 if block is Block else 0
    heads = [
        radius + sum(reaches[index:]) + (2**index if index else 1 + stem) for index in range(len(depths))
    ]
    return Geometry(alignment=alignment, halo=round_up(max(heads), alignment))
