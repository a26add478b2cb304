"""Decides how a plane meets a network: which part, which weights, on what scale, with how much noise."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from degrain.core.pixels import exact_float, nominal_peak, spread, thinned
from degrain.core.types import Floats, Pixels
from degrain.models.catalog import Model, choose_model
from degrain.noise import profile_level, white_profile
from degrain.pipeline.content import find_content
from degrain.pipeline.patches import PATCHES, meter_patches
from degrain.pipeline.scale import Scale
from degrain.pipeline.tiling import Box

MOST_STRETCH = 4
"""The most that contrast is raised to bring weak noise up to a model's range."""
MIN_CONTRAST = 1 / 3
"""A picture that spans less of its dtype's nominal range than this is stretched."""
MIN_CONTRAST_OF_BYTES = 1 / 8
"""The same for 8-bit pictures, in whatever dtype. A dim one is usually a photo of something dark."""
NOMINAL_SLACK = 0.15
"""How far the local brightness of a 0..1 picture may stray outside that range."""
MARGIN = 0.5
"""Values this far outside the picture's range, beyond what its noise explains, are outliers."""
HIGHLIGHT_ROOM = 3
"""Rare highlights may widen the range by this factor at most, so that they do not flatten the rest."""
MIN_SPAN_IN_SIGMAS = 6
"""A stretch never makes the noise stronger than the inverse of this."""
BLOCK = 8
BLOCKS_A_SIDE = 32

Meter = Callable[[Model, Floats], Floats]
"""Gives the noise profile that a model finds in a batch of patches."""


@dataclass(frozen=True)
class Calibration:
    """All that the tiles of one plane share. It holds none of the plane's pixels."""

    frame: Box
    """The part of the plane that is denoised."""
    channels: int
    """How many of the plane's channels the network sees: one, if all are equal."""
    model: Model
    scale: Scale
    profile: Floats | None
    """The noise, as described to a network that takes a profile."""
    noise: float | None
    """The RMS that the model's own meter found, in the picture's units."""
    keeps_mean: bool
    """Whether the mean of the removed noise is put back."""

    def content(self, plane: Pixels) -> Pixels:
        return plane[self.frame.slices][..., : self.channels]

    def profile_for(self, tiles: list[Box]) -> Floats | None:
        """What the network is told about a batch of tiles, whose boxes count from the frame's corner."""
        return self.profile


def calibrate(
    plane: Pixels, shared: Scale | None, sigma: float | None, models: list[Model], meter: Meter
) -> Calibration | None:
    """Calibrate an HWC plane, or give None if it has no noise. `shared` is the scale of its channel."""
    if sigma == 0 or (found := find_content(plane)) is None:
        return None
    frame, content = found
    channels = content.shape[2]
    scale = plane_scale(content, shared)

    level = None if sigma is None else float(sigma / scale.span * 255)
    model = choose_model(models, channels, level)
    weakest, strongest = model.card.sigma_range
    profile = noise = None
    if level is not None:
        fitted = min(max(level, min(weakest, level * MOST_STRETCH)), strongest)
        if fitted > 0 and not math.isclose(fitted, level, rel_tol=1e-4):
            scale, level = scale.widened(level / fitted), fitted
        if model.card.takes_profile:
            profile = white_profile(level / 255)
            if channels < model.card.channels:  # noise repeated in three channels is no longer white
                profile[1:] = meter(model, meter_patches(content, scale))[1:]
    else:
        rough = float(scale.rough_noise / scale.span * 255)
        if rough > 1.1 * strongest > 0:
            scale = scale.widened(rough / strongest)
        if model.card.takes_profile:
            profile = meter(model, meter_patches(content, scale))
            noise = profile_level(profile) * float(scale.span)

    # Networks dim sparse, low-count pictures by a few percent, which measurements must not suffer.
    keeps_mean = scale.stretched and channels == 1
    return Calibration(frame, channels, model, scale, profile, noise, keeps_mean)


