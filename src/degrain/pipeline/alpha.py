"""Denoising beside transparency. What lies under it, often black, must not bleed into the visible edge."""

from dataclasses import replace

import numpy as np

from degrain.core.stack import Plane
from degrain.core.types import Pixels

MARGIN = 8
"""How far the visible picture is continued under the transparency."""


def continued(plane: Plane) -> Plane:
    """The plane, with its visible pixels mirrored a little way into the fully transparent parts."""
    if plane.alpha is None or (visible := plane.alpha != 0).all():
        return plane
    result = plane.pixels.copy()
    # Views in which each of the four directions runs down the first axis.
    views = [(np.rot90(result, turns), np.rot90(visible, turns)) for turns in range(4)]
    edges = [np.nonzero(seen[:-1] & ~seen[1:]) for _, seen in views]
    for step in range(MARGIN, 0, -1):  # The nearest edge has the last word.
        for (turned, seen), (rows, columns) in zip(views, edges, strict=True):
            outside, inside = np.minimum(rows + step, len(seen) - 1), np.maximum(rows + 1 - step, 0)
            inside = np.where(seen[inside, columns], inside, rows)
            hidden = ~seen[outside, columns]
            turned[outside[hidden], columns[hidden]] = turned[inside[hidden], columns[hidden]]
    return replace(plane, pixels=result)


def restore(clean: Pixels, noisy: Plane) -> None:
    """Put back what was under full transparency, and keep premultiplied colours within their alpha."""
    if noisy.alpha is None:
        return
    alpha = noisy.alpha[..., None] if clean.ndim == 3 else noisy.alpha
    np.copyto(clean, noisy.pixels, where=alpha == 0)
    if noisy.premultiplied and noisy.pixels.dtype.kind != "f":
        np.minimum(clean, np.maximum(alpha, noisy.pixels), out=clean)
