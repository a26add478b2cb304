"""Denoises the planes of one channel, on a value scale that is fixed once."""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from degrain.core.pixels import as_dtype, as_hwc, as_pixels, split_mask
from degrain.core.stack import Plane
from degrain.core.types import NETWORK_COLOURS, Floats, Pixels, Progress
from degrain.errors import InputError
from degrain.models.catalog import Model
from degrain.pipeline import masks, rounding
from degrain.pipeline.calibration import Calibration, calibrate, channel_scale, noise_level
from degrain.pipeline.content import contents_of
from degrain.pipeline.controls import Controls, check_sigma
from degrain.pipeline.running import Runner
from degrain.pipeline.tiling import Box


class Prepared:
    """A model fitted to one picture, or to one channel of a stack. Made by `Denoiser.prepare`.

    A stack has one value scale, so that nothing flickers, but its noise is measured on each plane, as deep
    planes can be much noisier than shallow ones. It keeps none of the samples, is thread-safe, and pickles.
    """

    noise: float
    """The RMS of the samples' noise in their units: sigma if that was given, else as measured."""

    def __init__(
        self, runner: Runner, planes: Sequence[ArrayLike], sigma: float | None, *, with_noise: bool = True
    ) -> None:
        """A caller that will not read `noise` saves its measuring with `with_noise=False`."""
        check_sigma(sigma)
        if len(planes) == 0:
            raise InputError("prepare needs at least one plane")
        samples = [as_hwc(plane) for plane in planes]
        contents = contents_of(samples)
        self._runner, self._dtype = runner, samples[0].dtype
        self._sigma = None if sigma is None else float(sigma)
        self._scale = channel_scale(contents)
        self._profiles: dict[bytes, Floats] = {}
        self.sample_calibration: Calibration | None = None
        """That of the only sample, if measuring its noise took one."""

        if sigma is not None or self._scale is None:
            self.noise = self._sigma or 0.0
        elif with_noise:
            if len(samples) == 1:
                self.sample_calibration = calibrate(samples[0], self._scale, None, runner.models, self._learn)
            measured = self.sample_calibration.noise if self.sample_calibration else None
            if measured is None:
                measured = noise_level(contents, self._scale, runner.models, runner.measure)
            self.noise = measured

    def denoise(
        self,
        plane: ArrayLike,
        *,
        strength: float = 1.0,
        luma: float = 1.0,
        chroma: float = 1.0,
        dtype: DTypeLike | None = None,
        progress: Progress | None = None,
        threads: int | None = None,
    ) -> Pixels:
        """A denoised copy of one plane. A caller that runs planes side by side passes `threads=1`."""
        controls = Controls(strength, luma, chroma)
        image = as_pixels(plane)
        source, (values, mask) = as_hwc(image), split_mask(image)
        result = np.empty(image.shape, image.dtype if dtype is None else as_dtype(dtype))
        with masks.filling(result, Plane(values, NETWORK_COLOURS[source.shape[2]], mask=mask)) as out:
            self.denoise_into(source, np.atleast_3d(out), controls, progress, threads)
        return masks.masked_like(result, image)

    def removed(self, plane: ArrayLike, region: tuple[int, int, int, int] | None = None) -> Floats:
        """The noise removed at full strength from (top, left, height, width), in the image's units.

        A part of a stretched grey plane lacks the small constant that keeps the whole plane's mean.
        """
        source = as_hwc(plane)
        whole = Box(0, 0, *source.shape[:2])
        wanted = whole if region is None else Box(*region)
        if wanted.overlap(whole) != wanted:
            raise InputError(f"the region {region} is not inside a picture of shape {source.shape[:2]}")
        result = self.removed_within(source, self.calibrate(source), wanted)
        return result[..., 0] if np.ndim(plane) == 2 else result

    def calibrate(self, plane: Pixels) -> Calibration | None:
        """The calibration of an HWC plane on this channel's scale, or None if it has no noise."""
        if plane.dtype != self._dtype:
            raise InputError(f"this plane is {plane.dtype}, but those prepared for were {self._dtype}")
        return calibrate(plane, self._scale, self._sigma, self._runner.models, self._recall)

    def denoise_into(
        self,
        plane: Pixels,
        out: Pixels,
        controls: Controls,
        progress: Progress | None,
        threads: int | None,
        known: Calibration | None = None,
    ) -> None:
        """Like `denoise`, from one HWC array into another. `known` is the plane's calibration, if at hand."""

        dither = rounding.Dither.of(plane)

        def store(box: Box, values: Pixels, removed: Pixels) -> None:
            dither.subtract(values, removed, out[box.slices].transpose(2, 0, 1), box.top, box.left)

        whole = Box(0, 0, *plane.shape[:2])
        calibration = None if controls.keep_everything else known or self.calibrate(plane)
        if calibration is None or calibration.frame != whole:
            out[...] = plane
        if calibration is not None:
            self._runner.run(plane, calibration, whole, controls, store, progress, threads)
        elif progress:
            progress(1.0)

    def removed_within(
        self, plane: Pixels, calibration: Calibration | None, region: Box, progress: Progress | None = None
    ) -> Floats:
        """Like `removed`, for an HWC plane that is calibrated already."""
        result = np.zeros((region.height, region.width, plane.shape[2]), np.float32)

        def store(box: Box, values: Pixels, removed: Pixels) -> None:
            result[box.within(region).slices] = removed.transpose(1, 2, 0)

        if calibration is not None:
            self._runner.run(plane, calibration, region, Controls(), store, progress)
        return result

    def _learn(self, model: Model, patches: Floats) -> Floats:
        return self._profiles.setdefault(_digest(patches), self._runner.measure(model, patches))

    def _recall(self, model: Model, patches: Floats) -> Floats:
        # A photo comes back to be denoised. Only its values can tell: its buffer may have been refilled.
        known = self._profiles.get(_digest(patches)) if self._profiles else None
        return self._runner.measure(model, patches) if known is None else known


def _digest(patches: Floats) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(patches).data).digest()
