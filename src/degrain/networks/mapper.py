"""The mapper: a small network that reads a noise level for each cell of a picture, and one spectrum.

A cell alone cannot tell noise from texture. So each casts a vote, weighted by how sure it is, and then hears
four polls: of its neighbours, of its wider surroundings, of all cells as bright as itself, and of all cells.
It also sees the spectrum of its block, in which a screen or a weave leaves gaps that noise would fill.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from degrain.networks.meter import FILTERS, HEAD_WIDTH, HEADS, SCALES, WIDTH, pad_edges, without_mean
from degrain.noise import CELL, MAP_ALIGNMENT, SPECTRUM_SIZE

CUES, CELL_WIDTH, VOTE, POLLS, BRIGHTNESS_BINS = 8, 48, 8, 4, 12
SKEWS = 8
"""At each scale, so many filters also tell how lopsided their responses are, as textures' often are."""
BANDS, BAND_FEATURES = 4, 12
"""A block's spectrum is summed up in this many bands each way, and then in this many features."""
SILENCE = 1e-16
"""The energy of a blank cell."""


def _log_deviation(energy: Tensor) -> Tensor:
    return 0.5 * torch.log(energy + SILENCE)


def _enlarged(maps: Tensor, factor: int, mode: str = "nearest") -> Tensor:
    return F.interpolate(maps, scale_factor=factor, mode=mode)


def _padded(maps: Tensor, margin: int) -> Tensor:
    # The gradient of PyTorch's own replicating pad does not compile for channels-last maps.
    maps = torch.cat([*[maps[:, :, :1]] * margin, maps, *[maps[:, :, -1:]] * margin], 2)
    return torch.cat([*[maps[..., :1]] * margin, maps, *[maps[..., -1:]] * margin], 3)


def _local_mean(maps: Tensor) -> Tensor:
    return F.avg_pool2d(_padded(maps, 2), 5, 1)


def _windowed_cosines(side: int) -> Tensor:
    """A cosine transform under a Hann window, which keeps the level of white noise."""
    angles = (torch.arange(side) + 0.5) * torch.pi / side
    rows = torch.cos(torch.arange(side)[:, None] * angles) * angles.sin().square()
    return rows * (16 / 3 / side) ** 0.5


