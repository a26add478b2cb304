"""The noise removed from one plane, found region by region as a viewer looks at it, and then kept."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from degrain.core.stack import Index, Plane, Stack
from degrain.core.types import Floats, Pixels, Progress
from degrain.pipeline import alpha, masks
from degrain.pipeline.neighbours.reading import NeighbourReader
from degrain.pipeline.prepared import Prepared
from degrain.pipeline.stacks import neighbour_parts
from degrain.pipeline.tiling import Box

CELL = 32
"""The side of the squares that are either known or not."""


class RegionCache:
    """`parts` has a Prepared for each of the plane's parts. The plane must not change. Not thread-safe."""

    def __init__(self, plane: Plane, parts: Sequence[Prepared], neighbours: Sequence[Plane] = ()) -> None:
        noisy = alpha.continued(masks.with_gaps(plane)).parts
        self._parts = [
            (part, pixels, part.merged(pixels, part.calibrate(pixels), others))
            for part, pixels, others in zip(parts, noisy, neighbour_parts(plane, neighbours), strict=True)
        ]
        height, width, channels = np.atleast_3d(plane.pixels).shape
        self._whole = Box(0, 0, height, width)
        # Memory is only taken as it is written to.
        self._noise = np.empty((height, width, channels), np.float32)
        self._known = np.zeros((-(-height // CELL), -(-width // CELL)), bool)

    @classmethod
    def of(
        cls, stack: Stack[Any], index: Index, parts: Sequence[Prepared], neighbours: bool = True
    ) -> "RegionCache":
        """For one plane of a stack, as a run through the whole stack would denoise it."""
        if not (neighbours and parts[0].takes_neighbours):
            return cls(stack.read(index), parts)
        plane, others = NeighbourReader().read(stack, index)
        return cls(plane, parts, others)

    def removed(self, box: Box, progress: Progress = lambda share: None) -> Floats:
        """The noise in a box, HWC, at full strength. Only its unknown cells reach the network.

        `progress` may raise to abandon the work, and the cache stays right.
        """
        top, left = box.top // CELL, box.left // CELL
        known = self._known[
            top : -(-(box.top + box.height) // CELL), left : -(-(box.left + box.width) // CELL)
        ]
        done, total = 0, np.count_nonzero(~known) * len(self._parts)

        def report(share: float) -> None:
            progress((done + share * gap.height * gap.width) / total)

        for gap in list(gaps(known)):
            cells = (top + gap.top, left + gap.left, gap.height, gap.width)
            region, found = Box(*(CELL * count for count in cells)).overlap(self._whole), []
            for part, pixels, calibration in self._parts:
                report(0)
                found.append(part.removed_within(pixels, calibration, region, report))
                done += gap.height * gap.width
            np.concatenate(found, axis=2, out=self._noise[region.slices])
            known[gap.slices] = True
        return self._noise[box.slices]


def gaps(known: Pixels) -> Iterator[Box]:
    """Boxes that cover just the false cells. Equal rows share boxes, because each box costs a halo."""
    top = 0
    for row, equal_rows in groupby(known.tolist()):
        height, left = len(list(equal_rows)), 0
        for is_known, cells in groupby(row):
            width = len(list(cells))
            if not is_known:
                yield Box(top, left, height, width)
            left += width
        top += height
