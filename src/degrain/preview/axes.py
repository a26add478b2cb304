"""The axes along which the page moves through a file, under the names that the file gives them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tifffile import TIFF

from degrain.core.stack import Stack
from degrain.io import Picture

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


def series_axis(stacks: Sequence[Stack[Any]], at: int, page: Picture) -> Axis:
    place, are_alike = page.metadata.place, len({(stack.axes, stack.shape) for stack in stacks}) == 1
    if place:
        return Axis(SERIES, "Scene", len(stacks), at, place.scene.name)
    return Axis(
        SERIES, "Series" if not are_alike else "Position" if stacks[0].axes else "Page", len(stacks), at
    )


def stack_axis(stack: Stack[Any], letter: str, at: int, page: Picture) -> Axis:
    label = _channel_name(stack, at) if letter == "C" else ""
    if letter == "Z" and letter in stack.pixel_size:
        label = f"{at * stack.pixel_size[letter]:g} µm"
    has_meaning = letter in "TZC" or not page.metadata.place  # A scene's other letters only count its axes.
    name = _NAMES[letter].capitalize() if has_meaning and letter in _NAMES else f"Axis {letter}"
    return Axis(letter, name, stack.length(letter), at, label)


def band_axis(stack: Stack[Any], bands: int, at: int) -> Axis:
    if "C" in stack.axes:
        return Axis(BAND, "Band", bands, at)
    return Axis(BAND, "Channel", bands, at, _channel_name(stack, at))


def _channel_name(stack: Stack[Any], at: int) -> str:
    return stack.channel_names[at] if at < len(stack.channel_names) else ""
