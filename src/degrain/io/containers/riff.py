"""The chunks of a RIFF file, such as WebP."""

import struct
from collections.abc import Iterator

from degrain.io.picture import cut_short

Chunk = tuple[bytes, bytes]


def split(data: bytes) -> Iterator[Chunk]:
    at = 0
    while at + 8 <= len(data):
        kind, length = struct.unpack_from("<4sI", data, at)
        yield kind, data[at + 8 : at + 8 + length]
        at += 8 + length + length % 2


def contents(file: bytes) -> list[Chunk]:
    end = 8 + int.from_bytes(file[4:8], "little")
    if end > len(file):
        raise cut_short()
    return list(split(file[12:end]))


def packed(kind: bytes, body: bytes) -> bytes:
    return kind + len(body).to_bytes(4, "little") + body + bytes(len(body) % 2)
