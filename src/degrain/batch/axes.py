"""A file's planes as the user names its axes, which many TIFF files leave unsaid."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from degrain.core.arrays import array_stack, checked_axes
from degrain.core.stack import Index, Plane, Stack
from degrain.core.types import Pixels
from degrain.errors import InputError
from degrain.io.picture import PLANE_BYTE_LIMIT, ImageFile, Picture

UNNAMED = "QI"
"""The letters that a file's axes get when it does not say what they are."""
MOST_COLOUR_SAMPLES = 4


@dataclass(frozen=True)
class Arrangement:
    places: Sequence[tuple[Stack[Any], Index]]
    """The planes to denoise."""
    pictures: Callable[[Iterator[Any]], Iterator[Picture]] = iter
    """Makes the file's pictures of their results."""
    notes: tuple[str, ...] = ()


def arrange(file: ImageFile, first: Picture, axes: str | None) -> Arrangement:
    """`axes` name the pages' own axes last, as in the array that tifffile reads."""
    if axes is None:
        return Arrangement(file.places)
    samples = sum(
        np.atleast_3d(p).shape[2] for p in (first.pixels, first.alpha, first.masks) if p is not None
    )
    page = first.pixels.shape[:2] + (samples,) * (samples > 1)
    series = file.series[0]
    is_named = not set(series.axes) & set(UNNAMED)
    if is_named and (series.axes or len(axes) != len(page)):
        own = series.axes + "YXS"[: len(page)]
        return Arrangement(file.places, notes=(f"kept the file's own axes, {own}",) * (own != axes))
    if samples > 1 and axes[1:].endswith("YX"):  # The samples may be stored plane by plane.
        axes = axes[:-3] + "YX" + axes[-3]
    axes = checked_axes(series.shape + page, axes)
    outer, inner = axes[: len(series.shape)], axes[len(series.shape) :]
    if "S" not in outer and inner in ("YX", "YXC" if first.colour == "channels" else "YXS"):
        renamed = [replace(s, axes=outer) if s.axes == series.axes else s for s in file.series]
        return Arrangement(replace(file, series=renamed).places)
    if 1 < samples <= MOST_COLOUR_SAMPLES and axes[-1] in "YX":
        raise InputError(f"its last axis holds {samples} samples a pixel, so it cannot be {axes[-1]}")
    return _regrouped(file, first, series.shape + page, axes)


def _regrouped(file: ImageFile, first: Picture, shape: tuple[int, ...], axes: str) -> Arrangement:
    """For planes that are not the file's pages. That takes all of the pages at once."""
    if len(file.series) > 1:
        raise InputError(f"it holds several stacks, so its planes must be its pages, which {axes} are not")
    if file.plane_bytes * file.plane_count > PLANE_BYTE_LIMIT:
        raise InputError(
            f"with axes {axes} it must be read whole, and is past {PLANE_BYTE_LIMIT // 10**9} GB"
        )
    whole = np.empty(shape, first.pixels.dtype)

    def pages(array: Pixels) -> list[Pixels]:
        """HWS views, in the file's order."""
        views = array.reshape(file.plane_count, *first.pixels.shape[:2], -1)
        return [views[at] for at in np.argsort(file.series[0].planes)]

    originals = []
    for number, page in enumerate(pages(whole)):
        picture = file.read(number)
        page[...] = picture.samples
        originals.append(_with_samples(picture, page))
    plain = array_stack(whole, axes)
    stack = replace(plain, read=lambda at: replace(plain.read(at), bits=first.bits, no_data=first.no_data))

    def pictures(planes: Iterator[Plane]) -> Iterator[Picture]:
        leader = next(planes)
        result = np.empty(shape, leader.pixels.dtype)
        targets = array_stack(result, axes)
        for index, plane in zip(stack.indices(), chain([leader], planes), strict=True):
            target = targets.read(index)
            target.pixels[...] = plane.pixels
            if target.alpha is not None:
                target.alpha[...] = plane.alpha
        for original, page in zip(originals, pages(result), strict=True):
            yield replace(_with_samples(original, page), bits=leader.bits)

    return Arrangement([(stack, index) for index in stack.indices()], pictures)


def _with_samples(picture: Picture, samples: Pixels) -> Picture:
    """The picture with other values for all that `Picture.samples` holds."""
    count = np.atleast_3d(picture.pixels).shape[2]
    return replace(
        picture,
        pixels=samples[..., :count].reshape(picture.pixels.shape),
        alpha=None if picture.alpha is None else samples[..., count],
        masks=None if picture.masks is None else samples[..., -picture.masks.shape[2] :],
    )
