"""What is found out about a file's channels, to tell the user."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from degrain.batch.jobs import ChannelNoise
from degrain.core.pixels import strips
from degrain.core.stack import Index, Stack
from degrain.core.types import Pixels
from degrain.noise import combined_level
from degrain.pipeline.scale import find_scale

TRIFLE = 0.0005
"""A change whose RMS is under this share of the range counts as none: an eighth of an 8-bit level."""


@dataclass(frozen=True)
class Levels:
    """Of one part of one plane, in its own units."""

    noise: float
    span: float

    @classmethod
    def of(cls, pixels: Pixels, noise: float) -> "Levels":
        with np.errstate(over="ignore", invalid="ignore"):
            return cls(noise, float(find_scale(pixels).span))


def by_channel(found: Iterable[tuple[Stack[Any], Index, Sequence[Levels]]]) -> tuple[ChannelNoise, ...]:
    """The noise of each channel, from the parts of planes. Channels of one name in several stacks are one."""
    groups = defaultdict(list)
    for stack, index, parts in found:
        names = stack.channel_names if len(stack.channel_names) == stack.length("C") * len(parts) else ()
        for number, levels in enumerate(parts, stack.channel_of(index) * len(parts)):
            name = names[number] if names else ""
            groups[name or f"channel {number + 1}", number].append(levels)
    return tuple(pooled(name, planes) for (name, _), planes in groups.items())


def pooled(name: str, planes: Sequence[Levels]) -> ChannelNoise:
    """A blank plane says nothing of the noise."""
    noisy = [plane for plane in planes if plane.noise] or planes
    noise = combined_level([plane.noise for plane in noisy])
    return ChannelNoise(name, noise, 100 * noise / max(plane.span for plane in noisy))


def is_changed(noisy: Pixels, clean: Pixels) -> bool:
    """Whether more than a trifle was removed from a plane."""
    with np.errstate(over="ignore", invalid="ignore"):
        allowed = np.square(TRIFLE * np.float64(find_scale(np.atleast_3d(noisy)).span)) * noisy.size
        for rows in strips(noisy):  # The first few settle it for a noisy picture.
            allowed -= np.nansum(np.square(np.subtract(clean[rows], noisy[rows], dtype=np.float64)))
            if allowed < 0:
                return True
    return False
