"""Writes a network as a model folder, and checks that the folder gives what the network gives."""

import copy
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from degrain.backends.cpu import OnnxBackend
from degrain.backends.cuda import TorchBackend
from degrain.core.types import Floats, round_up
from degrain.errors import FileError, ModelError
from degrain.models.card import CARD_FILE, Card, read_card, write_card
from degrain.networks import build
from degrain.networks.base import Network
from degrain.networks.storage import encode, load_network
from degrain.noise import METER_PATCH, white_profile
from degrain.training.export_onnx import link_weights, trace

TRACE_SIZE, CHECK_SIZE = (128, 128), (37, 53)
CHECK_SIGMA = 25 / 255
FLOAT_TOLERANCE = 1e-3
"""For the worst pixel, as a share of the range."""
ROUNDED_TOLERANCE = 0.1
"""For the RMS that fewer bits may change, as a share of the noise."""


def write_model(
    network: Network,
    folder: str | os.PathLike[str],
    *,
    architecture: str,
    arguments: dict[str, Any],
    sigma_range: Sequence[float],
    stages: list[dict[str, Any]],
    family: str = "",
    scores: dict[str, float] | None = None,
    weight_bits: int = 16,
) -> Card:
    """Write `network`, which may be on any device and is left as it is, and return its card.

    The folder appears whole, once it has passed its checks. It may replace a model, but nothing else.
    """
    target = Path(folder).resolve()
    state = network.state_dict()
    weights = encode(state, weight_bits)
    with torch.random.fork_rng(devices=[]):
        exact = build(architecture, network.channels, arguments).eval()
    try:
        exact.load_state_dict(state)
    except RuntimeError as error:
        raise ModelError(f"the network is not a {architecture} with the arguments {arguments}") from error
    card = Card(
        architecture=architecture,
        arguments=copy.deepcopy(arguments),
        channels=exact.channels,
        geometry=exact.geometry,
        takes_profile=exact.takes_profile,
        sigma_range=(float(sigma_range[0]), float(sigma_range[1])),
        graphs={role: f"{role}.onnx" for role in exact.graphs()},
        family=family,
        parameters=sum(parameter.numel() for parameter in exact.parameters()),
        macs_per_pixel=count_macs(exact),
        stages=stages,
        scores={name: float(score) for name, score in (scores or {}).items()},
    )
    try:
        _refuse_other_content(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".export-", dir=target.parent) as scratch:
            draft = Path(scratch) / "new"
            _write_files(draft, card, weights)
            _check(draft, card, exact)
            _swap_in(draft, target)
    except OSError as error:
        raise FileError(f"cannot write the model to {target}: {error.strerror}") from error
    return read_card(target)


def count_macs(network: Network) -> int:
    """Multiply-adds a pixel in the convolutions and matrix products at inference, without tile overlap."""
    inputs = _example(network, "float")
    # The counter does not see inside the fused attention kernels.
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network.graphs()["float"].forward(*inputs.values())
    return round(counter.get_total_flops() / 2 / inputs["image"][0, 0].numel())


def _refuse_other_content(target: Path) -> None:
    if not target.exists() or not (found := {path.name for path in target.iterdir()}):
        return
    try:
        card = read_card(target)
    except ModelError as error:
        raise FileError(f"{target} is not a model, so it is not replaced: choose a new folder") from error
    if others := found - {CARD_FILE, card.weights, *card.graphs.values()}:
        raise FileError(f"{target} holds {min(others)} beside its model, so it is not replaced")


def _swap_in(draft: Path, target: Path) -> None:
    old = draft.with_name("old")
    try:
        if target.exists():
            target.rename(old)
        draft.rename(target)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)


def _write_files(folder: Path, card: Card, weights: bytes) -> None:
    folder.mkdir()
    (folder / card.weights).write_bytes(weights)
    for name in card.graphs.values():
        (folder / name).touch()  # a card is only read beside its graphs
    write_card(folder, card)
    stored = load_network(folder)
    for role, module in stored.graphs().items():
        (folder / card.graphs[role]).write_bytes(_graph(stored, role, module, weights, card.weights))


def _graph(network: Network, role: str, module: nn.Module, weights: bytes, weights_name: str) -> bytes:
    if role == "meter":
        free_axes = {"patches": {0: "count"}}
    else:
        sides = {2: "height", 3: "width"}
        free_axes = {} if network.geometry.tile else {"image": sides, "output": sides}
    model = trace(module, _example(network, role), free_axes)
    link_weights(model, weights, weights_name)
    return model.SerializeToString()


def _example(network: Network, role: str) -> dict[str, Tensor]:
    if role == "meter":
        return {"patches": torch.from_numpy(_noisy_picture(2, network.channels, METER_PATCH, METER_PATCH))}
    inputs = {"image": torch.from_numpy(_noisy_picture(1, network.channels, *_fit(network, TRACE_SIZE)))}
    if network.takes_profile:
        inputs["profile"] = torch.from_numpy(white_profile(CHECK_SIGMA))[None]
    return inputs


def _fit(network: Network, size: tuple[int, int]) -> list[int]:
    geometry = network.geometry
    return [geometry.tile or round_up(side, geometry.alignment) for side in size]


def _noisy_picture(count: int, channels: int, height: int, width: int) -> Floats:
    """Ramps with an edge across them."""
    y, x = np.mgrid[:height, :width]
    clean = 0.2 + 0.3 * x / width + 0.3 * (x > 2 * y)
    noise = np.random.default_rng(0).normal(0, CHECK_SIGMA, (count, channels, height, width))
    return (clean + noise).astype(np.float32)


def _check(folder: Path, card: Card, exact: Network) -> None:
    """Compare the stored weights with the exact ones, then each graph with PyTorch, at another size."""
    stored = TorchBackend(load_network(folder))
    noisy, profile = _noisy_picture(1, card.channels, *_fit(exact, CHECK_SIZE)), white_profile(CHECK_SIGMA)
    expected = stored(noisy, profile)
    rounded_limit = ROUNDED_TOLERANCE * max(CHECK_SIGMA, _rms(expected - noisy))
    _require("the stored weights", _rms(TorchBackend(exact)(noisy, profile) - expected), rounded_limit)

    runtime = OnnxBackend(folder, card, role="float")
    float_limit = FLOAT_TOLERANCE * max(1, np.abs(expected).max())
    _require("the float graph", np.abs(runtime(noisy, profile) - expected).max(), float_limit)
    if "int8" in card.graphs:
        rounded = OnnxBackend(folder, card, role="int8")(noisy, profile)
        _require("the int8 graph", _rms(rounded - expected), rounded_limit)
    if "meter" in card.graphs:
        patches = _noisy_picture(3, card.channels, METER_PATCH, METER_PATCH)
        _require(
            "the meter", np.abs(runtime.measure(patches) - stored.measure(patches)).max(), 10 * float_limit
        )


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def _require(part: str, difference: float, limit: float) -> None:
    if not difference <= limit:  # NaN fails too
        raise ModelError(
            f"the export failed its check, so nothing was written: {part} and PyTorch differ by "
            f"{difference:.2g}, where {limit:.2g} is allowed"
        )
