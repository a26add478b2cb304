"""Keeping what a TIFF says of its pixels true when their type changes."""

from dataclasses import replace

from tifffile import PHOTOMETRIC

from degrain.io.containers import ome
from degrain.io.formats.tiff.reader import LOOKUP_TABLE, Native
from degrain.io.picture import Metadata, Picture

_EXTREMES = (280, 281, 340, 341)
"""Tags with the least and the greatest value, in the samples' own type."""


def metadata_for(picture: Picture) -> Metadata:
    metadata, dtype = picture.metadata, picture.pixels.dtype
    page: Native = metadata.native
    options, dropped = dict(page.options), metadata.dropped
    if options["colormap"] is not None and options["colormap"].shape[1] != 2**picture.depth:
        options |= {"colormap": None, "photometric": PHOTOMETRIC.MINISBLACK}
        dropped += (LOOKUP_TABLE,)
    if dtype.kind == "f":
        options["predictor"] = 1  # Many readers lack the one for floats.
    page = replace(
        page,
        options=options,
        tags=[(code, tag) for code, tag in page.tags if code not in _EXTREMES],
        descriptions=[ome.retyped(text, dtype.name) for text in page.descriptions],
    )
    others = tuple(name for name in metadata.native_only if name not in dropped)
    return replace(metadata, native=page, dropped=dropped, native_only=others)
