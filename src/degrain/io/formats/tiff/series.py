"""The stacks in a TIFF file, as its ImageJ, OME or tifffile description arranges the pages."""

import math
import string
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from operator import mul
from typing import Any
from xml.etree import ElementTree

import numpy as np
from tifffile import TiffFile, TiffPageSeries

from degrain.io.picture import Series

_MICROMETRES = {"nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6, "Å": 1e-4, "inch": 25400.0, "in": 25400.0}
_MICROMETRES |= dict.fromkeys(("µm", "μm", "um", "micron", "microns", "\\u00B5m"), 1.0)


def describe(tiff: TiffFile, pages: Sequence[Sequence[int | None]], count: int) -> list[Series]:
    """Series that hold each of `count` planes once. `pages` are those of each of tifffile's series."""
    found: list[Series] = []
    free = set(range(count))
    for series, indices, scale in zip(tiff.series, pages, _scales(tiff), strict=True):
        axes, shape = _leading_axes(series, len(indices))
        grid = np.full(len(indices), -1)
        for position, index in enumerate(indices):
            if index in free:
                free.remove(index)
                grid[position] = index
        found += _present(grid.reshape(shape), replace(scale, axes=axes))
    found += [Series([index]) for index in free]
    return sorted(found, key=lambda series: min(series.planes))


def _leading_axes(series: TiffPageSeries, pages: int) -> tuple[str, tuple[int, ...]]:
    """The axes that run across pages, each with a letter of its own."""
    counts = [1, *accumulate(series.shape, mul)]
    if pages not in counts:
        return "I", (pages,)
    shape, axes = series.shape[: counts.index(pages)], ""
    spare = (letter for letter in string.ascii_uppercase[::-1] if letter not in series.axes + "CSTXYZ")
    for letter in series.axes[: len(shape)]:
        axes += next(spare) if letter in axes + "SYX" else letter
    return axes, shape


def _present(grid: np.ndarray, whole: Series) -> Iterator[Series]:
    """The part of a stack that is in this file, which may be one of a set. -1 marks a missing plane."""
    axes, names = whole.axes, whole.channel_names
    places = np.argwhere(grid >= 0)
    kept = [np.unique(along) for along in places.T]

    def named(channels: Sequence[int]) -> tuple[str, ...]:
        if "C" not in axes:
            return names
        return tuple(names[at] for at in channels) if len(names) == grid.shape[axes.index("C")] else ()

    if len(places) and math.prod(map(len, kept)) == len(places):
        yield replace(
            whole,
            planes=grid[grid >= 0].tolist(),
            axes="".join(letter for letter, along in zip(axes, kept, strict=True) if len(along) > 1),
            shape=tuple(len(along) for along in kept if len(along) > 1),
            channel_names=named(kept[axes.index("C")].tolist() if "C" in axes else []),
        )
        return
    by_channel = defaultdict(list)  # A ragged part, as when an acquisition was stopped.
    for place in places:
        by_channel[place[axes.index("C")] if "C" in axes else 0].append(int(grid[tuple(place)]))
    for channel, planes in by_channel.items():
        yield from _present(np.array(planes), replace(whole, axes="I", channel_names=named([channel])))


def _scales(tiff: TiffFile) -> list[Series]:
    """The pixel size and channel names of each of tifffile's series."""
    if tiff.series[0].kind == "ome":
        images = ElementTree.fromstring(tiff.ome_metadata or "").findall("{*}Image")
        if len(images) != len(tiff.series):  # The others are in other files.
            by_name = {image.get("Name"): image for image in images}
            images = [by_name.get(series.name, images[0]) for series in tiff.series]
        return [_ome_scale(image) for image in images]
    if imagej := tiff.imagej_metadata:
        unit = imagej.get("unit")
        sizes: dict[str, tuple[Any, Any]] = {
            axis: (1 / pixels, imagej.get(f"{axis.lower()}unit", unit))
            for axis, pixels in zip("XY", tiff.pages.first.resolution, strict=True)
            if pixels
        }
        sizes["Z"] = (imagej.get("spacing"), imagej.get("zunit", unit))
        return [Series(pixel_size=_in_micrometres(sizes))] * len(tiff.series)
    return [Series()] * len(tiff.series)


def _ome_scale(image: ElementTree.Element) -> Series:
    pixels = next(image.iterfind("{*}Pixels"), image)
    sizes = {
        axis: (pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "µm"))
        for axis in "XYZ"
    }
    names = tuple(channel.get("Name", "") for channel in pixels.iterfind("{*}Channel"))
    return Series(pixel_size=_in_micrometres(sizes), channel_names=names if any(names) else ())


def _in_micrometres(sizes: Mapping[str, tuple[Any, Any]]) -> dict[str, float]:
    found = {}
    for axis, (size, unit) in sizes.items():
        with suppress(KeyError, TypeError, ValueError):  # No size, or none in a unit of length.
            found[axis] = float(size) * _MICROMETRES[unit]
    return found
