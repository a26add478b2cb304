"""The chunks of a PNG file."""

import struct
import zlib
from collections.abc import Iterator

from degrain.io.picture import cut_short, damaged

Chunk = tuple[bytes, bytes]
SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PICTURE = (b"IDAT", b"fdAT", b"fcTL")
"""The chunks whose damage is not passed over."""


def split(data: bytes) -> Iterator[Chunk]:
    at = len(SIGNATURE)
    while at + 12 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        body, checksum = data[at + 8 : at + 8 + length], data[at + 8 + length : at + 12 + length]
        if kind in _PICTURE and len(checksum) == 4 and checksum != _checksum(kind, body):
            raise damaged()
        yield kind, body
        if kind == b"IEND":
            return
        at += length + 12
    raise cut_short()


def packed(kind: bytes, data: bytes) -> bytes:
    return len(data).to_bytes(4) + kind + data + _checksum(kind, data)


def _checksum(kind: bytes, data: bytes) -> bytes:
    return zlib.crc32(data, zlib.crc32(kind)).to_bytes(4)
