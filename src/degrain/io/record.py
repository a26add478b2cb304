"""The record that marks a file as degrain's own output.

It lies outside the user's metadata, and is sealed with a digest of the bytes around it. So it no longer
reads once the file has been cut short or saved by another program, even one that copies it.
"""

import hashlib
import os
import re
import zlib
from pathlib import Path
from typing import BinaryIO

from degrain.errors import InputError

SIGNATURE = b"degrain\0"
_LONGEST = 1024
_DIGEST_SIZE = 16
_STAMP = re.compile(SIGNATURE + rb"([ -~]*)\0.{%d}" % (_DIGEST_SIZE + 4), re.DOTALL)
_BLOCK, _BLOCKS = 2**16, 512
"""A file of up to so many blocks is digested whole, and a larger one by as many, spread through it."""


def blank_stamp(record: str) -> bytes:
    """What a writer stores, in a JPEG's header or at the end of any other file, for `seal` to complete."""
    if not (record.isascii() and record.isprintable() and len(record) <= _LONGEST):
        raise InputError(f"a record must be at most {_LONGEST} printable ASCII characters")
    return _stamp(record.encode(), bytes(_DIGEST_SIZE))


def seal(file: BinaryIO) -> None:
    """Bind the stamp in a finished file to the rest of it."""
    found = _find(file)
    assert found, "the writer stored no stamp"
    at, match = found
    stamp = _sealed(file, at, match)
    file.seek(at)
    file.write(stamp)


def read_record(path: str | os.PathLike[str]) -> str | None:
    """The record that a file was written with. None if it has none, has changed since, or is unreadable."""
    try:
        if Path(path).is_file():  # Opening a pipe would wait for ever.
            with Path(path).open("rb") as file:
                if (found := _find(file)) and found[1][0] == _sealed(file, *found):
                    return found[1][1].decode()
    except OSError:
        pass
    return None


def _stamp(record: bytes, digest: bytes) -> bytes:
    # Data that ends in its own CRC adds a constant to a CRC around it, so sealing leaves PNG's valid.
    body = SIGNATURE + record + b"\0" + digest
    return body + zlib.crc32(body).to_bytes(4, "little")


def _sealed(file: BinaryIO, at: int, stamp: re.Match[bytes]) -> bytes:
    size = file.seek(0, os.SEEK_END)
    digest = hashlib.sha256(b"%d %d %s" % (size, at, stamp[1]))
    for start, end in (0, at), (at + len(stamp[0]), size):
        for block in range(start, end, max(_BLOCK, size // _BLOCKS)):
            file.seek(block)
            digest.update(file.read(min(_BLOCK, end - block)))
    return _stamp(stamp[1], digest.digest()[:_DIGEST_SIZE])


def _find(file: BinaryIO) -> tuple[int, re.Match[bytes]] | None:
    """A file's stamp, and its offset."""
    room = 2 * _LONGEST
    file.seek(0)
    if file.read(2) == b"\xff\xd8":  # A motion photo's video is found from the end, so nothing may follow it.
        while (head := file.read(4 + len(SIGNATURE)))[4:] != SIGNATURE:
            length = int.from_bytes(head[2:4])
            if len(head) < 4 + len(SIGNATURE) or head[1] < 0xE0 or length < 2:
                return None
            file.seek(2 + length - len(head), os.SEEK_CUR)
        start = file.seek(-len(SIGNATURE), os.SEEK_CUR)
    else:
        start = file.seek(max(file.seek(0, os.SEEK_END) - room, 0))
    matches = list(_STAMP.finditer(file.read(room)))
    return (start + matches[-1].start(), matches[-1]) if matches else None
