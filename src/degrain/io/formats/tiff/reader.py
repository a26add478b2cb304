"""Reading TIFF, page by page: photos, and ImageJ, OME and other stacks."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, FILETYPE, PHOTOMETRIC, TiffFile, TiffPage

from degrain.core.pixels import is_value_of
from degrain.core.types import SAMPLES, Colour
from degrain.errors import FileError
from degrain.io.containers import exif
from degrain.io.formats import LSM, RAW, TIFF
from degrain.io.formats.tiff.pages import find_pages
from degrain.io.formats.tiff.segments import check_whole
from degrain.io.formats.tiff.series import describe
from degrain.io.picture import ImageFile, Metadata, Picture, checked_size, cut_short

logging.getLogger("tifffile").addHandler(logging.NullHandler())

DESCRIPTION, XMP, IPTC, ICC = 270, 700, 33723, 34675
NO_DATA = 42113
LOOKUP_TABLE = "the display colours (LUT)"
_STORAGE = frozenset(
    {254, 255, 256, 257, 258, 259, 262, 266, 273, 277, 278, 279, 284, 288, 289, 292, 293, 317, 320}
    | {*range(322, 326), 330, 338, 339, 347, 400, *range(512, 522), *range(529, 533), 32997, 32998, 50674}
)
"""Tags that say how the old pixels were stored. The writer sets its own."""
_UNMOVABLE = {
    **dict.fromkeys((*range(33628, 33632), 34412, 33560, 33471), "the microscope maker's own metadata"),
    37724: "the Photoshop layers",
}
"""Tags that point into the old file, or stand for its pixels."""
_SIGNED = 52545
_COMMON = exif.DESCRIPTIVE | {274, 280, 281, 282, 283, 296, 297, 318, 319, 332, 340, 341, XMP, IPTC, ICC}
_INHERITED = exif.DESCRIPTIVE | {exif.ORIENTATION, XMP, IPTC, ICC}
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
_LOSSY = (*_JPEG, COMPRESSION.WEBP)
_COLOURS: dict[int, Colour] = {
    PHOTOMETRIC.MINISWHITE: "grey",
    PHOTOMETRIC.MINISBLACK: "grey",
    PHOTOMETRIC.PALETTE: "grey",
    PHOTOMETRIC.RGB: "rgb",
    PHOTOMETRIC.SEPARATED: "cmyk",
}


@dataclass(frozen=True)
class Native:
    """How a page was stored."""

    layout: exif.Layout
    tags: list[tuple[int, exif.Tag]]
    descriptions: list[bytes]
    """These hold a stack's axes and scale."""
    options: dict[str, Any]
    """Arguments of `TiffWriter.write`."""
    contiguous: bool
    """Readers of this file expect its planes to follow one another with no gap."""
    thumbnail: Picture | None = None
    """The page that this one hung below. It is written below this one, so that viewers show the picture."""


def open_file(path: Path, resources: ExitStack) -> ImageFile:
    handle = resources.enter_context(path.open("rb"))
    # A file of a set is read alone, and Micro-Manager's as the OME-TIFF that it also is.
    # "Uniform" would judge every page by a few, and "ScanImage" would guess where they lie.
    flags: dict[str, Any] = {
        "_multifile": False,
        "is_mmstack": False,
        "is_ndtiff": False,
        "is_uniform": False,
        "is_scanimage": False,
    }
    tiff = resources.enter_context(TiffFile(handle, **flags))
    if tiff.pages.first.is_dng:
        return RAW.reader()(path, resources)
    if tiff.is_lsm:
        return LSM.reader()(path, resources)
    if tiff.is_ndpi or tiff.is_svs:
        raise FileError("NDPI and SVS files are not supported; export it as OME-TIFF")
    checked_size(tiff.pages.first.imagelength, tiff.pages.first.imagewidth, 1)
    stack = _Stack(tiff, handle)
    return ImageFile(TIFF, stack.read, stack.plane_bytes, stack.series)


