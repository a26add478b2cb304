"""The record that marks a file as degrain's own output.

It lies outside the user's metadata, and is sealed with a digest of the bytes around it. So it no longer
reads once the file has been cut short or saved by another program, even one that copies it.
"""

import hashlib
import os
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, NamedTuple

from degrain.errors import InputError
from degrain.io.containers import text_stamps
from degrain.io.folder_record import folder_record

SIGNATURE = b"degrain\0"
_LONGEST = 1024
_DIGEST_SIZE = 16
_STAMP = re.compile(SIGNATURE + rb"([ -~]*)\0.{%d}" % (_DIGEST_SIZE + 4), re.DOTALL)
_BLOCK, _BLOCKS = 2**16, 512
"""A file of up to so many blocks is digested whole, and a larger one by as many, spread through it."""


def blank_stamp(record: str) -> bytes:
    """What a writer stores, in its file's header or at the end, for `seal` to complete."""
    if not (record.isascii() and record.isprintable() and len(record) <= _LONGEST):
        raise InputError(f"a record must be at most {_LONGEST} printable ASCII characters")
    return _stamp(record.encode(), bytes(_DIGEST_SIZE))


def seal(file: BinaryIO) -> None:
    """Bind the stamp in a finished file to the rest of it."""
    found = _find(file)
    assert found, "the writer stored no stamp"
    stamp = _sealed(file, found)
    file.seek(found.at)
    file.write(found.stored_as(stamp))


def read_record(path: str | os.PathLike[str]) -> str | None:
    """The record that a file was written with. None if it has none, has changed since, or is unreadable."""
    try:
        if Path(path).is_dir():
            return folder_record(Path(path))
        if Path(path).is_file():  # Opening a pipe would wait for ever.
            with Path(path).open("rb") as file:
                if (found := _find(file)) and found.stamp[0] == _sealed(file, found):
                    return found.stamp[1].decode()
    except OSError:
        pass
    return None


class _Found(NamedTuple):
    at: int
    stamp: re.Match[bytes]
    stored_as: Callable[[bytes], bytes] = bytes


def _stamp(record: bytes, digest: bytes) -> bytes:
    # Data that ends in its own CRC adds a constant to a CRC around it, so sealing leaves PNG's valid.
    body = SIGNATURE + record + b"\0" + digest
    return body + zlib.crc32(body).to_bytes(4, "little")


def _sealed(file: BinaryIO, found: _Found) -> bytes:
    at, stamp, stored_as = found
    size = file.seek(0, os.SEEK_END)
    digest = hashlib.sha256(b"%d %d %s" % (size, at, stamp[1]))
    for start, end in (0, at), (at + len(stored_as(stamp[0])), size):
        for block in range(start, end, max(_BLOCK, size // _BLOCKS)):
            file.seek(block)
            digest.update(file.read(min(_BLOCK, end - block)))
    return _stamp(stamp[1], digest.digest()[:_DIGEST_SIZE])


def _find(file: BinaryIO) -> _Found | None:
    room = 2 * _LONGEST
    if (lines := text_stamps.find(file)) and (stamp := _STAMP.fullmatch(lines.stamp)):
        return _Found(lines.at, stamp, lines.stored_as)
    file.seek(0)
    magic = file.read(2)
    if magic == b"\x1f\x8b":  # gzip has room in its header.
        start = file.seek(0)
    elif magic == b"\xff\xd8":  # A motion photo's video is found from the end, so nothing may follow it.
        while (head := file.read(4 + len(SIGNATURE)))[4:] != SIGNATURE:
            length = int.from_bytes(head[2:4])
            if len(head) < 4 + len(SIGNATURE) or head[1] < 0xE0 or length < 2:
                return None
            file.seek(2 + length - len(head), os.SEEK_CUR)
        start = file.seek(-len(SIGNATURE), os.SEEK_CUR)
    else:
        start = file.seek(max(file.seek(0, os.SEEK_END) - room, 0))
    matches = list(_STAMP.finditer(file.read(room)))
    return _Found(start + matches[-1].start(), matches[-1]) if matches else None
