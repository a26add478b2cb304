"""The noise that a model removes from one plane, found as it is looked at and then kept."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from degrain.core.types import Floats
from degrain.pipeline.denoiser import Prepared
from degrain.pipeline.pixels import Pixels
from degrain.pipeline.tiling import Box

CELL = 32
"""The side of the squares that are either known or not."""


class Removal:
    """`planes` are the parts of one picture that are denoised apart: one, or the four inks of CMYK."""

    def __init__(self, parts: Sequence[Prepared], planes: Sequence[Pixels]) -> None:
        self._parts = list(zip(parts, planes, strict=True))
        height, width = planes[0].shape[:2]
        self._whole = Box(0, 0, height, width)
        # Memory is only taken as it is written to.
        self._noise = np.empty((height, width, sum(plane[0, 0].size for plane in planes)), np.float32)
        self._known = np.zeros((-(-height // CELL), -(-width // CELL)), bool)

    def within(self, box: Box) -> Floats:
        """The noise in a box, HWC, at full strength. Only its unknown cells reach the network."""
        top, left = box.top // CELL, box.left // CELL
        known = self._known[
            top : -(-(box.top + box.height) // CELL), left : -(-(box.left + box.width) // CELL)
        ]
        for gap in list(gaps(known)):
            cells = (top + gap.top, left + gap.left, gap.height, gap.width)
            region = Box(*(CELL * count for count in cells)).overlap(self._whole)
            found = [np.atleast_3d(part.removed(plane, region)) for part, plane in self._parts]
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
