"""Checks that a model folder gives what its network gives."""

from pathlib import Path

import numpy as np

from degrain.backends.cpu import OnnxBackend
from degrain.backends.cuda import TorchBackend
from degrain.core.types import Floats
from degrain.errors import ModelError
from degrain.models.card import Card
from degrain.networks.base import Network
from degrain.networks.storage import load_network
from degrain.noise import white_guide
from degrain.training.export.samples import SAMPLE_SIGMA, aligned_size, meter_inputs, noisy_picture

CHECK_SIZE = (37, 53)
FLOAT_TOLERANCE = 1e-3
"""For the worst pixel, as a share of the range."""
ROUNDED_TOLERANCE = 0.1
"""For the RMS that fewer bits may change, as a share of the noise."""


def check_export(folder: Path, card: Card, exact: Network) -> None:
    """Compare the stored weights with the exact ones, then each graph with PyTorch, at another size."""
    stored = TorchBackend(load_network(folder))
    size = aligned_size(exact, CHECK_SIZE)
    noisy, guide = noisy_picture(1, card.channels, *size), white_guide(card.guide, SAMPLE_SIGMA, *size)
    expected = stored(noisy, *guide)
    rounded_limit = ROUNDED_TOLERANCE * max(SAMPLE_SIGMA, _rms(expected - noisy))
    _require("the stored weights", _rms(TorchBackend(exact)(noisy, *guide) - expected), rounded_limit)

    runtime = OnnxBackend(folder, card, role="float")
    float_limit = FLOAT_TOLERANCE * max(1, np.abs(expected).max())
    _require("the float graph", np.abs(runtime(noisy, *guide) - expected).max(), float_limit)
    if "int8" in card.graphs:
        rounded = OnnxBackend(folder, card, role="int8")(noisy, *guide)
        _require("the int8 graph", _rms(rounded - expected), rounded_limit)
    if "meter" in card.graphs:
        inputs = meter_inputs(exact, 3).values()
        for found, wanted in zip(runtime.measure(*inputs), stored.measure(*inputs), strict=True):
            _require("the meter", np.abs(found - wanted).max(), 10 * float_limit)


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def _require(part: str, difference: float, limit: float) -> None:
    if not difference <= limit:  # NaN fails too
        raise ModelError(
            f"the export failed its check, so nothing was written: {part} and PyTorch differ by "
            f"{difference:.2g}, where {limit:.2g} is allowed"
        )
