"""The networks, in PyTorch. Each architecture is named here and nowhere else."""

import inspect
from typing import Any

from degrain.core.types import NETWORK_CHANNELS, NETWORK_COLOURS
from degrain.errors import InputError
from degrain.networks.base import Network
from degrain.networks.dtnet import DTNet
from degrain.networks.fast import Fast
from degrain.networks.hdcnn import HDCNN

ARCHITECTURES: dict[str, type[Network]] = {"hdcnn": HDCNN, "dtnet": DTNet, "fast": Fast}


def build(architecture: str, channels: int, arguments: dict[str, Any]) -> Network:
    """A freshly initialised network for grey (1) or colour (3) pictures."""
    if architecture not in ARCHITECTURES:
        raise InputError(f"unknown architecture {architecture!r}: choose from {', '.join(ARCHITECTURES)}")
    if channels not in NETWORK_COLOURS:
        raise InputError(f"a network has {NETWORK_CHANNELS} channels, not {channels!r}")
    try:
        return ARCHITECTURES[architecture](channels=channels, **arguments)
    except TypeError as error:
        raise InputError(f"wrong arguments for {architecture}: {error}") from error


def all_arguments(architecture: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """With the defaults spelt out, as cards and runs store them, so that a default is free to change."""
    parameters = inspect.signature(ARCHITECTURES[architecture]).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty} | arguments
