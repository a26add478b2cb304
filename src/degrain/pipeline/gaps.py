"""Continues a picture into its gaps, so that their edges are not taken for the picture's."""

import numpy as np

from degrain.core.types import Pixels

MARGIN = 8


def mirror_into_gaps(pixels: Pixels, known: Pixels) -> None:
    """Mirror the known pixels of an HW or HWC array a little way into the others, in place."""
    # Views in which each of the four directions runs down the first axis.
    views = [(np.rot90(pixels, turns), np.rot90(known, turns)) for turns in range(4)]
    edges = [np.nonzero(seen[:-1] & ~seen[1:]) for _, seen in views]
    for step in range(MARGIN, 0, -1):  # The nearest edge has the last word.
        for (turned, seen), (rows, columns) in zip(views, edges, strict=True):
            outside, inside = np.minimum(rows + step, len(seen) - 1), np.maximum(rows + 1 - step, 0)
            inside = np.where(seen[inside, columns], inside, rows)
            hidden = ~seen[outside, columns]
            turned[outside[hidden], columns[hidden]] = turned[inside[hidden], columns[hidden]]
