"""AVIF, through libavif. libvips cannot store grey, exact alpha or the colour space's codes, and misreads
limited-range grey."""

import struct
from collections.abc import Iterator
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from degrain.io.containers import boxes, exif, heif
from degrain.io.formats import AVIF
from degrain.io.output import Output
from degrain.io.picture import ImageFile, Metadata, Picture, checked_size

QUALITY = 90
_CARRIED = (b"clli", b"mdcv", b"pasp")


def open_file(path: Path, resources: ExitStack) -> ImageFile:
    data = path.read_bytes()
    contents = heif.Contents(data)
    properties = dict(contents.properties[::-1])
    width, height = struct.unpack_from(">II", properties[b"ispe"], 4)
    coding = properties[b"av1C"][2]
    bits, grey = 12 if coding & 0x20 else 10 if coding & 0x40 else 8, coding & 0x10
    metadata = _metadata(contents)

    def read(index: int) -> Picture:
        # This brand selects a sequence's still. Asking imagecodecs 2026.3 for frame 0 overruns its buffer.
        samples = np.atleast_3d(imagecodecs.avif_decode(data[:8] + b"avif" + data[12:]))
        if grey and samples.shape[2] > 2:
            samples = samples[..., ::3]
        samples = _as_shown(samples, contents.items[contents.primary].properties)
        return Picture.from_samples(
            samples, "grey" if grey else "rgb", metadata, bits=bits if bits > 8 else None
        )

    return ImageFile(AVIF, read, checked_size(height, width, 4 if bits == 8 else 8))


def write(output: Output, pictures: Iterator[Picture]) -> None:
    (picture,) = pictures
    metadata = picture.metadata
    primaries, transfer = metadata.cicp or (None, None)
    plain = imagecodecs.avif_encode(
        picture.samples,
        level=100 if metadata.lossless else output.quality or QUALITY,
        speed=9,
        bitspersample=picture.depth,
        pixelformat=imagecodecs.AVIF.PIXEL_FORMAT.YUV444 if picture.colour == "rgb" else None,
        primaries=primaries,
        transfer=transfer,
    )
    if output.quality and picture.colour == "grey":
        output.notes.append("it is lossless, as the encoder has no other way with grey")
    output.file.write(_with_metadata(bytes(plain), metadata) + boxes.unused(output.stamp))


def _metadata(contents: heif.Contents) -> Metadata:
    block = exif.upright(contents.exif_block)  # The standard says to heed the file's rotation, not EXIF's.
    return Metadata(
        AVIF,
        icc=contents.colour(b"prof", b"rICC"),
        exif=block,
        xmp=exif.upright_xmp(contents.xmp),
        dpi=exif.dpi(block),
        cicp=contents.cicp,
        lossless=contents.lossless,
        native=[box for box in contents.items[contents.primary].properties if box[0] in _CARRIED],
        dropped=contents.dropped,
    )


def _as_shown(samples: NDArray[Any], properties: list[boxes.Box]) -> NDArray[Any]:
    """Crop, turn and mirror, in the file's order. libavif leaves that to its caller."""
    for kind, body in properties:
        if kind == b"clap":
            numbers = struct.unpack(">4IiIiI", body)
            width, height, right, down = map(Fraction, numbers[::2], numbers[1::2])
            top = max(int(down + (samples.shape[0] - height) / 2), 0)
            left = max(int(right + (samples.shape[1] - width) / 2), 0)
            samples = samples[top : top + round(height), left : left + round(width)]
        elif kind == b"irot":
            samples = np.rot90(samples, body[0] & 3)
        elif kind == b"imir":
            samples = np.flip(samples, body[0] & 1)
    checked_size(samples.shape[0], samples.shape[1], 1)
    return np.ascontiguousarray(samples)


def _with_metadata(plain: bytes, metadata: Metadata) -> bytes:
    """Add metadata to a file from libavif, whose picture is item 1 and whose fields are the short kind."""
    top = dict(boxes.split(plain))
    meta = dict(boxes.split(top[b"meta"][4:]))
    properties = dict(boxes.split(meta[b"iprp"]))
    profile = [(b"colr", b"prof" + metadata.icc)] if metadata.icc else []
    for box in profile + (metadata.native or []):
        properties[b"ipco"] += boxes.packed(*box)
        ipma, index = properties[b"ipma"], len(list(boxes.split(properties[b"ipco"])))
        end = 11 + ipma[10]
        properties[b"ipma"] = ipma[:10] + bytes([ipma[10] + 1]) + ipma[11:end] + bytes([index]) + ipma[end:]
    meta[b"iprp"] = b"".join(boxes.packed(*box) for box in properties.items())

    location = struct.Struct(">HHHII")  # Item, data reference, extents, offset, length.
    start = len(plain) - len(top[b"mdat"])
    items = [(item, at - start, size) for item, _, _, at, size in location.iter_unpack(meta[b"iloc"][8:])]
    for kind, payload in (
        (b"Exif\0", metadata.exif and bytes(4) + metadata.exif),
        (b"mime\0application/rdf+xml\0", metadata.xmp),
    ):
        if payload:
            item = len(items) + 1
            items.append((item, len(top[b"mdat"]), len(payload)))
            top[b"mdat"] += payload
            entry = boxes.packed(b"infe", struct.pack(">B3xHH", 2, item, 0) + kind)
            meta[b"iinf"] = bytes(4) + item.to_bytes(2) + meta[b"iinf"][6:] + entry
            meta[b"iref"] = meta.get(b"iref", bytes(4)) + boxes.packed(
                b"cdsc", struct.pack(">3H", item, 1, 1)
            )

    def head(data_at: int) -> bytes:
        table = b"".join(location.pack(item, 0, 1, data_at + at, size) for item, at, size in items)
        meta[b"iloc"] = meta[b"iloc"][:6] + len(items).to_bytes(2) + table
        body = bytes(4) + b"".join(boxes.packed(*box) for box in meta.items())
        return boxes.packed(b"ftyp", top[b"ftyp"]) + boxes.packed(b"meta", body)

    return head(len(head(0)) + 8) + boxes.packed(b"mdat", top[b"mdat"])
