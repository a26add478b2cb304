"""What is found out about a file's channels, for the user and for the choice of its output's type."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from degrain.batch.jobs import ChannelNoise
from degrain.core.pixels import finite_sample, strips
from degrain.core.stack import Stack
from degrain.core.types import Pixels
from degrain.pipeline.scale import find_scale

TRIFLE = 0.0005
"""A change whose RMS is under this share of the range counts as none: an eighth of an 8-bit level."""


@dataclass(frozen=True)
class Levels:
    """Of one channel, in its own units."""

    noise: float
    span: float
    deviation: float
    """Of the values, noise and all."""

    @classmethod
    def of(cls, samples: Sequence[Pixels], noise: float) -> "Levels":
        values = np.concatenate([finite_sample(sample) for sample in samples])
        with np.errstate(over="ignore", invalid="ignore"):
            return cls(noise, max(float(find_scale(sample).span) for sample in samples), float(values.std()))

    @property
    def percent(self) -> float:
        return 100 * self.noise / self.span


def by_channel(found: Mapping[tuple[Stack[Any], int], Sequence[Levels]]) -> tuple[ChannelNoise, ...]:
    """The noise of each channel. Those of the same name in several stacks of a file count as one."""
    groups = defaultdict(list)
    for (stack, channel), parts in found.items():
        names = stack.channel_names if len(stack.channel_names) == stack.length("C") * len(parts) else ()
        for number, levels in enumerate(parts, channel * len(parts)):
            name = names[number] if names else ""
            groups[name or f"channel {number + 1}", number].append(levels)
    return tuple(
        ChannelNoise(name, rms([one.noise for one in group]), rms([one.percent for one in group]))
        for (name, _), group in groups.items()
    )


def rms(values: Sequence[float]) -> float:
    return math.hypot(*values) / math.sqrt(len(values) or 1)


def is_changed(noisy: Pixels, clean: Pixels) -> bool:
    """Whether more than a trifle was removed from a plane."""
    with np.errstate(over="ignore", invalid="ignore"):
        allowed = np.square(TRIFLE * np.float64(find_scale(np.atleast_3d(noisy)).span)) * noisy.size
        for rows in strips(noisy):  # The first few settle it for a noisy picture.
            allowed -= np.nansum(np.square(np.subtract(clean[rows], noisy[rows], dtype=np.float64)))
            if allowed < 0:
                return True
    return False
