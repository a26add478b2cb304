"""The array API: `denoise`, `load_model` and `estimate_noise`."""

import math
import os
import threading
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from degrain.backends import choose_device, open_backend
from degrain.core.threads import map_in_order, usable_cores
from degrain.core.types import Backend, Progress
from degrain.errors import InputError
from degrain.models.card import Card
from degrain.models.catalog import WEIGHTS, Model, choose_model, find_models
from degrain.pipeline import alpha
from degrain.pipeline.controls import Controls, check_sigma
from degrain.pipeline.engine import GPU_WORKERS, Engine
from degrain.pipeline.pixels import Pixels, as_pixels, split_alpha, split_channels, spread
from degrain.pipeline.prepared import Prepared
from degrain.pipeline.tiling import DEFAULT_OVERLAP

__all__ = ["STACK_SAMPLES", "Denoiser", "Prepared", "denoise", "estimate_noise", "load_model"]

STACK_SAMPLES = 9
"""How many planes, spread through a stack, fix its value scale."""


class Denoiser:
    """A loaded model. It is reusable and thread-safe; call it like `degrain.denoise`."""

    def __init__(
        self,
        models: list[Model],
        open_model: Callable[[Model], Backend],
        *,
        device: str = "cpu",
        threads: int | None = None,
        overlap: int = DEFAULT_OVERLAP,
    ) -> None:
        if threads is not None and not (isinstance(threads, int | np.integer) and threads >= 1):
            raise InputError(f"threads must be a whole number from 1 up, not {threads!r}")
        side = min(model.card.geometry.tile or math.inf for model in models)
        if not (isinstance(overlap, int | np.integer) and 0 <= overlap < side):
            raise InputError(f"overlap must be a whole number of pixels, less than a tile, not {overlap!r}")
        self.models = models
        self.device = device
        self._on_gpu = device.startswith("cuda")
        self.threads = threads or usable_cores()
        if self._on_gpu:
            self.threads = min(self.threads, GPU_WORKERS)
        self.overlap = overlap
        self._open_model = open_model
        self._engines: dict[Path, Engine] = {}
        self._opening = threading.Lock()
        self._slots = threading.Semaphore(self.threads)

    @classmethod
    def from_backend(
        cls,
        backend: Backend,
        card: Card,
        *,
        device: str = "cpu",
        threads: int = 1,
        overlap: int = DEFAULT_OVERLAP,
    ) -> "Denoiser":
        """Wrap a network that is already running. With one thread it is called on the caller's own."""
        return cls(
            [Model(Path(), card)], lambda model: backend, device=device, threads=threads, overlap=overlap
        )

    def denoise(
        self,
        image: ArrayLike,
        *,
        sigma: float | None = None,
        strength: float = 1.0,
        luma: float = 1.0,
        chroma: float = 1.0,
        axes: str | None = None,
        progress: Progress | None = None,
    ) -> Pixels:
        """See `degrain.denoise`. `progress` receives the finished share, on the calling thread."""
        controls = Controls(strength, luma, chroma)
        check_sigma(sigma)
        source = as_pixels(image)
        channels = split_channels(source, axes)
        result = np.empty(source.shape, source.dtype)

        def clean(
            prepared: Prepared, plane: Pixels, out: Pixels, tell: Progress | None, threads: int | None
        ) -> None:
            (colours, opacity), (target, _) = split_alpha(plane), split_alpha(out)
            if opacity is not None:
                out[..., -1] = opacity
            prepared.denoise_into(alpha.continued(colours, opacity), target, controls, tell, threads)
            alpha.restore(target, colours, opacity)

        jobs = []
        for planes, targets in zip(channels, split_channels(result, axes), strict=True):
            prepared = self._prepare_stack(planes, sigma)
            jobs += [partial(clean, prepared, *pair) for pair in zip(planes, targets, strict=True)]

        def report(done: int, share: float) -> None:
            if progress:
                progress((done + share) / len(jobs))

        if self._suits_whole_planes(split_alpha(channels[0][0])[0], len(jobs)):
            for done, _ in enumerate(map_in_order(lambda job: job(None, 1), jobs, self.threads)):
                report(done, 1.0)
        else:
            for done, job in enumerate(jobs):
                job(partial(report, done), None)
        return result

    def prepare(self, planes: Sequence[ArrayLike], *, sigma: float | None = None) -> Prepared:
        """Fix the value scale of one channel from sample planes: a photo, or a few planes of a stack."""
        return Prepared(self, planes, sigma)

    def estimate_noise(self, image: ArrayLike, *, axes: str | None = None) -> float:
        """See `degrain.estimate_noise`."""
        levels = [
            self._prepare_stack(planes, None).noise for planes in split_channels(as_pixels(image), axes)
        ]
        return math.hypot(*levels) / math.sqrt(len(levels))

    def engine(self, channels: int, sigma: float | None) -> Engine:
        """The weights for a picture, opened on first use. Sigma is on the 0-255 scale."""
        model = choose_model(self.models, channels, sigma)
        with self._opening:
            if model.folder not in self._engines:
                self._engines[model.folder] = Engine(
                    self._open_model(model), model.card, self.overlap, self._slots, self._on_gpu
                )
            return self._engines[model.folder]

    def meter(self, channels: int) -> Engine:
        """Weights that can measure noise: this model's own, or else those of `fast`."""
        measures = choose_model(self.models, channels, None).card.takes_profile
        return (self if measures else _shipped("fast", "cpu")).engine(channels, None)

    def _prepare_stack(self, planes: list[Pixels], sigma: float | None) -> Prepared:
        return self.prepare(
            [split_alpha(planes[i])[0] for i in spread(len(planes), STACK_SAMPLES)], sigma=sigma
        )

    def _suits_whole_planes(self, plane: Pixels, count: int) -> bool:
        """Whether each worker should take planes of its own, which need no halo, instead of tiles."""
        if count < 2 * self.threads:
            return False
        engine = self.engine(plane.shape[2], None)
        return plane.shape[0] * plane.shape[1] <= engine.tile_pixels(plane.shape, self.threads)

    __call__ = denoise


