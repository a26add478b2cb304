"""JPEG. Its metadata segments, and whatever follows the picture, are carried over byte for byte."""

import struct
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import pyvips

from degrain.io import memory, vips
from degrain.io.containers import exif, jpeg_segments
from degrain.io.containers.jpeg_segments import APP0, APP1, APP2, APP11, APP13, APP14, APP15, COMMENT, Segment
from degrain.io.formats import JPEG
from degrain.io.output import Output
from degrain.io.picture import NO_METADATA, ImageFile, Metadata, Picture, damaged
from degrain.io.record import SIGNATURE

QUALITY = 95
_JFIF, _ICC, _MPF, _PHOTOSHOP = b"JFIF\0", b"ICC_PROFILE\0", b"MPF\0", b"Photoshop 3.0\0"
_XMP, _MORE_XMP = b"http://ns.adobe.com/xap/1.0/\0", b"http://ns.adobe.com/xmp/extension/\0"
_IPTC = b"8BIM\x04\x04\0\0"
_MP_ENTRIES = 0xB002
_ROOM = 65533
_STRAY_BYTES = 128
"""More unused data than this means that the decoder lost its place and finished early."""
_EOI = bytes([0xFF, jpeg_segments.END])
_TRAILER = "the data after the picture (a gain map, second frame, preview or video)"


class Native(NamedTuple):
    segments: list[Segment]
    trailer: bytes = b""
    end: int = 0
    """Where the trailer started."""


def open_file(path: Path, resources: ExitStack) -> ImageFile:
    size = vips.plane_bytes("jpegload", path.read_bytes())

    def read(index: int) -> Picture:
        data = path.read_bytes()
        return _decoded(data, _metadata(data))

    return ImageFile(JPEG, read, size)


def check_whole(stream: bytes) -> None:
    """Raise if a JPEG stream inside another file has lost picture data."""
    with suppress(pyvips.Error):  # Other decoders read kinds that this one cannot, such as 12 bits.
        _decoded(stream + _EOI, NO_METADATA)


def _decoded(data: bytes, metadata: Metadata) -> Picture:
    """libjpeg fills in lost data with a mere warning, whose text libvips mixes with other threads'.

    So any warning is fatal, in a stream that is rid of the harmless causes.
    """
    stream = jpeg_segments.tidied(data)
    picture = _without_warning(stream, metadata) or _despite_padding(stream, metadata)
    # libvips overlooks a warning in the last rows. A decoder that ran out of data would use any more.
    if not picture or not _shows(stream.removesuffix(_EOI) + bytes(range(255)) * 4, picture):
        raise damaged()
    return picture


def _without_warning(stream: bytes, metadata: Metadata) -> Picture | None:
    try:
        return vips.decode("jpegload", stream, metadata, fail_on="warning")
    except pyvips.Error as error:
        memory.raise_if_short(error, 0)
        return None


def _despite_padding(stream: bytes, metadata: Metadata) -> Picture | None:
    """The picture, if the only cause of warnings is filler or a few stray bytes after its last scan."""
    picture = vips.decode("jpegload", stream, metadata)
    earlier_scans = stream[: stream.rindex(bytes([0xFF, jpeg_segments.SCAN]))]
    coded = stream.removesuffix(_EOI)
    if not _without_warning(earlier_scans + _EOI, metadata):
        return None
    return None if _shows(coded.rstrip(coded[-1:])[:-_STRAY_BYTES], picture) else picture


def _shows(coded: bytes, picture: Picture) -> bool:
    return not (vips.load("jpegload", coded + _EOI) != vips.to_image(picture)).max()


def write(output: Output, pictures: Iterator[Picture]) -> None:
    (picture,) = pictures
    native = picture.metadata.native or Native(_segments_for(picture, output.notes))
    if output.stamp:
        native = native._replace(segments=[*native.segments, Segment(APP15, output.stamp)])
    plain = vips.to_image(picture).jpegsave_buffer(
        Q=output.quality or QUALITY, subsample_mode="off", keep="none"
    )
    body = memoryview(plain)[2:]
    if body[1] == APP0:
        body = body[2 + int.from_bytes(body[2:4]) :]
    end = 2 + sum(len(segment.data) + 4 for segment in native.segments) + len(body)
    head = jpeg_segments.START
    for segment in native.segments:
        if segment.marker == APP2 and segment.data.startswith(_MPF):
            segment = _reindexed(segment, end, (end - len(head) - 4) - (native.end - segment.at))
        head += segment.packed()
    if native.trailer:
        output.notes.append(f"kept, but not denoised: {_TRAILER}")
    output.file.writelines((head, body, native.trailer))


