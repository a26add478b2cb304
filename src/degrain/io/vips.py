"""Pixels in and out of libvips. Metadata goes round it, because libvips rewrites or drops some."""

from typing import Any

import numpy as np
import pyvips
from numpy.typing import NDArray

from degrain.core.forking import ForkGuard
from degrain.core.types import Colour
from degrain.io.picture import NO_METADATA, Metadata, Picture, checked_size

# The cache would hold decoded pictures in memory, and serve a rewritten file stale.
pyvips.cache_set_max(0)
_GUARD = ForkGuard("libvips, which reads and writes photos,")

_INTERPRETATIONS = {
    ("grey", 1): "b-w",
    ("grey", 2): "grey16",
    ("rgb", 1): "srgb",
    ("rgb", 2): "rgb16",
    ("cmyk", 1): "cmyk",
    ("cmyk", 2): "cmyk",
}


def plane_bytes(loader: str, data: bytes) -> int:
    """The decoded size of a file's picture, from its header, if it is within the limits."""
    header = load(loader, data)
    return checked_size(header.height, header.width, header.bands * (1 if header.format == "uchar" else 2))


def decode(loader: str, data: bytes, metadata: Metadata = NO_METADATA, **options: Any) -> Picture:
    image = load(loader, data, **options)
    colour: Colour = "cmyk" if image.interpretation == "cmyk" else "grey" if image.bands < 3 else "rgb"
    return Picture.from_samples(to_array(image), colour, metadata)


def load(loader: str, data: bytes, **options: Any) -> pyvips.Image:
    _GUARD.check()
    # "unlimited" lifts the loaders' caps on the amount of metadata; the pixel limit is ours.
    unlimited = {} if loader == "webpload" else {"unlimited": True}
    defaults = {"access": "sequential", "fail_on": "error", **unlimited}
    # A buffer is copied. A source would go on pointing at `data` after Python has freed it.
    return getattr(pyvips.Image, f"{loader}_buffer")(data, **defaults | options)


def to_array(image: pyvips.Image) -> NDArray[Any]:
    return image.numpy().reshape(image.height, image.width, image.bands)


def to_image(picture: Picture) -> pyvips.Image:
    """A view of a picture of 8 or 16 bits."""
    _GUARD.check()
    samples = picture.samples
    height, width, bands = samples.shape
    band_format = "uchar" if samples.dtype == np.uint8 else "ushort"
    image = pyvips.Image.new_from_memory(samples.data, width, height, bands, band_format)
    return image.copy(interpretation=_INTERPRETATIONS[picture.colour, samples.itemsize])


def to_srgb(picture: Picture) -> NDArray[Any]:
    """A picture's colours as sRGB, by its profile. CMYK without one is taken as a common press's."""
    image = to_image(Picture(picture.pixels, picture.colour))
    if picture.metadata.icc:
        image.set_type(pyvips.GValue.blob_type, "icc-profile-data", picture.metadata.icc)
    return to_array(image.icc_transform("srgb", embedded=True, depth=8 * picture.pixels.itemsize))


def srgb_profile() -> bytes:
    return bytes(pyvips.Image.profile_load("srgb"))
