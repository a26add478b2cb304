"""The axes along which the page moves through a file, under the names that the file gives them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tifffile import TIFF

from degrain.core.stack import Stack

SERIES, BAND = "series", "band"
"""Beside a stack's letters: among the stacks of a file, and among channels that share a page."""
_NAMES = {**TIFF.AXES_NAMES, "I": "page", "Q": "page", "R": "position", "E": "wavelength"}


@dataclass(frozen=True)
class Axis:
    key: str
    name: str
    length: int
    at: int
    label: str = ""
    """What the file calls this step, such as a channel's name."""


def series_axis(stacks: Sequence[Stack[Any]], at: int) -> Axis:
    layouts = {(stack.axes, stack.shape) for stack in stacks}
    name = "Series" if len(layouts) > 1 else "Position" if stacks[0].axes else "Page"
    return Axis(SERIES, name, len(stacks), at)


def stack_axis(stack: Stack[Any], letter: str, at: int) -> Axis:
    label = _channel_name(stack, at) if letter == "C" else ""
    if letter == "Z" and letter in stack.pixel_size:
        label = f"{at * stack.pixel_size[letter]:g} µm"
    name = _NAMES.get(letter, f"axis {letter}")
    return Axis(letter, name[0].upper() + name[1:], stack.length(letter), at, label)


def band_axis(stack: Stack[Any], bands: int, at: int) -> Axis:
    if "C" in stack.axes:
        return Axis(BAND, "Band", bands, at)
    return Axis(BAND, "Channel", bands, at, _channel_name(stack, at))


def _channel_name(stack: Stack[Any], at: int) -> str:
    return stack.channel_names[at] if at < len(stack.channel_names) else ""
