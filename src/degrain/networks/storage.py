"""The weights file: a network's trainable state, as safetensors. docs/model-format.md describes it."""

import json
import os
import zlib
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from degrain.errors import InputError, ModelError
from degrain.models.catalog import choose_model, find_models
from degrain.networks import build
from degrain.networks.base import Network
from degrain.networks.int8 import WEIGHT_STEPS

State = dict[str, Tensor]

SCALE_SUFFIX = ".scale8"
"""An int8 matrix is multiplied by the tensor with its name and this suffix, which has one value a row."""
SMALLEST_HALF = 4096
"""Smaller tensors stay in float32. They cost little, and include the layers that touch the picture itself."""
SMALLEST_INT8 = 65536


def encode(state: State, weight_bits: int = 16) -> bytes:
    """The weights file of a state dict."""
    return save_with_checksum(pack(state, weight_bits), {})


def decode(weights: bytes) -> State:
    """The float32 state dict in a weights file."""
    packed = safetensors.torch.load(weights)
    verify_checksum(weights)
    return unpack(packed)


def save_with_checksum(tensors: State, metadata: dict[str, str]) -> bytes:
    checksum = _tensor_checksum(safetensors.torch.save(tensors))
    return safetensors.torch.save(tensors, metadata | {"crc32": checksum})


def verify_checksum(weights: bytes) -> None:
    if read_metadata(weights).get("crc32") != _tensor_checksum(weights):
        raise safetensors.SafetensorError("its checksum is wrong")


def read_metadata(weights: bytes) -> dict[str, str]:
    return read_header(weights)[0].get("__metadata__", {})


def read_header(weights: bytes) -> tuple[dict[str, Any], int]:
    """The file's table of tensors, and the position that its offsets count from."""
    end = 8 + int.from_bytes(weights[:8], "little")
    return json.loads(weights[8:end]), end


def _tensor_checksum(weights: bytes) -> str:
    return f"{zlib.crc32(weights[read_header(weights)[1] :]):08x}"


def pack(state: State, weight_bits: int = 16) -> State:
    """The tensors to store for a state dict."""
    if weight_bits not in (8, 16):
        raise InputError(f"weights are stored in 8 or 16 bits, not {weight_bits!r}")
    packed = {}
    for name, tensor in state.items():
        tensor = tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        if not tensor.isfinite().all():
            raise ModelError(f"the network cannot be stored: {name} is not finite")
        if not tensor.is_floating_point():
            packed[name] = tensor
        elif tensor.ndim < 2 or tensor.numel() < SMALLEST_HALF:  # BN variances, above all, outrange halves
            packed[name] = tensor.float()
        else:
            peaks = tensor.float().abs().amax(tuple(range(1, tensor.ndim)), keepdim=True)
            counts = tensor * WEIGHT_STEPS / torch.where(peaks > 0, peaks, 1)
            on_grid = (counts - counts.round()).abs().max() < 1e-3
            if on_grid or (weight_bits == 8 and tensor.numel() >= SMALLEST_INT8):
                steps = WEIGHT_STEPS if on_grid else 127
                packed[name + SCALE_SUFFIX] = scale = torch.where(peaks > 0, peaks / steps, 1)
                packed[name] = (tensor / scale).round().to(torch.int8)
            else:
                packed[name] = tensor.half() if _suits_half(tensor) else tensor.float()
    return packed


def _suits_half(matrix: Tensor) -> bool:
    """No row overflows, or is so small that it loses digits. A BN after it may scale any row back up."""
    error = (matrix.half().float() - matrix).flatten(1).abs().amax(1)
    return bool((error <= matrix.flatten(1).abs().amax(1) / 1024).all())


def unpack(packed: State) -> State:
    """The float32 state dict that stored tensors stand for."""
    state = {}
    for name, tensor in packed.items():
        if name + SCALE_SUFFIX in packed:
            state[name] = tensor.float() * packed[name + SCALE_SUFFIX]
        elif not name.endswith(SCALE_SUFFIX):
            state[name] = tensor.float() if tensor.is_floating_point() else tensor
    return state


def load_network(
    model: str | os.PathLike[str], *, channels: int | None = None, sigma: float | None = None
) -> Network:
    """A model's network in its trainable form: float32, on the CPU, in evaluation mode.

    `model` is a name or a folder. Where it stands for several sets of weights, `channels` (colour if left
    out) and `sigma` (on the 0-255 scale) choose among them.
    """
    chosen = choose_model(find_models(model), channels or 3, sigma)
    folder, card = chosen.folder, chosen.card
    if channels not in (None, card.channels):
        raise ModelError(f"{model} has no weights with channels={channels!r}")
    path = folder / card.weights
    try:
        with torch.random.fork_rng(devices=[]):  # loading must not disturb a seeded run
            network = build(card.architecture, card.channels, card.arguments)
    except InputError as error:
        raise ModelError(f"the model in {folder} is damaged or from a newer release: {error}") from error
    try:
        network.load_state_dict(decode(path.read_bytes()))
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from error
    except safetensors.SafetensorError as error:
        raise ModelError(f"{path} is damaged: {error}") from error
    except RuntimeError as error:
        raise ModelError(f"{path} does not hold the weights of the network that its card names") from error
    return network.eval()


def adapt_channels(state: State, network: Network) -> State:
    """Fit a grey HDCNN's or DTNet's state dict to a colour `network`, or the reverse.

        colour.load_state_dict(adapt_channels(grey.state_dict(), colour))

    A colour network then starts by removing the noise of its channels' mean from each of them, and has the
    colour noise left to learn. A grey one acts as the colour one does on three equal channels. Tensors that
    already fit are passed on as they are.
    """
    adapted = dict(state)
    for name, wanted in network.state_dict().items():
        if name not in state or state[name].shape == wanted.shape:
            continue
        tensor = state[name]
        if name in ("first.weight", "first.conv.weight"):
            adapted[name] = tensor.sum(1, keepdim=True).repeat(1, network.channels, 1, 1) / network.channels
        elif name.startswith("last."):
            adapted[name] = torch.cat([tensor.mean(0, keepdim=True)] * network.channels)
        if adapted[name].shape != wanted.shape:
            raise InputError(f"those weights do not fit this network: {name} has another shape")
    return adapted