def _split(data: bytes) -> Native:
    segments, end = jpeg_segments.split(data)
    # Adobe's segment says how the old pixels were coded; the encoder writes its own.
    carried = {*range(APP0, APP15 + 1), COMMENT} - {APP14}
    segments = [s for s in segments if s.marker in carried and not s.data.startswith(SIGNATURE)]
    return Native(segments, data[end:] if data[end:].strip(b"\0\xff") else b"", end)


def _metadata(data: bytes) -> Metadata:
    native = _split(data)

    def payloads(marker: int, prefix: bytes) -> list[bytes]:
        return [
            s.data[len(prefix) :] for s in native.segments if s.marker == marker and s.data.startswith(prefix)
        ]

    block = next(iter(payloads(APP1, exif.PREFIX)), None)
    _, found, iptc = b"".join(payloads(APP13, _PHOTOSHOP)).partition(_IPTC)
    signed = payloads(APP11, b"JP") and b"c2pa" in b"".join(payloads(APP11, b"JP"))
    others = {
        "the comment": payloads(COMMENT, b""),
        "extended XMP": payloads(APP1, _MORE_XMP),
        "maker's JPEG segments": any(0xE3 <= s.marker <= 0xEF and s.marker != APP13 for s in native.segments),
        _TRAILER: native.trailer,
    }
    return Metadata(
        JPEG,
        orientation=exif.orientation(block),
        icc=b"".join(part[2:] for part in sorted(payloads(APP2, _ICC))) or None,
        exif=block,
        xmp=next(iter(payloads(APP1, _XMP)), None),
        iptc=iptc[4 : 4 + int.from_bytes(iptc[:4])] if found else None,
        dpi=exif.dpi(block) or _jfif_dpi(b"".join(payloads(APP0, _JFIF))),
        lossless=False,
        native=native._replace(segments=[s for s in native.segments if not (signed and s.marker == APP11)]),
        native_only=tuple(name for name, present in others.items() if present),
        notes=("dropped the content credentials, which sign the old pixels",) if signed else (),
    )


def _jfif_dpi(jfif: bytes) -> tuple[float, float] | None:
    unit, x, y = struct.unpack_from(">BHH", jfif.ljust(7, b"\0"), 2)
    scale = {1: 1.0, 2: 2.54}.get(unit)
    return (x * scale, y * scale) if scale and x and y else None


def _segments_for(picture: Picture, notes: list[str]) -> list[Segment]:
    """The segments for a picture from another format."""
    metadata, segments = picture.metadata, []
    if picture.colour != "cmyk":
        x, y = (min(max(round(value), 1), 65535) for value in metadata.dpi or (1, 1))
        segments.append(Segment(APP0, _JFIF + struct.pack(">BBBHHH", 1, 1, bool(metadata.dpi), x, y, 0)))
    iptc = metadata.iptc and len(metadata.iptc).to_bytes(4) + metadata.iptc + bytes(len(metadata.iptc) % 2)
    for name, marker, prefix, payload in (
        ("EXIF", APP1, exif.PREFIX, metadata.exif),
        ("XMP", APP1, _XMP, metadata.xmp),
        ("IPTC", APP13, _PHOTOSHOP + _IPTC, iptc),
    ):
        if payload and len(prefix + payload) > _ROOM:
            notes.append(f"dropped the {name}, which is too long for JPEG")
        elif payload:
            segments.append(Segment(marker, prefix + payload))
    icc, room = metadata.icc or b"", _ROOM - len(_ICC) - 2
    parts = [icc[start : start + room] for start in range(0, len(icc), room)]
    return segments + [Segment(APP2, _ICC + bytes([n, len(parts)]) + part) for n, part in enumerate(parts, 1)]


def _reindexed(index: Segment, first_size: int, shift: int) -> Segment:
    """A multi-picture index for a file whose first picture has a new size and whose others have moved."""
    block = index.data[len(_MPF) :]
    directory, layout = exif.parse(block)
    entries = directory.get(_MP_ENTRIES)
    if not isinstance(entries, exif.Tag):
        return index
    entry = struct.Struct(layout.order + "III4s")
    patched = BytesIO(block)
    patched.seek(entries.at)
    for kind, size, offset, rest in entry.iter_unpack(entries.data[: len(entries.data) // 16 * 16]):
        moved = (size, (offset + shift) % 2**32) if offset else (first_size, 0)
        patched.write(entry.pack(kind, *moved, rest))
    return index._replace(data=_MPF + patched.getvalue())