def load_model(
    name_or_folder: str | os.PathLike[str] = "fast",
    *,
    device: str = "auto",
    threads: int | None = None,
    precision: str = "auto",
    overlap: int = DEFAULT_OVERLAP,
) -> Denoiser:
    """Load a shipped model by name, or a model folder, to use many times.

    `threads` defaults to the cores that the process may use. `overlap` is for DTNet, whose tiles are blended.
    """

    def open_model(model: Model) -> Backend:
        return open_backend(model.folder, model.card, device=device, threads=1, precision=precision)

    models, device = find_models(name_or_folder), choose_device(device)
    denoiser = Denoiser(models, open_model, device=device, threads=threads, overlap=overlap)
    if len(models) == 1 or precision != "auto":
        denoiser.engine(3, None)  # so that damaged weights or a wrong precision are reported now
    return denoiser


def denoise(
    image: ArrayLike,
    *,
    model: str | os.PathLike[str] = "fast",
    sigma: float | None = None,
    strength: float = 1.0,
    luma: float = 1.0,
    chroma: float = 1.0,
    axes: str | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> Pixels:
    """Return a denoised copy of an integer or float array, with the same shape and dtype.

    `image` is HxW, or HxWxC with RGB order and any alpha last; `axes`, such as "ZYX", names anything else.
    `sigma` is in the image's own units and says that the noise is white and Gaussian; without it the noise
    is measured. `strength`, `luma` and `chroma` run from 0 (keep that noise) to 1 (remove it).

    >>> noisy = np.random.default_rng(0).normal(1000, 50, (64, 64))
    >>> bool(denoise(noisy).std() < 10)
    True
    """
    is_shipped = isinstance(model, str) and find_models(model)[0].folder.parent == WEIGHTS
    denoiser = _shipped(str(model), device) if is_shipped else load_model(model, device=device)
    return denoiser(
        image, sigma=sigma, strength=strength, luma=luma, chroma=chroma, axes=axes, progress=progress
    )


def estimate_noise(image: ArrayLike, *, axes: str | None = None) -> float:
    """The RMS of a picture's noise, of whatever kind, in the image's own units."""
    return _shipped("fast", "cpu").estimate_noise(image, axes=axes)


@cache
def _shipped(name: str, device: str) -> Denoiser:
    # Only shipped models are kept: a user's folder may be rewritten between calls.
    return load_model(name, device=device)
