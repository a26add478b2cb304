"""The noise removed from one plane, found region by region as a viewer looks at it, and then kept."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np

from degrain.core.stack import Index, Plane, Stack
from degrain.core.types import Floats, Pixels, Progress
from degrain.pipeline import alpha, masks
from degrain.pipeline.calibration import Calibration
from degrain.pipeline.neighbours.reading import NeighbourReader
from degrain.pipeline.prepared import Prepared
from degrain.pipeline.running import TILE_MACS
from degrain.pipeline.stacks import MERGING_SHARE, neighbour_parts
from degrain.pipeline.tiling import Box

CELL = 32
"""The side of the squares that are either known or not."""


class RegionCache:
    """`parts` has a Prepared for each of the plane's parts. The plane must not change. Not thread-safe."""

    def __init__(self, plane: Plane, parts: Sequence[Prepared], neighbours: Sequence[Plane] = ()) -> None:
        noisy = alpha.continued(masks.with_gaps(plane)).parts
        self._waiting = list(zip(parts, noisy, neighbour_parts(plane, neighbours), strict=True))
        self._calibrated: list[tuple[Prepared, Pixels, Calibration | None]] = []
        self._whole = Box(0, 0, *plane.pixels.shape[:2])
        # Two, so that a look at a higher strength does not cost what was found at the usual one.
        self._found = lru_cache(2)(lambda strength: _nothing_found(*np.atleast_3d(plane.pixels).shape))

    @classmethod
    def of(
        cls, stack: Stack[Any], index: Index, parts: Sequence[Prepared], neighbours: bool = True
    ) -> "RegionCache":
        """For one plane of a stack, as a run through the whole stack would denoise it."""
        if not (neighbours and parts[0].takes_neighbours):
            return cls(stack.read(index), parts)
        plane, others = NeighbourReader().read(stack, index)
        return cls(plane, parts, others)

    def removed(self, box: Box, progress: Progress = lambda share: None, strength: float = 1) -> Floats:
        """The noise in a box, HWC, before `Controls.apply`. Only its unknown cells reach the network.

        Each strength above 1 has noise of its own. `progress` may raise to abandon the work.
        """
        start = MERGING_SHARE if any(others for _, _, others in self._waiting) else 0
        self._calibrate(lambda share: progress(start * share))
        parts = [
            (part, pixels, calibration.stronger(strength) if calibration and strength > 1 else calibration)
            for part, pixels, calibration in self._calibrated
        ]
        noise, all_known = self._found(float(max(strength, 1)))
        top, left, height, width = self._whole if self._is_found_at_once() else box
        known = all_known[top // CELL : -(-(top + height) // CELL), left // CELL : -(-(left + width) // CELL)]
        done, total = 0, np.count_nonzero(~known) * len(parts)

        def report(share: float) -> None:
            progress(start + (1 - start) * (done + share * gap.height * gap.width) / total)

        for gap in list(gaps(known)):
            cells = (top // CELL + gap.top, left // CELL + gap.left, gap.height, gap.width)
            region, found = Box(*(CELL * count for count in cells)).overlap(self._whole), []
            for part, pixels, calibration in parts:
                report(0)
                found.append(part.removed_within(pixels, calibration, region, report))
                done += gap.height * gap.width
            np.concatenate(found, axis=2, out=noise[region.slices])
            known[gap.slices] = True
        return noise[box.slices]

    def _calibrate(self, progress: Progress) -> None:
        count = len(self._calibrated) + len(self._waiting)

        def report(share: float) -> None:
            progress((len(self._calibrated) + share) / count)

        while self._waiting:
            part, pixels, others = self._waiting[0]
            self._calibrated.append(
                (part, pixels, part.merged(pixels, part.calibrate(pixels), others, report))
            )
            del self._waiting[0]

    def _is_found_at_once(self) -> bool:
        """Only a whole plane gets the correction that keeps its mean, which is worth a few seconds."""
        macs = [c.model.card.macs_per_pixel for _, _, c in self._calibrated if c and c.keeps_mean]
        return bool(macs) and max(macs) * self._whole.height * self._whole.width <= TILE_MACS


def _nothing_found(height: int, width: int, channels: int) -> tuple[Floats, Pixels]:
    """Room for the noise, which takes memory only as it is written to, and which cells are known."""
    known = np.zeros((-(-height // CELL), -(-width // CELL)), bool)
    return np.empty((height, width, channels), np.float32), known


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
