"""The marker segments of a JPEG stream."""

import re
import struct
from typing import NamedTuple

from degrain.io.picture import cut_short

START = b"\xff\xd8"
END, SCAN = 0xD9, 0xDA
APP0, APP1, APP2, APP11, APP13, APP14, APP15, COMMENT = 0xE0, 0xE1, 0xE2, 0xEB, 0xED, 0xEE, 0xEF, 0xFE
_SEQUENTIAL = (0xC0, 0xC1, 0xC9)
_FRAMES = {*range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC}
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")


class Segment(NamedTuple):
    marker: int
    data: bytes
    at: int = 0
    """Where the data starts in the file."""

    def packed(self) -> bytes:
        return struct.pack(">BBH", 0xFF, self.marker, len(self.data) + 2) + self.data


def split(data: bytes) -> tuple[list[Segment], int]:
    """The segments of the first picture, and where that picture ends."""
    segments: list[Segment] = []
    at = len(START)
    while found := _MARKER.search(data, at):
        marker, at = found[0][1], found.end()
        if marker == END:
            return segments, at
        length = int.from_bytes(data[at : at + 2])
        segments.append(Segment(marker, data[at + 2 : at + length], at + 2))
        at += length
    raise cut_short()


def tidied(data: bytes) -> bytes:
    """The first picture's stream without metadata, stray bytes and the oddities that decoders forgive."""
    segments, end = split(data)
    frame = next(segment for segment in segments if segment.marker in _FRAMES)
    ends = [segment.at - 4 for segment in segments[1:]] + [end - 2]
    parts: list[bytes | memoryview] = [START]
    scanning = False
    for (marker, body, at), following in zip(segments, ends, strict=True):
        scanning |= marker == SCAN  # From here on, stray bytes are what is left of a lost scan.
        coded = memoryview(data)[at + len(body) : following] if scanning else b""
        if marker == APP0 and body.startswith(b"JFIF\0"):
            body = body[:5] + b"\1" + body[6:]  # The major version.
        elif marker == APP14 and body.startswith(b"Adobe") and any(body[11:12]):
            body = body[:11] + bytes([2 if frame.data[5] == 4 else 1])  # The only transform that fits.
        elif marker == SCAN and frame.marker in _SEQUENTIAL:
            body = body[:-3] + bytes([0, 63, 0])  # All coefficients, which some cameras forget to say.
        elif marker >= APP0 and marker != APP14 and not scanning:
            continue
        parts += [Segment(marker, body).packed(), coded]
    return b"".join([*parts, bytes([0xFF, END])])