class _Stack:
    """The pages of a file, in its own order, so that its description stays true of the output."""

    def __init__(self, tiff: TiffFile, handle: BinaryIO) -> None:
        self.tiff, self.handle = tiff, handle
        self.layout = exif.Layout(tiff.byteorder, tiff.is_bigtiff)
        self.pages = find_pages(tiff)
        count = self.pages.count
        if len(tiff.series) > 1 and any(series.is_truncated for series in tiff.series):
            raise FileError("it holds several stacks, not all with a page for each plane")
        first = tiff.series[0]
        self.data_at = first.dataoffset if first.is_truncated else None
        """Where the planes start, if only the first has a page, as in ImageJ's files over 4 GB."""
        if first.is_truncated:
            if self.data_at is None or self.pages.below:
                raise FileError(
                    "its planes share one page in a way that is not supported; export it as OME-TIFF"
                )
            count = first.size // first.keyframe.size
        promised = (tiff.imagej_metadata or {}).get("images", 1) if not tiff.is_ome else 1
        if count * tiff.pages.first.samplesperpixel < promised:
            raise cut_short()

        self.separate: set[int] = set()
        """The pages whose samples are channels or slices, whatever their tags say."""
        self.kinds: dict[int, tuple[Any, ...]] = {}
        """What each page of a series must be like."""
        self.plane_bytes = max(map(_plane_bytes, self.pages.below.values()), default=0)
        placed = [self._place(series, count) for series in tiff.series]
        for index in set(range(count)) - set(self.kinds) - set(self.pages.below):
            self.plane_bytes = max(self.plane_bytes, _plane_bytes(tiff.pages[index].aspage()))
        self.series = describe(tiff, placed, count)

    def _place(self, series: tifffile.TiffPageSeries, count: int) -> Sequence[int | None]:
        """Note the kind of each page of a series, and give its index if it is a plane of this file."""
        indices = (
            range(count)
            if self.data_at is not None
            else [p and self.pages.indices.get(p.offset) for p in series]
        )
        if any(index is not None for index in indices):
            self.plane_bytes = max(self.plane_bytes, _plane_bytes(series.keyframe))
        if series.axes.endswith("YXC") and series.keyframe.samplesperpixel == 1 and series.shape[-1] > 1:
            raise FileError("its rows are stored as pages; save it with the channel axis before Y and X")
        for index in indices:
            if isinstance(index, int):
                self.kinds[index] = _kind(series.keyframe)
                if "S" not in series.axes:
                    self.separate.add(index)
        return indices

    def read(self, index: int) -> Picture:
        page = self.pages.below.get(index) or self.tiff.pages[index if self.data_at is None else 0].aspage()
        if self.kinds.get(index, _kind(page)) != _kind(page):
            raise FileError(f"page {index + 1} is not of the kind that the stack's description says")
        metadata = self._metadata(page, self.pages.thumbnails.get(index))
        return self._decoded(page, index, metadata)

    def _decoded(self, page: TiffPage, index: int, metadata: Metadata) -> Picture:
        _plane_bytes(page)
        if self.data_at is None:
            check_whole(page)
            stored = page.asarray()
        else:
            dtype = np.dtype(page.dtype).newbyteorder(self.tiff.byteorder)
            stored = self.tiff.filehandle.read_array(dtype, page.size, self.data_at + index * page.nbytes)
        samples = np.moveaxis(stored.reshape(page.shaped)[:, 0], 0, 2).reshape(*page.shaped[2:4], -1)
        if page.photometric == PHOTOMETRIC.PALETTE and not (self.tiff.is_ome or _is_lookup_table(page)):
            return _expanded(samples, page, metadata)
        return _picture(samples, page, metadata, index in self.separate)

    def _metadata(self, page: TiffPage, thumbnail: TiffPage | None = None) -> Metadata:
        stored, directory, lost = self._tags(page)
        small = None
        if thumbnail:  # It holds what is said of the photo, as in TIFF/EP.
            above, outer, lost_above = self._tags(thumbnail)
            own = {code for code, _ in stored} | ({DESCRIPTION} if _is_structured(thumbnail) else set())
            stored += [(code, tag) for code, tag in above if code in _INHERITED - own]
            directory, lost = outer | directory, lost | lost_above
            plain = self._metadata(thumbnail)
            options = plain.native.options | {"subfiletype": FILETYPE.REDUCEDIMAGE}
            small = self._decoded(
                thumbnail, -1, replace(plain, native=replace(plain.native, options=options))
            )
        tags = {code: tag.data for code, tag in stored}
        descriptions = [tag.data.rstrip(b"\0") for code, tag in stored if code == DESCRIPTION]
        block = exif.build(directory, self.layout.order) if directory else None
        lost |= {"the pyramid of smaller copies"} if self.pages.has_pyramid else set()
        others = {
            "the stack's axes and scale": page.is_ome or page.is_imagej,
            "the other TIFF tags": not _COMMON.issuperset(tags),
            LOOKUP_TABLE: page.photometric == PHOTOMETRIC.PALETTE and _is_lookup_table(page),
        }
        options = {
            "compression": page.compression,
            "predictor": page.predictor,
            "planarconfig": page.planarconfig if page.samplesperpixel > 1 else None,
            "photometric": PHOTOMETRIC.RGB if page.photometric == PHOTOMETRIC.YCBCR else page.photometric,
            "colormap": page.colormap if page.photometric == PHOTOMETRIC.PALETTE else None,
            "extrasamples": page.extrasamples or None,
            "tile": (page.tilelength, page.tilewidth) if page.is_tiled else None,
            "subfiletype": page.subfiletype,
            "resolution": _resolution(page),
            "resolutionunit": page.resolutionunit if _resolution(page) else None,
        }
        if page.is_shaped:  # The output has a page for every plane.
            descriptions = [
                text.replace(b'"truncated": true', b'"truncated": false') for text in descriptions
            ]
        native = Native(
            self.layout,
            [(code, tag) for code, tag in stored if code != DESCRIPTION],
            descriptions,
            options,
            contiguous=self.data_at is not None or (self.tiff.is_imagej and not self.tiff.is_ome),
            thumbnail=small,
        )
        return Metadata(
            TIFF,
            orientation=exif.orientation(block),
            icc=tags.get(ICC),
            exif=block,
            xmp=tags.get(XMP),
            iptc=tags.get(IPTC),
            dpi=exif.dpi(block),
            lossless=page.compression not in _LOSSY,
            native=native,
            native_only=tuple(name for name, present in others.items() if present),
            dropped=tuple(sorted(lost)),
            notes=("dropped the content credentials, which sign the old pixels",) * (_SIGNED in page.tags),
        )

    def _tags(self, page: TiffPage) -> tuple[list[tuple[int, exif.Tag]], exif.Directory, set[str]]:
        """The tags that a page carries over, its EXIF, and the names of what cannot be moved."""
        stored = [(tag.code, exif.Tag(*tag.astuple()[1:4])) for tag in page.tags if _is_carried(tag)]  # type: ignore[arg-type]
        directory, lost_notes = exif.lift(self.handle, page.offset, self.layout)
        for code, tag in directory.items():
            if isinstance(tag, exif.Tag) and tag.type == exif.UTF8:  # tifffile may pass over these.
                stored = [*(other for other in stored if other[0] != code), (code, exif.as_tiff(tag))]
        if _is_structured(page):
            directory.pop(DESCRIPTION, None)
        lost = {_UNMOVABLE[tag.code] for tag in page.tags if tag.code in _UNMOVABLE}
        lost |= {"the maker notes"} if lost_notes else set()
        lost |= {"Micro-Manager's index and display settings"} if page.is_micromanager else set()
        return stored, directory, lost


