"""Decides how a plane meets a network: which part, which weights, on what scale, with how much noise."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from degrain.core.pixels import nominal_peak, thinned
from degrain.core.types import Floats, Pixels
from degrain.errors import InputError
from degrain.models.catalog import Model, choose_model
from degrain.noise import combined_level, profile_level, white_profile
from degrain.pipeline.clipping import Clipping
from degrain.pipeline.content import find_content
from degrain.pipeline.impulses import Impulses, find_impulses
from degrain.pipeline.noise_map import Mapper, NoiseMap, measured_map, stated_map
from degrain.pipeline.patches import meter_patches
from degrain.pipeline.scale import Scale, find_scale, unit_scale
from degrain.pipeline.stabilising import RootCurve, find_curve
from degrain.pipeline.tiling import Box, reflect_to

MOST_STRETCH = 4
"""The most that contrast is raised to bring weak noise up to a model's range."""
FEW_COUNTS = 0.3
"""With noise of this share of the mean above black, a network's slight bias would show in measurements."""


class Meters(Protocol):
    models: list[Model]

    def profile(self, model: Model, patches: Floats) -> Floats:
        """The profile that a model which takes one finds in NCHW patches."""

    def mapper(self, model: Model, channels: int) -> Mapper:
        """A model's mapper, or else that of `fast` for pictures with so many channels."""


@dataclass(frozen=True)
class Calibration:
    """All that the tiles of one plane share."""

    frame: Box
    """The part of the plane that is denoised."""
    channels: int
    """How many of the plane's channels the network sees: one, if all are equal."""
    model: Model
    scale: Scale
    noise: float | None
    """Its RMS in the picture's units, if that was stated or had to be measured."""
    maps: tuple[NoiseMap, ...] = ()
    """For a network that takes a map: one, or one for each colour if its weights are grey."""
    impulses: tuple[Impulses, ...] = ()
    """Likewise, where the noise was measured."""
    curve: RootCurve | None = None
    """What the values pass through on their way to the network, if their noise calls for it."""
    profile: Floats | None = None
    """For a network that takes a profile."""
    keeps_mean: bool = False
    """Whether the mean of the removed noise is put back."""
    few_counts: bool = False
    """Whether its zeros are photons that never came, and not values that were clipped."""
    merged: Floats | None = None
    """The frame averaged with its neighbours, CHW on the network's scale. The maps are then of its noise."""
    clipping: tuple[Clipping, ...] = ()
    """For each map of such an average."""

    def content(self, plane: Pixels) -> Pixels:
        return plane[self.frame.slices][..., : self.channels]

    def guide(self, part: int, tile: Box) -> tuple[Floats, ...]:
        """What the network is told about a tile, whose box counts from the frame's corner."""
        if self.maps:
            return self.maps[part].guide(tile)
        return () if self.profile is None else (self.profile,)

    def mended(self, part: int, batch: Floats, tile: Box) -> Floats:
        """What the network sees in place of a batch."""
        if self.merged is not None:
            merged = np.split(self.merged, len(self.maps))[part][:, *tile.slices]
            batch = reflect_to(merged, tile.height, tile.width)[None]
        return self.impulses[part].mended(batch, tile) if self.impulses else batch

    def mean_of(self, noise: Floats, content: Pixels) -> Floats:
        """The mean of the HW noise of a whole frame, shared among its pixels as the noise itself is."""
        shares = self.maps[0].by_pixel(*noise.shape) if self.maps else np.ones_like(noise)
        if (hidden := self.scale.hidden(content[..., 0])) is not None:
            noise, shares = np.where(hidden, 0, noise), np.where(hidden, 0, shares)
        return shares * np.float32(noise.sum(dtype=np.float64) / (shares.sum(dtype=np.float64) or 1))

    def stronger(self, factor: float) -> "Calibration":
        """As if the noise were so many times as strong."""
        shift = np.float32(math.log(factor))
        if self.maps:
            return replace(self, maps=tuple(replace(m, log_levels=m.log_levels + shift) for m in self.maps))
        if self.profile is not None:
            return replace(self, profile=np.r_[self.profile[:1] + shift, self.profile[1:]])
        raise InputError("this model judges the noise for itself, so its strength cannot be above 1")