def noise_level(contents: list[Pixels], scale: Scale, models: list[Model], meter: Meter) -> float:
    """The RMS of the noise over the contents of a channel's samples, in their units."""
    count = max(PATCHES // len(contents), 16)
    levels = [
        profile_level(
            meter(choose_model(models, content.shape[2], None), meter_patches(content, scale, count))
        )
        for content in contents
    ]
    return math.sqrt(np.mean(np.square(levels))) * float(scale.span)


def channel_scale(contents: list[Pixels]) -> Scale | None:
    """The scale that the planes of a channel share, from the contents of its samples, if they have any."""
    return find_scale(contents) if contents else None


def plane_scale(content: Pixels, shared: Scale | None) -> Scale:
    """The channel's scale, unless it has none, or would hide this plane (a flash, say) from the network."""
    if shared is None:
        return find_scale([content])
    outliers = shared.outliers(thinned(content))
    if outliers is not None and outliers.mean() > 0.02:
        own = find_scale([content])
        if shared.outliers(np.array([own.offset, own.offset + own.span])) is not None:
            return own
    return shared


def find_scale(planes: list[Pixels]) -> Scale:
    """One scale for HWC planes: the dtype's own for ordinary pictures, else a stretch of the range in use."""
    dtype = planes[0].dtype
    peak = nominal_peak(dtype)
    if peak == 255:
        samples = np.sort(np.concatenate([thinned(plane).ravel() for plane in planes]), kind="stable")
        tail = len(samples) // 200
        if samples[-1 - tail] - samples[tail] >= MIN_CONTRAST_OF_BYTES * peak:
            return Scale(0, peak)

    blocks = _live_blocks(planes)
    if not blocks.size:
        return Scale(0, peak or 1, (np.float64(0), np.float64(peak or 1)))
    a, b, c, d = (blocks[:, y::2, x::2] for y in (0, 1) for x in (0, 1))
    # The middle two of each 2x2 cell: a hot or dead pixel is neither.
    middles = np.minimum(np.maximum(a, b), np.maximum(c, d)) / 2
    middles += np.maximum(np.minimum(a, b), np.minimum(c, d)) / 2
    least, low, high, most = _quantiles(middles, 0, 0.005, 0.995, 1)
    noise = _quantiles(np.abs((a - b) - (c - d)), 0.5)[0] / (2 * 0.6745)
    if high == low:
        low, high = (least, most) if most > least else (blocks.min(), blocks.max())
    top = min(most, low + HIGHLIGHT_ROOM * (high - low))

    if peak is not None and top - low >= _least_contrast(a, peak) * peak:
        darkest, brightest = _quantiles(middles.mean(axis=(1, 2)), 0.02, 0.98)
        if dtype.kind == "u":
            return Scale(0, peak, None, float(noise))
        if darkest >= -NOMINAL_SLACK and brightest <= 1 + NOMINAL_SLACK:
            room = MARGIN + 5 * noise
            return Scale(0, 1, (min(low, 0) - room, max(top, 1) + room), float(noise))

    if 0 <= low <= (top - low) / 4:
        low -= low  # black stays black, and clipping there stays recognisable
    span = max(top - low, MIN_SPAN_IN_SIGMAS * noise) or abs(low) or 1
    room = MARGIN * span + 5 * noise
    return Scale(low, span, (low - room, low + span + room), float(noise), stretched=True)


def _least_contrast(samples: Pixels, peak: int) -> float:
    levels = samples[:, 0, 0].clip(-peak, 2 * peak) * (255 / peak)
    return MIN_CONTRAST_OF_BYTES if np.abs(levels - levels.round()).max() < 1e-3 else MIN_CONTRAST


def _live_blocks(planes: list[Pixels]) -> Pixels:
    """Small grey blocks from all over the planes, without non-finite ones and, if possible, padding."""
    work = np.promote_types(exact_float(planes[0].dtype), np.float64)
    found = []
    for plane in planes:
        if min(plane.shape[:2]) < BLOCK:
            plane = np.pad(plane, [(0, max(BLOCK - side, 0)) for side in plane.shape[:2]] + [(0, 0)], "wrap")
        windows = sliding_window_view(plane, (BLOCK, BLOCK), axis=(0, 1))
        ys, xs = (spread(side, min(BLOCKS_A_SIDE, side // BLOCK + 2)) for side in windows.shape[:2])
        found.append(windows[ys[:, None], xs].reshape(-1, BLOCK, BLOCK))
    blocks = np.concatenate(found)
    finite = np.isfinite(blocks)
    if not (whole := finite.all(axis=(1, 2))).any():
        return np.resize(blocks[finite], (finite.any() * len(blocks), BLOCK, BLOCK)).astype(work)
    # Padding that fills half a block fills one of its sides.
    sides = np.stack([blocks[:, 0], blocks[:, -1], blocks[:, :, 0], blocks[:, :, -1]])
    live = whole & (sides != sides[..., :1]).any(axis=2).all(axis=0)
    return blocks[live if live.sum() * 20 >= whole.sum() else whole].astype(work)


def _quantiles(values: Pixels, *shares: float) -> Pixels:
    ordered = np.sort(values, axis=None)
    return ordered[[round(share * (len(ordered) - 1)) for share in shares]]
