"""Finding the pictures among a FITS file's units."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from degrain.core.types import Pixels
from degrain.errors import FileError, MissingExtraError
from degrain.io import gzipped
from degrain.io.formats import FITS
from degrain.io.formats.fits.values import Coding
from degrain.io.picture import ImageFile, Metadata, cut_short
from degrain.io.scenes import OTHER_AXES, Scene, Steps, open_scenes

try:
    from astropy.io import fits
except ImportError as error:
    raise MissingExtraError("FITS", "science") from error

_COMPANION = re.compile(
    r"MASK|FLAG|LABEL|WEIGHT|UNCERT|QUAL|VARIANCE|ERROR|SEGM|(?<![A-Z])([A-Z]*DQ|BPM|MSK|SEG(MAP)?|CTX|CON"
    r"|ERRS?|I?VAR|INVVAR|WHT|WGT|SIG(MA)?|STD(DEV)?|STAT|RMS|NOISE|EXP(OSURE|MAP)?|COVERAGE|PSF|AREA"
    r"|WAVE(LENGTH)?|WCSDVARR|D2IMARR)(?![A-Z])"
)
"""The customary names of masks, labels, errors and the like, which describe a picture and are not one."""
_ROLE_KEYS = ("EXTNAME", "EXTTYPE", "HDUCLAS2")
_PLANE_OF_MOSAIC = ((0, 0), (0, 1), (1, 0), (1, 1))


@dataclass(frozen=True)
class Unit:
    """A header and its data."""

    hdu: Any
    start: int
    end: int
    scene: Scene | None
    """None if it is only copied."""
    is_mosaic: bool = False
    """Its scene has the four colours of a Bayer pattern as channels."""


@dataclass(frozen=True)
class Native:
    file: BinaryIO
    units: Sequence[Unit]
    keeps_scaling: bool = True
    """Scaled integers, which are read as floats, are stored as such again."""


def open_file(path: Path, resources: ExitStack) -> ImageFile:
    file = gzipped.open_unpacked(path, resources)
    size = file.seek(0, 2)
    file.seek(0)
    options = {"memmap": False, "do_not_scale_image_data": True, "uint": False, "lazy_load_hdus": False}
    hdus = resources.enter_context(fits.open(file, **options))
    places = [hdu.fileinfo() for hdu in hdus]
    file.seek(places[-1]["datLoc"] + places[-1]["datSpan"])
    # astropy passes over a broken unit, and all that follow it, with a warning.
    if file.read(2880).strip(b"\0 ") or places[-1]["datLoc"] + _data_size(hdus[-1]) > size:
        raise cut_short()
    images = [hdu for hdu in hdus if hdu.is_image and len(hdu.shape) > 1 and min(hdu.shape[-2:]) > 1]
    has_science = any(hdu.name == "SCI" for hdu in images)
    pictures = [hdu for hdu in images if not _is_companion(hdu, has_science)]
    if images and not pictures:
        raise FileError(f"it holds only masks or the like ({_names(images)}), which are never changed")
    units = [
        Unit(
            hdu,
            at["hdrLoc"],
            at["datLoc"] + at["datSpan"],
            _scene(hdu) if hdu in pictures else None,
            _is_mosaic(hdu),
        )
        for hdu, at in zip(hdus, places, strict=True)
    ]
    others = _names([hdu for hdu in images if hdu not in pictures])
    metadata = Metadata(
        FITS,
        native=Native(file, units),
        native_only=("the FITS headers and coordinates", *["the other units"] * (len(pictures) < len(hdus))),
        notes=(f"not denoised: {others}",) * bool(others),
    )
    return open_scenes([unit.scene for unit in units if unit.scene], metadata)


def joined(colours: Sequence[Pixels], shape: tuple[int, ...]) -> Pixels:
    """A mosaic from its four colours."""
    mosaic = np.empty([2 * side for side in colours[0].shape], colours[0].dtype)
    for (top, left), colour in zip(_PLANE_OF_MOSAIC, colours, strict=True):
        mosaic[top::2, left::2] = colour
    return mosaic[: shape[0], : shape[1]]


def _data_size(hdu: Any) -> int:
    """Without the padding, which some writers leave out of the last unit."""
    return hdu.fileinfo()["datSpan"] if isinstance(hdu, fits.CompImageHDU) else hdu.size


def _is_companion(hdu: Any, has_science: bool) -> bool:
    roles = " ".join(str(hdu.header.get(key, "")) for key in _ROLE_KEYS).upper()
    return hdu.name != "SCI" and (has_science or bool(_COMPANION.search(roles)))


def _is_mosaic(hdu: Any) -> bool:
    return (
        hdu.is_image
        and len(hdu.shape) == 2
        and len(str(hdu.header.get("BAYERPAT", ""))) == 4
        and "G" in hdu.header["BAYERPAT"]
    )


def _names(hdus: Sequence[Any]) -> str:
    return ", ".join(dict.fromkeys(hdu.name or "a unit with no name" for hdu in hdus))


def _scene(hdu: Any) -> Scene:
    coding, (*leading, height, width) = Coding.of_header(hdu.header), hdu.shape

    def read(steps: Steps) -> Pixels:
        return coding.decoded(hdu.section[*steps.values(), :, :])

    def read_colour(steps: Steps) -> Pixels:
        top, left = _PLANE_OF_MOSAIC[steps["C"]]
        return np.pad(read({}), ((0, height % 2), (0, width % 2)), "reflect")[top::2, left::2]

    if _is_mosaic(hdu):
        return Scene(
            hdu.name,
            {"C": 4},
            (-(-height // 2), -(-width // 2)),
            coding.dtype,
            read_colour,
            no_data=coding.no_data,
        )
    return Scene(
        hdu.name, _axes(hdu.header, leading), (height, width), coding.dtype, read, no_data=coding.no_data
    )


def _axes(header: Any, leading: Sequence[int]) -> dict[str, int]:
    """Wavelengths and the like follow one another as depths do. Three planes with no name are colours."""
    sizes: dict[str, int] = {}
    for number, size in enumerate(reversed(leading), 3):
        kind = str(header.get(f"CTYPE{number}", "")).upper()
        is_colour = kind.startswith(("STOKES", "RGB", "BAND")) or (size == 3 and not kind)
        letter = (
            "C" if is_colour else "T" if kind.startswith(("TIME", "UTC", "TAI", "TT", "TDB", "MJD")) else "Z"
        )
        sizes[
            next(
                axis
                for axis in chain([letter] * (size > 1 and bool(kind or is_colour)), OTHER_AXES)
                if axis not in sizes
            )
        ] = size
    return dict(reversed(sizes.items()))