class Mapper(nn.Module):
    cosines: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        inputs = SCALES * FILTERS + channels + 1 + CUES + 1 + BAND_FEATURES + SCALES * SKEWS
        self.register_buffer("cosines", _windowed_cosines(MAP_ALIGNMENT), persistent=False)
        self.bands = nn.Sequential(
            nn.Conv2d(2 * BANDS**2, CELL_WIDTH, 1), nn.SiLU(), nn.Conv2d(CELL_WIDTH, 1 + BAND_FEATURES, 1)
        )
        self.filters = nn.Parameter(torch.randn(SCALES * FILTERS, channels, 4, 4) / (4 * channels**0.5))
        self.cells = nn.Sequential(
            nn.Conv2d(inputs, WIDTH, 2, 2), nn.SiLU(), nn.Conv2d(WIDTH, WIDTH, 1), nn.SiLU()
        )
        self.attention = nn.Conv2d(WIDTH, HEADS * (HEAD_WIDTH + 1), 1)
        self.summary = nn.Sequential(
            nn.Linear(HEADS * (HEAD_WIDTH + 1), WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU()
        )
        self.whole = nn.Linear(WIDTH, SPECTRUM_SIZE)
        self.fine, self.coarse = nn.Conv2d(inputs, CELL_WIDTH, 1), nn.Conv2d(WIDTH, CELL_WIDTH, 1)
        self.vote = nn.Conv2d(CELL_WIDTH, VOTE, 1)
        self.hearing = nn.Conv2d(CELL_WIDTH + POLLS * VOTE + 1, CELL_WIDTH, 1)
        self.context = nn.Linear(WIDTH, CELL_WIDTH)
        self.verdict = nn.Sequential(
            nn.SiLU(),
            nn.Conv2d(CELL_WIDTH, 16, 3),
            nn.SiLU(),
            nn.Conv2d(16, POLLS + 4, 1),
        )

    def hidden_matrices(self) -> list[nn.Parameter]:
        names = "cells.0", "cells.2", "summary.0", "summary.2", "fine", "coarse", "hearing", "context"
        return [self.get_parameter(f"{name}.weight") for name in (*names, "verdict.1")]

    def forward(self, image: Tensor, limits: Tensor, pictures: int = 1) -> tuple[Tensor, Tensor]:
        """A spectrum for each of `pictures` equal runs of the batch, and each cell's log level.

        The values fill about 0..1, and the sides are multiples of MAP_ALIGNMENT.
        """

        def by_picture(maps: Tensor) -> Tensor:
            return maps.permute(0, 2, 3, 1).reshape(pictures, -1, maps.shape[1])

        def by_view(values: Tensor) -> Tensor:
            return values.repeat_interleave(len(image) // pictures, 0) if pictures > 1 else values

        with torch.autocast(image.device.type, enabled=False):
            features, activity, floor, brightness = self._describe_cells(image, limits)
            coarse = self.cells(features)

            heads = by_picture(self.attention(coarse)).reshape(pictures, -1, HEADS, HEAD_WIDTH + 1)
            estimates = by_picture(F.avg_pool2d(activity, 2))[..., None] + 4 + heads[..., 1:2]
            pooled = (heads[..., :1].softmax(1) * torch.cat([estimates, heads[..., 1:]], 3)).sum(1)
            # Levels count against the first head's, so that faint noise is described as strong noise is.
            overall = pooled[:, 0, :1]
            levels = (pooled[..., :1] - overall[..., None]).clamp(-3, 3) + overall[..., None].clamp_min(-4)
            summary = self.summary(torch.cat([levels, pooled[..., 1:]], 2).flatten(1))
            whole = self.whole(summary)
            spectrum = torch.cat([whole[:, 1:], torch.ones_like(overall)], 1)
            overall = by_view(whole[:, :1] + overall - 4)[..., None, None]

            cells = F.silu(self.fine(features) + _enlarged(self.coarse(coarse), 2))
            sureness, correction, remarks = self.vote(cells).split([1, 1, VOTE - 2], 1)
            own, weight = activity + correction, torch.exp(7 * torch.tanh(sureness / 4))
            votes = weight * torch.cat([torch.ones_like(own), own, remarks], 1)

            centres = torch.arange(BRIGHTNESS_BINS, device=image.device)
            shade = by_picture(brightness.clamp(0, 1) ** (1 / 3)) * (BRIGHTNESS_BINS - 1)
            bins, listed = F.relu(1 - (shade - centres).abs()), by_picture(votes)
            alike = bins @ (bins.transpose(1, 2) @ listed / (bins.sum(1)[..., None] + 1e-3))
            polls = [
                _local_mean(votes),
                _enlarged(_local_mean(F.avg_pool2d(votes, 4)), 4, "bilinear"),
                alike.reshape(votes.permute(0, 2, 3, 1).shape).permute(0, 3, 1, 2),
                by_view(listed.mean(1))[..., None, None].expand_as(votes),
            ]
            heard, candidates = [cells, _softly_limited(overall - own)], [own, overall.expand_as(own)]
            for poll in polls:
                turnout = poll[:, :1]
                means = poll[:, 1:] / turnout
                candidates.append(means[:, :1])
                heard += [_softly_limited(means[:, :1] - own), torch.log(turnout) / 3, means[:, 1:]]
            candidates.append(floor)
            context = by_view(self.context(summary))[..., None, None]
            verdict = self.verdict(_padded(self.hearing(torch.cat(heard, 1)) + context, 1))
            chosen = (verdict[:, 1:].softmax(1) * torch.cat(candidates, 1)).sum(1, keepdim=True)
            return spectrum, chosen + verdict[:, :1]

    def _describe_cells(self, image: Tensor, limits: Tensor) -> tuple[Tensor, ...]:
        """By cell: features, the log deviations of the finest detail and spectral floor, and brightness."""
        energies, skews, pyramid = [], [], [image]
        for scale, filters in enumerate(without_mean(self.filters).split(FILTERS)):
            responses = F.conv2d(pad_edges(pyramid[-1]), filters * 2**scale, None, 2)
            energies.append(F.avg_pool2d(responses * responses, CELL >> (scale + 1)))
            signed = F.avg_pool2d(responses[:, :SKEWS] * responses[:, :SKEWS].abs(), CELL >> (scale + 1))
            skews.append(signed / (energies[-1][:, :SKEWS] + 1e-12))
            pyramid.append(F.avg_pool2d(pyramid[-1], 2))
        colour = pyramid[-1]
        brightness = colour.mean(1, keepdim=True)
        rounding = (1e-6 * brightness).square()  # of float32, which would pass for noise in a blank cell
        deviations = _log_deviation(torch.cat(energies, 1) + rounding)
        activity = deviations[:, :FILTERS].mean(1, keepdim=True)

        middle = image[:, image.shape[1] // 2, None]
        low, high = limits[:, :1, None, None], limits[:, 1:, None, None]
        clipped = [F.avg_pool2d(at.float(), CELL) * 2 for at in (middle <= low, middle >= high)]
        cues = _log_deviation(_cue_energies(middle) + rounding)
        floor, bands = self._describe_blocks(middle).split([1, BAND_FEATURES], 1)
        features = [
            (deviations - activity).clamp(-3, 3) * 2,
            (activity + 4).clamp(-4, 4),
            colour.clamp(-0.25, 1.25) * 4 - 2,
            (cues - activity).clamp(-4, 3),
            *clipped,
            (floor - activity).clamp(-4, 4),
            bands,
            *skews,
        ]
        return torch.cat(features, 1), activity, floor, brightness

    def _describe_blocks(self, plane: Tensor) -> Tensor:
        """By cell: the log deviation at the floor of the spectrum, then features of its shape and gaps."""
        side, (height, width) = MAP_ALIGNMENT, plane.shape[2:]
        plane = plane - _enlarged(F.avg_pool2d(plane, side), side)
        across = (plane.reshape(-1, side) @ self.cosines.T).reshape(-1, side, width)
        power = F.avg_pool2d((self.cosines @ across).square().reshape(-1, 1, height, width), 2)
        band = side // 2 // BANDS
        typical, total = F.avg_pool2d(_log_deviation(power), band), _log_deviation(F.avg_pool2d(power, band))
        typical, total = (F.pixel_unshuffle(maps, BANDS) for maps in (typical, total))
        floor = typical.mean(1, keepdim=True)
        found = self.bands(torch.cat([(typical - floor).clamp(-4, 4), 2 * (total - typical).clamp_max(3)], 1))
        return _enlarged(torch.cat([floor + found[:, :1], found[:, 1:]], 1), side // CELL, "bilinear")


def _cue_energies(plane: Tensor) -> Tensor:
    """What filter energies miss: how evenly fine detail fills a cell, and offsets of rows and columns."""
    signs = plane.new_tensor([[[[1, -1], [-1, 1]]], [[[1, 1], [-1, -1]]], [[[1, -1], [1, -1]]]]) / 2
    diagonal, down, across = F.conv2d(plane, signs, None, 2).split(1, 1)
    size = diagonal.abs()
    quarters = F.avg_pool2d(size, 2)
    rows, columns = F.avg_pool2d(down, (1, 4)), F.avg_pool2d(across, (4, 1))
    return torch.cat(
        [
            F.avg_pool2d(quarters, 2).square(),
            F.max_pool2d(-quarters, 2).square(),
            F.max_pool2d(size, 4).square() / 4,
            F.avg_pool2d(size.sqrt(), 4).square().square(),
            F.avg_pool2d(rows * rows, (4, 1)) * 4,
            F.avg_pool2d(columns * columns, (1, 4)) * 4,
        ],
        1,
    )


def _softly_limited(difference: Tensor) -> Tensor:
    return 4 * torch.tanh(difference / 2)
