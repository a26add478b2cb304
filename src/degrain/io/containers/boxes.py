"""The boxes of the ISO base media file format, which AVIF and HEIC are made of."""

import struct
from collections.abc import Iterator

from degrain.io.picture import cut_short

Box = tuple[bytes, bytes]


def split(data: bytes) -> Iterator[Box]:
    at = 0
    while at + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        start = at + 8
        if size == 1:
            size, start = int.from_bytes(data[start : start + 8]), start + 8
        end = at + size if size else len(data)
        if not start <= end <= len(data):
            raise cut_short()
        yield kind, data[start:end]
        at = end


def packed(kind: bytes, body: bytes) -> bytes:
    return (len(body) + 8).to_bytes(4) + kind + body


def unused(body: bytes) -> bytes:
    """A box that readers pass over, if there is anything to put in it."""
    return body and packed(b"free", body)
