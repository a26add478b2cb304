"""Writing TIFF, page by page."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, BinaryIO

import numpy as np
from tifffile import COMPRESSION, PLANARCONFIG, TiffWriter

from degrain.io.containers import exif, ome
from degrain.io.formats.tiff.reader import DESCRIPTION, ICC, IPTC, XMP, Native
from degrain.io.formats.tiff.scenes import write_scenes
from degrain.io.output import Output
from degrain.io.picture import Metadata, Picture

CLASSIC_LIMIT = 2**32 - 2**25
"""The most pixel data in a TIFF with 32-bit offsets, leaving room for tags."""
_DEFLATE = (COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE)
_PREDICTED = (*_DEFLATE, COMPRESSION.LZW, COMPRESSION.ZSTD, COMPRESSION.LZMA)
_PHOTOMETRICS = {"grey": "minisblack", "channels": "minisblack", "rgb": "rgb", "cmyk": "separated"}
_POINTER_NAMES = {exif.EXIF: "ExifTag", exif.GPS: "GPSTag"}
_RESOLUTION = (exif.X_RESOLUTION, exif.Y_RESOLUTION, exif.RESOLUTION_UNIT)
_FRACTIONS = {5: "u4", 10: "i4"}
_BYTE, _UNDEFINED = 1, 7


def write(output: Output, pictures: Iterator[Picture]) -> None:
    for has_scenes, run in groupby(pictures, lambda picture: bool(picture.metadata.place)):
        if has_scenes:
            write_scenes(output, run, bigtiff=output.size > CLASSIC_LIMIT)
        else:
            _write_pages(output, run)
    output.file.seek(0, 2)
    output.file.write(output.stamp)  # No tag points to it, so no reader meets it.


def _write_pages(output: Output, pictures: Iterator[Picture]) -> None:
    writer = None
    for picture in pictures:
        page = picture.metadata.native or _native_for(picture)
        within_block = writer is not None and page.contiguous
        if writer is None:
            growth = 1 if page.options["compression"] == COMPRESSION.NONE else 1.5  # LZW's, on noise.
            layout = exif.Layout(page.layout.order, page.layout.big or output.size * growth > CLASSIC_LIMIT)
            writer = TiffWriter(
                output.file, bigtiff=layout.big, byteorder=layout.order, ome=False, shaped=False
            )
        pointers = {} if within_block else _append_exif(output.file, picture.metadata, layout)
        _write_page(writer, picture, page, _extra_tags(page, pointers, layout, output), output.notes)
        if page.thumbnail:
            _write_page(writer, page.thumbnail, page.thumbnail.metadata.native, [], output.notes)
    if writer is not None:
        writer.close()


def _native_for(picture: Picture) -> Native:
    """How to store a picture from another format."""
    metadata = picture.metadata
    directory, layout = exif.parse(metadata.exif)
    tags = {
        code: exif.as_tiff(tag)
        for code, tag in directory.items()
        if code in exif.DESCRIPTIVE and isinstance(tag, exif.Tag)
    }
    tags[exif.ORIENTATION] = layout.short(metadata.orientation)
    for code, kind, data in (
        (XMP, _BYTE, metadata.xmp),
        (IPTC, _UNDEFINED, metadata.iptc),
        (ICC, _UNDEFINED, metadata.icc),
    ):
        if data:
            tags[code] = exif.Tag(kind, len(data), data)
    descriptions = [tags.pop(DESCRIPTION).data.rstrip(b"\0")] if DESCRIPTION in tags else []
    options = {
        "compression": COMPRESSION.ADOBE_DEFLATE,
        "predictor": 2 if picture.pixels.dtype.kind in "ui" else 1,
        "photometric": _PHOTOMETRICS[picture.colour],
        "planarconfig": "contig" if picture.colour == "channels" else None,
        "extrasamples": None
        if picture.alpha is None
        else ["assocalpha" if picture.premultiplied else "unassalpha"],
        "resolution": metadata.dpi,
    }
    return Native(layout, list(tags.items()), descriptions, options, contiguous=False)


def _append_exif(file: BinaryIO, metadata: Metadata, layout: exif.Layout) -> dict[int, int]:
    """Write a page's EXIF and GPS directories ahead of it, which tifffile cannot. Returns their offsets."""
    directory, _ = exif.parse(metadata.exif)
    inner = {code: found for code in _POINTER_NAMES if isinstance(found := directory.get(code), dict)}
    if not metadata.exif or not inner:
        return {}
    if file.seek(0, 2) == 8:
        # Straight after the header, the block keeps the offsets that it had, which maker notes rely on.
        file.write(metadata.exif[8:])
        shallow, own = exif.parse(metadata.exif, levels=0)
        return {code: own.integer(shallow[code]) or 0 for code in inner}
    pointers = {}
    for code, tags in inner.items():
        file.write(bytes(file.tell() % 2))
        pointers[code] = file.tell()
        file.write(exif.pack_directory(tags, pointers[code], layout))
    return pointers


def _extra_tags(
    page: Native, pointers: dict[int, int], layout: exif.Layout, output: Output
) -> list[tuple[Any, ...]]:
    # tifffile passes over the tags that it regards as its own, unless they are given by name.
    tags: list[tuple[Any, ...]] = [
        (_POINTER_NAMES[code], exif.LONG8 if layout.big else exif.LONG, 1, at)
        for code, at in pointers.items()
    ]
    for text in page.descriptions:
        if (renamed := ome.renamed(text, output.source, output.target)) is None:
            output.notes.append("dropped the link to the OME companion file, which names the noisy files")
        else:
            tags.append(("ImageDescription", exif.ASCII, 0, renamed))
    for code, tag in page.tags:
        value: Any = tag.data
        if tag.type in _FRACTIONS:  # Given as bytes, tifffile would count each as two.
            value = np.frombuffer(value, layout.order + _FRACTIONS[tag.type]).tolist()
        if code not in _RESOLUTION and tag.length:
            tags.append((code, tag.type, tag.length, value))
    return tags


def _write_page(
    writer: TiffWriter, picture: Picture, page: Native, tags: list[tuple[Any, ...]], notes: list[str]
) -> None:
    options, samples = dict(page.options), picture.samples
    if picture.bits == 1 and samples.shape[2] == 1:
        samples = samples.astype(bool)
    elif picture.bits:
        if options["compression"] != COMPRESSION.NONE:
            notes.append(f"dropped the compression, to keep {picture.bits}-bit samples")
        options |= {"bitspersample": picture.bits, "compression": COMPRESSION.NONE, "tile": None}
    if options["compression"] not in (COMPRESSION.NONE, COMPRESSION.PACKBITS, *_PREDICTED):
        notes.append(
            f"{COMPRESSION(options['compression']).name} compression became Deflate, which is lossless"
        )
        options["compression"] = COMPRESSION.ADOBE_DEFLATE
    if options["compression"] in _DEFLATE:
        options["compressionargs"] = {"level": 3}
    options["predictor"] = options["predictor"] != 1 and options["compression"] in _PREDICTED
    if samples.shape[2] == 1:
        samples = samples[..., 0]
    elif options["planarconfig"] == PLANARCONFIG.SEPARATE:
        samples = np.moveaxis(samples, 2, 0)
    plain = options["compression"] == COMPRESSION.NONE and not options.get("tile") and not picture.bits
    writer.write(
        samples,
        extratags=tags,
        contiguous=page.contiguous and plain,
        subifds=1 if page.thumbnail else None,
        software=False,
        metadata=None,
        **options,
    )
