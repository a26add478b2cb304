"""Denoises the planes of one channel, on a value scale that is fixed once."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from degrain.core.types import Floats, Progress
from degrain.errors import InputError, ModelError
from degrain.noise import profile_level, white_profile
from degrain.pipeline.controls import Controls, check_sigma
from degrain.pipeline.engine import Engine
from degrain.pipeline.pixels import Pixels, as_plane, find_content, strips, thinned
from degrain.pipeline.sampling import PATCHES, meter_patches
from degrain.pipeline.scale import Scale, find_scale, subtract
from degrain.pipeline.tiling import Box, TiledRun

MOST_STRETCH = 4
"""The most that contrast is raised to bring weak noise up to a model's range."""


class Engines(Protocol):
    """What a Prepared needs of its Denoiser."""

    threads: int

    def engine(self, channels: int, sigma: float | None) -> Engine: ...

    def meter(self, channels: int) -> Engine: ...


@dataclass(frozen=True)
class _Setting:
    """All that the tiles of one plane share."""

    engine: Engine
    scale: Scale
    profile: Floats | None
    measured: float | None
    """The noise that the weights' own meter found, in the picture's units."""


class Prepared:
    """A model fitted to one picture, or to one channel of a stack. Made by `Denoiser.prepare`; thread-safe.

    A stack has one value scale, so that nothing flickers, but its noise is measured on each plane, as deep
    planes can be much noisier than shallow ones.
    """

    def __init__(self, engines: Engines, planes: Sequence[ArrayLike], sigma: float | None) -> None:
        check_sigma(sigma)
        if len(planes) == 0:
            raise InputError("prepare needs at least one plane")
        samples = [as_plane(plane) for plane in planes]
        self._engines = engines
        self._sigma = None if sigma is None else float(sigma)
        self._dtype = samples[0].dtype
        self._is_stack = len(samples) > 1
        self._contents = [found[1] for found in map(find_content, samples) if found]
        self._scale = find_scale(self._contents) if self._contents else None

    @cached_property
    def noise(self) -> float:
        """The RMS of the noise in the image's units: sigma if that was given, else as measured."""
        if self._sigma is not None or self._scale is None:
            return self._sigma or 0.0
        if not self._is_stack and self._own_setting.measured is not None:
            return self._own_setting.measured
        count = max(PATCHES // len(self._contents), 16)
        levels = [self._measure_level(plane, self._scale, count) for plane in self._contents]
        return math.sqrt(np.mean(np.square(levels))) * float(self._scale.span)

    def denoise(
        self,
        plane: ArrayLike,
        *,
        strength: float = 1.0,
        luma: float = 1.0,
        chroma: float = 1.0,
        progress: Progress | None = None,
        threads: int | None = None,
    ) -> Pixels:
        """A denoised copy of one plane. A caller that runs planes side by side passes `threads=1`."""
        controls = Controls(strength, luma, chroma)
        source = as_plane(plane)
        result = np.empty(source.shape, source.dtype)
        self.denoise_into(source, result, controls, progress, threads)
        return result.reshape(np.shape(plane))

    def denoise_into(
        self, plane: Pixels, out: Pixels, controls: Controls, progress: Progress | None, threads: int | None
    ) -> None:
        """Like `denoise`, from one HWC array into another."""

        def store(box: Box, values: Pixels, removed: Pixels) -> None:
            subtract(values, removed, out[box.slices].transpose(2, 0, 1))

        whole = Box(0, 0, *plane.shape[:2])
        found = None if controls.keep_everything or self._sigma == 0 else find_content(plane)
        if found is None or found[0] != whole:
            out[...] = plane
        if found is not None:
            self._run(*found, whole, controls, store, progress, threads)
        elif progress:
            progress(1.0)

    def removed(self, plane: ArrayLike, region: tuple[int, int, int, int] | None = None) -> Floats:
        """The noise removed at full strength from (top, left, height, width), in the image's units.

        A part of a stretched grey plane lacks the small constant that keeps the whole plane's mean.
        """
        source = as_plane(plane)
        whole = Box(0, 0, *source.shape[:2])
        wanted = whole if region is None else Box(*region)
        if wanted.overlap(whole) != wanted:
            raise InputError(f"the region {region} is not inside a picture of shape {source.shape[:2]}")
        result = np.zeros((wanted.height, wanted.width, source.shape[2]), np.float32)

        def store(box: Box, values: Pixels, removed: Pixels) -> None:
            result[box.within(wanted).slices] = removed.transpose(1, 2, 0)

        if self._sigma != 0 and (found := find_content(source)):
            self._run(*found, wanted, Controls(), store, None, None)
        return result[..., 0] if np.ndim(plane) == 2 else result

    def _run(
        self,
        frame: Box,
        content: Pixels,
        region: Box,
        controls: Controls,
        store: Callable[[Box, Pixels, Pixels], None],
        progress: Progress | None,
        threads: int | None,
    ) -> None:
        """Hand `store` each strip of the region: its place in the plane, its values and its noise, CHW."""
        if content.dtype != self._dtype:
            raise InputError(f"this plane is {content.dtype}, but those prepared for were {self._dtype}")
        region = region.overlap(frame).within(frame)
        if not (region.height and region.width):
            return
        setting = self._setting_for(content)
        engine, scale = setting.engine, setting.scale

        def write(box: Box, noise: Floats) -> None:
            if not math.isfinite(noise.sum()):
                raise ModelError("the model gave values that are not finite: its weights are damaged")
            part = content[box.slices]
            for rows in strips(part):
                values = part[rows].transpose(2, 0, 1)
                controls.apply(noise[:, rows])
                place = Box(frame.top + box.top + rows.start, frame.left + box.left, *values.shape[1:])
                store(place, values, scale.to_units(noise[:, rows], values))

        # Networks dim sparse, low-count pictures by a few percent, which measurements must not suffer.
        keeps_mean = scale.stretched and content.shape == (region.height, region.width, 1)
        held = np.empty((1, *content.shape[:2]) if keeps_mean else 0, np.float32)

        def hold(box: Box, noise: Floats) -> None:
            held[:, *box.slices] = noise

        engine.run(
            TiledRun(
                shape=(frame.height, frame.width),
                region=region,
                read=lambda box: scale.to_network(content[box.slices]),
                network=lambda batch: engine.denoise(batch, setting.profile),
                write=hold if keeps_mean else write,
                workers=threads or self._engines.threads,
                progress=progress or (lambda share: None),
            )
        )
        if keeps_mean:
            hidden = scale.outliers(content[..., 0])
            if hidden is None or not hidden.all():
                held -= np.float32(held[0].mean(dtype=np.float64, where=True if hidden is None else ~hidden))
            write(region, held)

    def _setting_for(self, content: Pixels) -> _Setting:
        scale = self._scale
        if scale is None:
            return self._settle(content, find_scale([content]))
        if not self._is_stack and _is_same_view(content, self._contents[0]):
            return self._own_setting
        # A plane far brighter than every sample, such as a flash, would be hidden from the network.
        outliers = scale.outliers(thinned(content))
        if outliers is not None and outliers.mean() > 0.02:
            own = find_scale([content])
            if scale.outliers(np.array([own.offset, own.offset + own.span])) is not None:
                scale = own
        return self._settle(content, scale)

    @cached_property
    def _own_setting(self) -> _Setting:
        assert self._scale is not None
        return self._settle(self._contents[0], self._scale)

    def _settle(self, content: Pixels, scale: Scale) -> _Setting:
        """Choose the weights, bring the noise into their range, and describe it to them."""
        channels = content.shape[2]
        level = None if self._sigma is None else float(self._sigma / scale.span * 255)
        engine = self._engines.engine(channels, level)
        weakest, strongest = engine.card.sigma_range
        profile = measured = None
        if level is not None:
            fitted = min(max(level, min(weakest, level * MOST_STRETCH)), strongest)
            if fitted > 0 and not math.isclose(fitted, level, rel_tol=1e-4):
                scale, level = scale.widened(level / fitted), fitted
            if engine.card.takes_profile:
                profile = white_profile(level / 255)
                if channels < engine.card.channels:  # noise repeated in three channels is no longer white
                    profile[1:] = engine.measure(meter_patches(content, scale))[1:]
        else:
            rough = float(scale.rough_noise / scale.span * 255)
            if rough > 1.1 * strongest > 0:
                scale = scale.widened(rough / strongest)
            if engine.card.takes_profile:
                profile = engine.measure(meter_patches(content, scale))
                measured = profile_level(profile) * float(scale.span)
        return _Setting(engine, scale, profile, measured)

    def _measure_level(self, content: Pixels, scale: Scale, patches: int = PATCHES) -> float:
        meter = self._engines.meter(content.shape[2])
        return profile_level(meter.measure(meter_patches(content, scale, patches)))


def _is_same_view(a: Pixels, b: Pixels) -> bool:
    return a.__array_interface__ == b.__array_interface__
