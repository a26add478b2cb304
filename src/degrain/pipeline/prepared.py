"""Denoises the planes of one channel, each as its own noise demands."""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from degrain.core.pixels import as_dtype, as_hwc, as_pixels, split_mask, strips
from degrain.core.stack import Plane
from degrain.core.types import NETWORK_COLOURS, Floats, Pixels, Progress
from degrain.errors import InputError
from degrain.noise import combined_level
from degrain.pipeline import masks, rounding
from degrain.pipeline.calibration import Calibration, calibrate, noise_level
from degrain.pipeline.controls import Controls, check_sigma
from degrain.pipeline.neighbours.merging import with_neighbours
from degrain.pipeline.running import Runner
from degrain.pipeline.tiling import Box


class Prepared:
    """A model that has measured one picture, or samples of one channel. Made by `Denoiser.prepare`.

    No result depends on the samples, which are just not measured again. It keeps none of them, is
    thread-safe, and pickles.
    """

    noise: float
    """The RMS of the samples' noise in their units: sigma if that was given, else as measured."""

    def __init__(self, runner: Runner, planes: Sequence[ArrayLike], sigma: float | None) -> None:
        check_sigma(sigma)
        self._runner, self._sigma = runner, None if sigma is None else float(sigma)
        self._known: dict[int, Calibration | None] = {}
        samples, levels = [as_hwc(plane) for plane in planes], []
        for sample in samples if sigma is None else ():
            self._known[_digest(sample)] = calibration = calibrate(sample, None, runner)
            if calibration is not None:
                levels.append(noise_level(sample, calibration, runner))
        self.noise = self._sigma or combined_level(levels)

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
            calibration = None if controls.keep_everything else self.calibrate(source)
            self.denoise_into(source, calibration, np.atleast_3d(out), controls, progress, threads)
        return masks.masked_like(result, image)

    def removed(self, plane: ArrayLike, region: tuple[int, int, int, int] | None = None) -> Floats:
        """The noise removed at full strength from (top, left, height, width), in the image's units.

        Where a whole grey plane keeps its mean, a part of it lacks that small correction.
        """
        source = as_hwc(plane)
        whole = Box(0, 0, *source.shape[:2])
        wanted = whole if region is None else Box(*region)
        if wanted.overlap(whole) != wanted:
            raise InputError(f"the region {region} is not inside a picture of shape {source.shape[:2]}")
        result = self.removed_within(source, self.calibrate(source), wanted)
        return result[..., 0] if np.ndim(plane) == 2 else result

    def calibrate(self, plane: Pixels) -> Calibration | None:
        """The calibration of an HWC plane, or None if it has no noise."""
        # Only its values can tell a sample: its buffer may have been refilled.
        if self._known and (digest := _digest(plane)) in self._known:
            return self._known[digest]
        return calibrate(plane, self._sigma, self._runner)

    def noise_of(self, plane: Pixels, calibration: Calibration | None) -> float:
        """The RMS of an HWC plane's noise in its units: sigma if that was given, else as measured."""
        return self._sigma or noise_level(plane, calibration, self._runner)

    @property
    def takes_neighbours(self) -> bool:
        """Only a network that takes a map can be told how much noise an average has left in each place."""
        return self._sigma != 0 and any(model.card.takes_map for model in self._runner.models)

    def merged(
        self,
        plane: Pixels,
        calibration: Calibration | None,
        neighbours: Sequence[Pixels],
        progress: Progress = lambda share: None,
        threads: int | None = None,
    ) -> Calibration | None:
        """A plane's calibration with what its neighbours add. All are HWC."""
        return calibration and with_neighbours(
            plane, calibration, neighbours, self._runner, threads, progress
        )

    def denoise_into(
        self,
        plane: Pixels,
        calibration: Calibration | None,
        out: Pixels,
        controls: Controls,
        progress: Progress | None,
        threads: int | None,
    ) -> None:
        """Like `denoise`, from an HWC array that is calibrated already into another."""
        dither = rounding.Dither.of(plane)

        def store(box: Box, values: Pixels, removed: Pixels) -> None:
            dither.subtract(values, removed, out[box.slices].transpose(2, 0, 1), box.top, box.left)

        whole = Box(0, 0, *plane.shape[:2])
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


def _digest(plane: Pixels) -> int:
    digest = zlib.crc32(f"{plane.dtype.str}{plane.shape}".encode())
    for rows in strips(plane):
        digest = zlib.crc32(plane[rows].tobytes(), digest)
    return digest