def _is_structured(page: TiffPage) -> bool:
    """Whether its description is for programs, and true of this file alone."""
    return page.is_ome or page.is_imagej or page.is_shaped


def _is_carried(tag: tifffile.TiffTag) -> bool:
    is_pointer = tag.code in exif.POINTERS or tag.dtype in (tifffile.DATATYPE.IFD, tifffile.DATATYPE.IFD8)
    return not (is_pointer or tag.code in _STORAGE or tag.code in _UNMOVABLE or tag.code == _SIGNED)


def _kind(page: TiffPage) -> tuple[Any, ...]:
    return page.dtype, page.samplesperpixel, page.photometric, page.extrasamples


def _resolution(page: TiffPage) -> tuple[Any, ...] | None:
    """Pixels a unit across and down, as the exact fractions stored."""
    pair = tuple(page.tags.valueof(code) for code in (exif.X_RESOLUTION, exif.Y_RESOLUTION))
    return pair if all(isinstance(value, tuple) and len(value) == 2 and value[1] for value in pair) else None


def _plane_bytes(page: TiffPage) -> int:
    """The decoded size of a page, if it is of a kind that can be denoised."""
    if page.dtype is None or page.dtype.kind not in "buif" or not isinstance(page.bitspersample, int):
        raise FileError("its samples are not plain integers or floats")
    if page.photometric not in _COLOURS and (
        page.photometric != PHOTOMETRIC.YCBCR or page.compression not in _JPEG
    ):
        name = getattr(page.photometric, "name", page.photometric)
        raise FileError(f"its colour model ({name}) is not supported; save it as grey, RGB or CMYK")
    if page.imagedepth > 1:
        raise FileError("a volume on one page is not supported; save it with a page for each plane")
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise FileError(
            f"its compression ({getattr(page.compression, 'name', page.compression)}) is not supported"
        )
    samples = 3 if page.photometric == PHOTOMETRIC.PALETTE else page.samplesperpixel
    return checked_size(page.imagelength, page.imagewidth, samples * page.dtype.itemsize)


