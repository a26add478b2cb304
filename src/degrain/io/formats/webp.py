"""WebP, still or animated. Its metadata chunks are carried over byte for byte."""

from collections.abc import Iterator
from contextlib import ExitStack
from fractions import Fraction
from itertools import chain
from pathlib import Path

from degrain.io import vips
from degrain.io.animation import Patch, open_animation
from degrain.io.containers import exif, riff
from degrain.io.formats import WEBP
from degrain.io.output import Output
from degrain.io.picture import Frame, ImageFile, Metadata, Picture, trailing_data

QUALITY = 95
_PIXEL_CHUNKS = (b"ALPH", b"VP8 ", b"VP8L")
_ICC, _ALPHA, _EXIF, _XMP, _ANIMATED = 32, 16, 8, 4, 2
_CLEARS, _REPLACES = 1, 2
_FRAME_HEADER = 16


def open_file(path: Path, resources: ExitStack) -> ImageFile:
    data = path.read_bytes()
    chunks = riff.contents(data)
    metadata = _metadata(chunks, len(data) - int.from_bytes(data[4:8], "little"))
    if frames := [body for kind, body in chunks if kind == b"ANMF"]:
        header, plays = dict(chunks)[b"VP8X"], int.from_bytes(dict(chunks)[b"ANIM"][4:6], "little")
        width, height = _numbers(header[4:])
        patches = [_patch(frame, plays) for frame in frames]
        return open_animation(patches, (height + 1, width + 1), bool(header[0] & _ALPHA), metadata)
    size = vips.plane_bytes("webpload", data)
    return ImageFile(WEBP, lambda _: vips.decode("webpload", path.read_bytes(), metadata), size)


def write(output: Output, pictures: Iterator[Picture]) -> None:
    first = next(pictures)
    metadata, file = first.metadata, output.file
    features = {_ICC: metadata.icc, _ALPHA: first.alpha is not None, _EXIF: metadata.exif, _XMP: metadata.xmp}
    flags = sum(flag for flag, present in (features | {_ANIMATED: metadata.frame}).items() if present)
    sides = _packed_numbers(first.pixels.shape[1] - 1, first.pixels.shape[0] - 1)

    def add(kind: bytes, body: bytes | None) -> None:
        file.write(riff.packed(kind, body) if body else b"")

    file.write(riff.packed(b"RIFF", b"WEBP"))
    add(b"VP8X", flags.to_bytes(4, "little") + sides)
    add(b"ICCP", metadata.icc)
    if metadata.frame:
        add(b"ANIM", (metadata.native or bytes(4)) + min(metadata.frame.plays, 65535).to_bytes(2, "little"))
    for picture in chain([first], pictures):
        if (frame := picture.metadata.frame) is None:
            file.write(_encoded(picture, output.quality or QUALITY))
        elif frame.seconds is None:
            output.notes.append("dropped the still that stands in for the animation")
        else:
            duration = _packed_numbers(min(round(1000 * frame.seconds), 2**24 - 1))
            add(
                b"ANMF",
                _packed_numbers(0, 0)
                + sides
                + duration
                + bytes([_REPLACES])
                + _encoded(picture, output.quality or QUALITY),
            )
    add(b"EXIF", metadata.exif)
    add(b"XMP ", metadata.xmp)
    add(b"dgrn", output.stamp)
    size = file.tell() - 8
    file.seek(4)
    file.write(size.to_bytes(4, "little"))


def _encoded(picture: Picture, quality: int) -> bytes:
    """The chunks that hold a picture's pixels."""
    image = vips.to_image(picture)
    if picture.metadata.lossless:
        plain = image.webpsave_buffer(lossless=True, exact=True, Q=25, effort=2, keep="none")
    else:
        plain = image.webpsave_buffer(Q=quality, smart_subsample=True, exact=True, effort=2, keep="none")
    return b"".join(riff.packed(*chunk) for chunk in riff.contents(plain) if chunk[0] in _PIXEL_CHUNKS)


def _patch(frame: bytes, plays: int) -> Patch:
    left, top, width, height, milliseconds = _numbers(frame[: _FRAME_HEADER - 1])
    flags = frame[_FRAME_HEADER - 1]

    def decode() -> Picture:
        header = riff.packed(b"VP8X", _ALPHA.to_bytes(4, "little") + _packed_numbers(width, height))
        return vips.decode("webpload", riff.packed(b"RIFF", b"WEBP" + header + frame[_FRAME_HEADER:]))

    timing, box = Frame(Fraction(milliseconds, 1000), plays), (2 * top, 2 * left, height + 1, width + 1)
    return Patch(decode, timing, *box, not flags & _REPLACES, "clear" if flags & _CLEARS else "keep")


def _numbers(data: bytes) -> list[int]:
    return [int.from_bytes(data[at : at + 3], "little") for at in range(0, len(data), 3)]


def _packed_numbers(*numbers: int) -> bytes:
    return b"".join(number.to_bytes(3, "little") for number in numbers)


def _metadata(chunks: list[riff.Chunk], trailing: int) -> Metadata:
    by_kind = dict(chunks)
    in_frames = {
        name for kind, body in chunks if kind == b"ANMF" for name, _ in riff.split(body[_FRAME_HEADER:])
    }
    block = by_kind.get(b"EXIF", b"").removeprefix(exif.PREFIX) or None
    return Metadata(
        WEBP,
        orientation=exif.orientation(block),
        icc=by_kind.get(b"ICCP"),
        exif=block,
        xmp=by_kind.get(b"XMP "),
        dpi=exif.dpi(block),
        lossless=b"VP8 " not in {*by_kind, *in_frames},
        native=by_kind.get(b"ANIM", b"")[:4],  # The background colour.
        dropped=trailing_data(trailing),
    )
