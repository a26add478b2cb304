"""Denoising beside transparency. What lies under it, often black, must not bleed into the visible edge."""

from dataclasses import replace

import numpy as np

from degrain.core.stack import Plane
from degrain.core.types import Pixels
from degrain.pipeline.gaps import mirror_into_gaps


def continued(plane: Plane) -> Plane:
    """The plane, with its visible pixels mirrored a little way into the fully transparent parts."""
    if plane.alpha is None or (visible := plane.alpha != 0).all():
        return plane
    result = plane.pixels.copy()
    mirror_into_gaps(result, visible)
    return replace(plane, pixels=result)


def restore(clean: Pixels, noisy: Plane) -> None:
    """Put back what was under full transparency, and keep premultiplied colours within their alpha."""
    if noisy.alpha is None:
        return
    alpha = noisy.alpha[..., None] if clean.ndim == 3 else noisy.alpha
    np.copyto(clean, noisy.pixels, where=alpha == 0)
    if noisy.premultiplied and noisy.pixels.dtype.kind != "f":
        np.minimum(clean, np.maximum(alpha, noisy.pixels), out=clean)