def _is_lookup_table(page: TiffPage) -> bool:
    """Whether a palette only tints intensities, as ImageJ's do: a smooth ramp, perhaps with marked ends."""
    ramp = np.asarray(page.colormap, np.int32)[:, 1:-1]
    steps = np.abs(np.diff(ramp)).max(axis=0)
    return (
        page.bitspersample >= 8 and steps.max() <= ramp.max() / 8 and np.count_nonzero(steps) > steps.size / 2
    )


def _expanded(samples: NDArray[Any], page: TiffPage, metadata: Metadata) -> Picture:
    """The RGB of a palette's indices."""
    palette = np.asarray(page.colormap).T
    colours = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)
    options = metadata.native.options | {"photometric": PHOTOMETRIC.RGB, "colormap": None}
    metadata = replace(
        metadata,
        native=replace(metadata.native, options=options),
        notes=(*metadata.notes, "the palette became 8-bit RGB"),
    )
    rgb = colours[samples[..., 0].astype(np.uint16)]
    return Picture.from_samples(np.dstack([rgb, samples[..., 1:].astype(np.uint8)]), "rgb", metadata)


def _picture(samples: NDArray[Any], page: TiffPage, metadata: Metadata, separate: bool) -> Picture:
    """Sort a page's samples into colour, alpha and masks."""
    total = samples.shape[2]
    colour = _COLOURS.get(page.photometric, "rgb")
    kinds = [EXTRASAMPLE.UNSPECIFIED] * (total - len(page.extrasamples)) + list(page.extrasamples)
    count = SAMPLES[colour]
    if separate and total > 1:
        colour, count = "channels", total
    elif colour == "grey" or count > total:  # The bands of a multispectral image, up to its alpha.
        count = next((at for at, kind in enumerate(kinds) if at and kind != EXTRASAMPLE.UNSPECIFIED), total)
        colour = "grey" if count == 1 else "channels"
    has_alpha = count < total and (kinds[count] != EXTRASAMPLE.UNSPECIFIED or not page.extrasamples)
    if samples.dtype == bool:
        samples = samples.astype(np.uint8)
    packed = samples.dtype.kind == "u" and page.bitspersample < 8 * samples.itemsize
    return Picture(
        samples[..., 0] if count == 1 else samples[..., :count],
        colour,
        metadata,
        alpha=samples[..., count] if has_alpha else None,
        premultiplied=has_alpha and kinds[count] == EXTRASAMPLE.ASSOCALPHA,
        masks=samples[..., count + has_alpha :] if total > count + has_alpha else None,
        bits=page.bitspersample if packed else None,
        inverted=page.photometric == PHOTOMETRIC.MINISWHITE,
        no_data=_no_data(page, samples.dtype),
    )


def _no_data(page: TiffPage, dtype: np.dtype[Any]) -> float | None:
    """The value with which GDAL marks gaps, if a sample can equal it. NaN needs no mark."""
    text = str(page.tags.valueof(NO_DATA, "")).strip().replace(",", ".")
    with suppress(ValueError):
        value = int(text) if text.isdigit() and dtype.kind != "f" else float(text)
        return value if is_value_of(dtype, value) else None
    return None