def calibrate(plane: Pixels, sigma: float | None, meters: Meters) -> Calibration | None:
    """Calibrate an HWC plane from its own values alone, or give None if it cannot hold noise."""
    if sigma == 0 or (found := find_content(plane)) is None:
        return None
    frame, content = found
    scale = find_scale(content)
    unit = unit_scale(scale, content.dtype)
    model = choose_model(meters.models, content.shape[2], sigma and float(sigma / unit.span * 255))
    if content.shape[2] < model.card.channels and not model.card.guide:
        # Noise that is equal in all three channels would pass for the picture.
        raise InputError(f"the weights in {model.folder.name} clean only colour pictures: use grey ones")
    # A grey plane that is not an ordinary picture is a measurement, in which a network's bias would show.
    keeps_mean = content.shape[2] == 1 and (unit.offset, unit.span) != (0, nominal_peak(content.dtype))
    calibration = Calibration(frame, content.shape[2], model, scale, sigma, keeps_mean=keeps_mean)
    if model.card.takes_map:
        return _with_maps(calibration, content, meters)
    return _on_unit_scale(replace(calibration, scale=unit), content, meters)


def noise_level(plane: Pixels, calibration: Calibration | None, meters: Meters) -> float:
    """The RMS of a plane's noise in its own units, whether or not its model measures any."""
    if calibration is None:
        return 0.0
    if calibration.noise is not None:
        return calibration.noise
    content = calibration.content(plane)
    scale = find_scale(content)
    mapper = meters.mapper(calibration.model, content.shape[2])
    return measured_map(content, scale, mapper).rms * float(scale.span)


def _with_maps(calibration: Calibration, content: Pixels, meters: Meters) -> Calibration:
    scale, sigma, channels = calibration.scale, calibration.noise, calibration.model.card.channels
    parts = np.dsplit(content, max(content.shape[2] // channels, 1))
    measure = partial(measured_map, scale=scale, mapper=meters.mapper(calibration.model, channels))
    if sigma is not None:
        stated = stated_map(sigma, content.shape, scale)
        if content.shape[2] < channels:  # noise repeated in three channels is no longer white
            stated = replace(stated, spectrum=measure(content).spectrum)
        return replace(calibration, maps=(stated,) * len(parts))
    maps = tuple(map(measure, parts))
    impulses = tuple(find_impulses(part, scale, found) for part, found in zip(parts, maps, strict=True))
    level = combined_level([found.rms for found in maps])
    few = content.shape[2] == 1 and level > FEW_COUNTS * scale.to_network(thinned(content)).mean()
    noise = level * float(scale.span)
    curve = find_curve(content, scale, maps[0]) if content.shape[2] == 1 else None
    calibration = replace(calibration, keeps_mean=True, few_counts=True) if few else calibration
    return replace(calibration, noise=noise, maps=maps, impulses=impulses, curve=curve)


def _on_unit_scale(calibration: Calibration, content: Pixels, meters: Meters) -> Calibration:
    """For a network that knows pictures in 0..1, with noise in its card's range."""
    model, scale, noise = calibration.model, calibration.scale, calibration.noise
    profile = None
    if noise is not None:
        level, (weakest, strongest) = float(noise / scale.span * 255), model.card.sigma_range
        fitted = min(max(level, min(weakest, level * MOST_STRETCH)), strongest)
        if fitted > 0 and not math.isclose(fitted, level, rel_tol=1e-4):
            scale, level = scale.widened(level / fitted), fitted
        if model.card.takes_profile:
            profile = white_profile(level / 255)
            if content.shape[2] < model.card.channels:
                profile[1:] = meters.profile(model, meter_patches(content, scale))[1:]
    elif model.card.takes_profile:
        profile = meters.profile(model, meter_patches(content, scale))
        noise = profile_level(profile) * float(scale.span)
    return replace(calibration, scale=scale, noise=noise, profile=profile)
