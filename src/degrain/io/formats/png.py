"""PNG, still or animated. Its metadata chunks are carried over byte for byte."""

import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import chain, count, takewhile
from pathlib import Path
from typing import Final

from degrain.io import vips
from degrain.io.animation import Patch, open_animation
from degrain.io.containers import exif, png_chunks
from degrain.io.containers.png_chunks import Chunk
from degrain.io.formats import PNG
from degrain.io.output import Output
from degrain.io.picture import Frame, ImageFile, Metadata, Picture, damaged, trailing_data

_XMP = b"XML:com.adobe.xmp\0"
_TEXT = (b"tEXt", b"zTXt", b"iTXt")
_DESCRIPTIVE = (b"iCCP", b"gAMA", b"cHRM", b"sRGB", b"cICP", b"mDCV", b"cLLI", b"tIME", b"sCAL", b"pCAL")
_PICTURES = {b"gmAP": "the gain map", b"mkBT": "the Fireworks layers"}
_FRAME = struct.Struct(">5I2H2B")
_DISPOSALS: Final = ("keep", "clear", "restore")
_HEADER_END = 33
_INCH = 0.0254
_SRGB_POINTS = (31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000)


def open_file(path: Path, resources: ExitStack) -> ImageFile:
    data = path.read_bytes()
    size = vips.plane_bytes("pngload", data)
    if any(
        kind == b"acTL" for kind, _ in takewhile(lambda chunk: chunk[0] != b"IDAT", png_chunks.split(data))
    ):
        return _open_animation(data)
    return ImageFile(PNG, lambda _: _still(path.read_bytes()), size)


def write(output: Output, pictures: Iterator[Picture]) -> None:
    first, file = next(pictures), output.file
    metadata, sequence, frames, control_at = first.metadata, count(), 0, 0

    def add(kind: bytes, *parts: bytes) -> None:
        file.write(png_chunks.packed(kind, b"".join(parts)))

    for picture in chain([first], pictures):
        plain = _encoded(picture)
        if picture is first:
            file.write(plain[:_HEADER_END])
            for chunk in _chunks_for(metadata) if metadata.native is None else metadata.native:
                add(*chunk)
            if metadata.frame:
                control_at = file.tell()
                add(b"acTL", bytes(8))
        if (frame := picture.metadata.frame) and frame.seconds is not None:
            delay, (height, width) = frame.seconds, picture.pixels.shape[:2]
            if delay.numerator > 65535:
                delay = delay.limit_denominator(65535 // math.ceil(delay))
            add(b"fcTL", _FRAME.pack(next(sequence), width, height, 0, 0, *delay.as_integer_ratio(), 0, 0))
            frames += 1
        for body in (body for kind, body in png_chunks.split(plain) if kind == b"IDAT"):
            add(b"IDAT", body) if picture is first else add(b"fdAT", next(sequence).to_bytes(4), body)
    if output.stamp:
        add(b"deGR", output.stamp)  # The capital R asks editors not to copy it.
    add(b"IEND")
    if metadata.frame:
        file.seek(control_at)
        add(b"acTL", struct.pack(">II", frames, metadata.frame.plays))


def _encoded(picture: Picture) -> bytes:
    image = vips.to_image(picture)
    if picture.bits == 1:
        image = (image > 0).copy(interpretation="b-w")
    return image.pngsave_buffer(bitdepth=picture.depth, compression=4, filter="paeth", keep="none")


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
    if picture.colour == "grey":
        return imagecodecs.cms_profile("gray", whitepoint=xy[:2], gamma=1e5 / gamma)
    return imagecodecs.cms_profile("rgb", whitepoint=xy[:2], primaries=xy[2:], gamma=1e5 / gamma)


def _still(data: bytes) -> Picture:
    metadata, bilevel = _metadata(data)
    picture = vips.decode("pngload", data, metadata)
    return replace(picture, pixels=picture.pixels >> 7, bits=1) if bilevel else picture


def _open_animation(data: bytes) -> ImageFile:
    chunks = list(png_chunks.split(data))
    by_kind = dict(chunks)
    header, (promised, plays) = by_kind[b"IHDR"], struct.unpack(">II", by_kind[b"acTL"])
    width, height, depth, colour_type = struct.unpack_from(">IIBB", header)
    tables = [chunk for chunk in chunks if chunk[0] in (b"PLTE", b"tRNS")]

    def decode(sides: bytes, pixels: list[Chunk]) -> Picture:
        alone = [(b"IHDR", sides + header[8:]), *tables, *pixels, (b"IEND", b"")]
        return vips.decode("pngload", png_chunks.SIGNATURE + b"".join(png_chunks.packed(*c) for c in alone))

    still: list[Chunk] = []
    patches, pixels = [], still
    for kind, body in chunks:
        if kind == b"fcTL":
            _, across, down, left, top, delay, unit, disposal, blends = _FRAME.unpack(body)
            pixels, frame = [], Frame(Fraction(delay, unit or 100), plays)
            source = partial(decode, body[4:12], pixels)
            patches.append(Patch(source, frame, top, left, down, across, bool(blends), _DISPOSALS[disposal]))
        elif kind in (b"IDAT", b"fdAT"):
            pixels.append((b"IDAT", body if kind == b"IDAT" else body[4:]))
    if len(patches) < promised:
        raise damaged()
    if still:
        source = partial(decode, header[:8], still)
        patches.insert(0, Patch(source, Frame(None, plays), 0, 0, height, width, False, "clear"))
    has_alpha = bool(colour_type & 4) or b"tRNS" in by_kind
    return open_animation(patches, (height, width), has_alpha, _metadata(data)[0], math.ceil(depth / 8))


def _metadata(data: bytes) -> tuple[Metadata, bool]:
    """A file's metadata, and whether its picture stays in black and white."""
    chunks, end = [], len(png_chunks.SIGNATURE)
    for kind, body in png_chunks.split(data):
        chunks += [] if kind in (b"IDAT", b"fdAT") else [(kind, body)]
        end += len(body) + 12
    by_kind = dict(chunks)
    depth, palette = data[24], data[25] == 3
    bilevel = depth == 1 and not palette and not {b"tRNS", b"acTL"} & set(by_kind)
    widened = palette or (depth < 8 and not bilevel)
    xmp = next((body for kind, body in chunks if kind == b"iTXt" and body.startswith(_XMP)), None)
    block = by_kind.get(b"eXIf", b"").removeprefix(exif.PREFIX) or None
    x, y, unit = struct.unpack_from(">IIB", by_kind.get(b"pHYs", b"").ljust(9, b"\0"))
    has_text = any(kind in _TEXT and not body.startswith(_XMP) for kind, body in chunks)
    changes = {
        "the palette became 8-bit RGB": palette,
        f"{depth}-bit grey became 8-bit": widened and not palette,
        "dropped the content credentials, which sign the old pixels": b"caBX" in by_kind,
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
        dropped=(
            *(name for kind, name in _PICTURES.items() if kind in by_kind),
            *trailing_data(len(data) - end),
        ),
        notes=tuple(note for note, applies in changes.items() if applies),
    )
    return metadata, bilevel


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
