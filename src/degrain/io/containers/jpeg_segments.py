"""The marker segments of a JPEG stream."""

import re
import struct
from typing import NamedTuple

from degrain.io.picture import cut_short

START = b"\xff\xd8"
END, SCAN = 0xD9, 0xDA
APP0, APP1, APP2, APP11, APP13, APP14, APP15, COMMENT = 0xE0, 0xE1, 0xE2, 0xEB, 0xED, 0xEE, 0xEF, 0xFE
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
