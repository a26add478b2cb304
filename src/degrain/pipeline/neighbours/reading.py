"""Which planes are a plane's neighbours, and reading each of them once as a stack goes by."""

from collections import OrderedDict
from typing import Any

from degrain.core.stack import AnyPlane, Index, Plane, Stack

SEQUENCES = "ZTIQ"
"""Depth, time, and the two letters of pages that a file leaves unnamed, which are mostly one of those."""
NEIGHBOURS = 8
HELD_SAMPLES = 2**28
"""A plane has fewer neighbours if together they would have more samples than this."""
SPARE_MEMORY = 256 * 2**20
"""Up to this many bytes, planes of other channels and times are kept as well."""


def neighbour_indices(stack: Stack[Any], index: Index, plane: Plane) -> list[Index]:
    """Nearest first. At the end of an axis they all lie to one side."""
    count = min(HELD_SAMPLES // plane.parts[0].size - 1, NEIGHBOURS)
    return stack.nearest(index, SEQUENCES, max(count, 0))


class NeighbourReader:
    """Keeps the planes that were used last. Not thread-safe."""

    def __init__(self) -> None:
        self._planes: OrderedDict[tuple[Stack[Any], Index], Any] = OrderedDict()

    def read(self, stack: Stack[AnyPlane], index: Index) -> tuple[AnyPlane, list[AnyPlane]]:
        """A plane and its neighbours."""
        plane = self._read(stack, index)
        others = [self._read(stack, other) for other in neighbour_indices(stack, index, plane)]
        window = len(others) + 1 if others else 0
        useful = window * stack.length("C") * sum(axis in SEQUENCES for axis in stack.axes)
        while len(self._planes) > max(window, min(useful, SPARE_MEMORY // plane.pixels.nbytes)):
            self._planes.popitem(last=False)
        return plane, others

    def _read(self, stack: Stack[AnyPlane], index: Index) -> AnyPlane:
        key = stack, index
        self._planes[key] = self._planes.pop(key, None) or stack.read(index)
        return self._planes[key]
