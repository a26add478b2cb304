"""PNG. Its metadata chunks are carried over byte for byte."""

import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from degrain.io import vips
from degrain.io.containers import exif, png_chunks
from degrain.io.containers.png_chunks import Chunk
from degrain.io.formats import PNG
from degrain.io.output import Output
from degrain.io.picture import ImageFile, Metadata, Picture

_XMP = b"XML:com.adobe.xmp\0"
_TEXT = (b"tEXt", b"zTXt", b"iTXt")
_DESCRIPTIVE = (b"iCCP", b"gAMA", b"cHRM", b"sRGB", b"cICP", b"mDCV", b"cLLI", b"tIME", b"sCAL", b"pCAL")
_HEADER_END = 33
_INCH = 0.0254
_SRGB_POINTS = (31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000)


def open_file(path: Path, resources: ExitStack) -> ImageFile:
    return vips.open_with("pngload", path, PNG, _picture)


def write(output: Output, pictures: Iterator[Picture]) -> None:
    (picture,) = pictures
    chunks = picture.metadata.native
    if chunks is None:
        chunks = list(_chunks_for(picture.metadata))
    image = vips.to_image(picture)
    if picture.bits == 1:
        image = (image > 0).copy(interpretation="b-w")
    plain = image.pngsave_buffer(bitdepth=picture.depth, compression=4, filter="paeth", keep="none")
    pixels = [chunk for chunk in png_chunks.split(plain) if chunk[0] == b"IDAT"]
    end = [(b"deGR", output.stamp)] * bool(output.stamp) + [(b"IEND", b"")]
    output.file.writelines(
        (plain[:_HEADER_END], *(png_chunks.packed(*chunk) for chunk in chunks + pixels + end))
    )


def implied_profile(picture: Picture) -> bytes | None:
    """An ICC profile that stands for the gamma and chromaticity chunks, if they depart from sRGB."""
    chunks = dict(picture.metadata.native)
    gamma = int.from_bytes(chunks.get(b"gAMA", b"")) or 45455
    points = struct.unpack(">8I", chunks[b"cHRM"]) if len(chunks.get(b"cHRM", b"")) == 32 else _SRGB_POINTS
    departure = max(abs(a - b) for a, b in zip((gamma, *points), (45455, *_SRGB_POINTS), strict=True))
    if b"sRGB" in chunks or departure < 500:
        return None
    import imagecodecs

    xy = [value / 1e5 for value in points]
    space = "gray" if picture.colour == "grey" else "rgb"
    return imagecodecs.cms_profile(space, whitepoint=xy[:2], primaries=xy[2:], gamma=1e5 / gamma)


def _picture(data: bytes, decode: Callable[[Metadata], Picture]) -> Picture:
    chunks = [chunk for chunk in png_chunks.split(data) if chunk[0] not in (b"IDAT", b"fdAT")]
    by_kind = dict(chunks)
    depth, palette = data[24], data[25] == 3
    bilevel = depth == 1 and not palette and b"tRNS" not in by_kind
    widened = palette or (depth < 8 and not bilevel)
    xmp = next((body for kind, body in chunks if kind == b"iTXt" and body.startswith(_XMP)), None)
    block = by_kind.get(b"eXIf", b"").removeprefix(exif.PREFIX) or None
    x, y, unit = struct.unpack_from(">IIB", by_kind.get(b"pHYs", b"").ljust(9, b"\0"))
    has_text = any(kind in _TEXT and not body.startswith(_XMP) for kind, body in chunks)
    changes = {
        "the palette became 8-bit RGB": palette,
        f"{depth}-bit grey became 8-bit": widened and not palette,
        "dropped every frame but the first": b"acTL" in by_kind,
        "dropped the content credentials, which sign the old pixels": b"caBX" in by_kind,
        "dropped the gain map": b"gmAP" in by_kind,
    }
    metadata = Metadata(
        PNG,
        orientation=exif.orientation(block),
        icc=_inflated(by_kind[b"iCCP"].partition(b"\0")[2][1:]) if b"iCCP" in by_kind else None,
        exif=block,
        xmp=xmp and _text(xmp[len(_XMP) :]),
        dpi=(x * _INCH, y * _INCH) if unit == 1 and x and y else None,
        cicp=(cicp[0], cicp[1]) if len(cicp := by_kind.get(b"cICP", b"")) == 4 else None,
        # A lower-case last letter marks a chunk as safe to copy to changed pixels.
        native=[
            (kind, body)
            for kind, body in chunks
            if kind in _DESCRIPTIVE or kind[3:].islower() or (kind == b"bKGD" and not widened)
        ],
        native_only=("the PNG text",) if has_text else (),
        notes=tuple(note for note, applies in changes.items() if applies),
    )
    picture = decode(metadata)
    return replace(picture, pixels=picture.pixels >> 7, bits=1) if bilevel else picture


def _inflated(data: bytes) -> bytes | None:
    try:
        return zlib.decompressobj().decompress(data, 2**26)
    except zlib.error:  # Viewers pass over a damaged chunk too.
        return None


def _text(body: bytes) -> bytes | None:
    text = body[2:].split(b"\0", 2)[-1]
    return _inflated(text) if body[:1] == b"\1" else text


def _chunks_for(metadata: Metadata) -> Iterator[Chunk]:
    """The chunks for a picture from another format."""
    if metadata.icc:
        yield b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc)
    if metadata.cicp:
        yield b"cICP", bytes([*metadata.cicp, 0, 1])
    if metadata.dpi:
        yield b"pHYs", struct.pack(">IIB", *(min(round(v / _INCH), 2**31 - 1) for v in metadata.dpi), 1)
    if metadata.exif:
        yield b"eXIf", metadata.exif
    if metadata.xmp:
        yield b"iTXt", _XMP + bytes(4) + metadata.xmp
