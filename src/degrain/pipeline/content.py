"""Finds the part of a plane that can hold noise."""

import numpy as np

from degrain.core.pixels import strips, thinned
from degrain.core.types import Pixels
from degrain.pipeline.drawn import is_drawn
from degrain.pipeline.tiling import Box

FRAME_LENGTH = 16
"""A shorter line can be constant by chance."""


def find_content(plane: Pixels) -> tuple[Box, Pixels] | None:
    """Where the noise can be, and a view of it: inside any plain frame, with one channel if all are equal.

    None for a plane that cannot be noisy, such as a mask or an image of labels.
    """
    box = _inside_frame(plane)
    content = plane[box.slices]
    if content.size == 0 or all(map(is_drawn, np.moveaxis(content, 2, 0))):
        return None
    return box, content[..., :1] if content.shape[2] == 3 and _is_grey(content) else content


def _inside_frame(plane: Pixels) -> Box:
    top, bottom = _unframed(plane)
    left, right = _unframed(plane[top:bottom].swapaxes(0, 1))
    return Box(top, left, bottom - top, right - left)


def _unframed(lines: Pixels) -> tuple[int, int]:
    if lines.shape[1] < FRAME_LENGTH:
        return 0, len(lines)

    def plain(lines: Pixels) -> int:
        return next((i for i, line in enumerate(lines) if (line != lines[0, 0]).any()), len(lines))

    first = plain(lines)
    return first, len(lines) - plain(lines[first:][::-1])


def _is_grey(plane: Pixels) -> bool:
    parts = (thinned(plane, 8), *(plane[rows] for rows in strips(plane)))
    return all(np.array_equal(part[..., 0], part[..., c], equal_nan=True) for part in parts for c in (1, 2))
