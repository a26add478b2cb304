"""Small networks in NumPy, for tests of everything around a backend."""

import numpy as np

from degrain.core.types import Geometry
from degrain.models.card import Card, write_card
from degrain.noise import white_profile
from degrain.pipeline.denoiser import Denoiser


class BoxBlur:
    """A mean over (2 radius + 1)² pixels with zero padding, plus a pattern on the stride grid."""

    def __init__(self, radius=2, alignment=1):
        self.radius, self.alignment = radius, alignment
        self.calls, self.measured = [], []

    def __call__(self, batch, profile=None):
        assert batch.dtype == np.float32
        assert np.isfinite(batch).all()
        assert batch.shape[2] % self.alignment == batch.shape[3] % self.alignment == 0
        self.calls.append((batch.copy(), profile))
        side, (height, width) = 2 * self.radius + 1, batch.shape[2:]
        padded = np.pad(batch, [(0, 0), (0, 0), (self.radius,) * 2, (self.radius,) * 2])
        rows = sum(padded[:, :, i : i + height] for i in range(side))
        mean = sum(rows[..., i : i + width] for i in range(side)) / side**2
        pattern = np.add.outer(np.arange(height) % self.alignment, np.arange(width) % self.alignment)
        return (mean + pattern * 1e-3).astype(np.float32)

    def measure(self, patches):
        self.measured.append(patches)
        return [white_profile(np.diff(patches).std() / np.sqrt(2))[None]]


def make_card(channels=1, geometry=None, **fields):
    defaults = {"takes_profile": True, "sigma_range": (0, 75), "graphs": {"float": "float.onnx"}}
    return Card("blur", {}, channels, geometry or Geometry(1, 2), **defaults | fields)


def make_folder(folder, **fields):
    folder.mkdir(parents=True)
    (folder / "float.onnx").touch()
    write_card(folder, make_card(**fields))
    return folder


def blur_denoiser(channels=1, radius=2, alignment=1, threads=1, **fields):
    """A Denoiser and the stand-in backend inside it."""
    backend = BoxBlur(radius, alignment)
    card = make_card(channels, Geometry(alignment, radius), **fields)
    return Denoiser.from_backend(backend, card, threads=threads), backend


def noisy_ramp(shape, dtype=np.float32, low=0.0, high=1.0, sigma=0.05, seed=0):
    ramp = np.linspace(0.2, 0.8, shape[1]).reshape(-1, *[1] * (len(shape) - 2))
    values = (ramp + np.random.default_rng(seed).normal(0, sigma, shape)).clip(0, 1)
    return (low + values * (high - low)).astype(dtype)
