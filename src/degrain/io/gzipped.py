"""FITS and MRC files inside gzip. They pass through a temporary file, since planes are not read in order."""

import gzip
import shutil
import struct
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from degrain.errors import FileError
from degrain.io.output import Output

_MAGIC = b"\x1f\x8b\x08"
_HAS_EXTRA_FIELD, _UNKNOWN_SYSTEM = 4, 255


def open_unpacked(path: Path, resources: ExitStack) -> BinaryIO:
    """A seekable file of the contents, whether or not they are packed."""
    file = resources.enter_context(path.open("rb"))
    if file.peek(3).startswith(_MAGIC):
        packed = gzip.GzipFile(fileobj=file)
        copy = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        try:
            shutil.copyfileobj(packed, copy)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise FileError("its gzip data is damaged or cut short") from error
        copy.flush()  # astropy would take a writable file for one to update.
        file = resources.enter_context(open(copy.fileno(), "rb", closefd=False))  # noqa: SIM115
        file.seek(0)
    return file


@contextmanager
def packing(output: Output) -> Iterator[Output]:
    """Where to write. If the output's name ends in .gz, that is packed when the block ends."""
    if output.target.suffix.lower() != ".gz":
        yield output
        return
    with tempfile.TemporaryFile(dir=output.target.parent) as plain:
        yield replace(output, file=plain, stamp=b"")
        extra = b"dg" + len(output.stamp).to_bytes(2, "little") + output.stamp
        header = struct.pack("<3sB5xBH", _MAGIC, _HAS_EXTRA_FIELD, _UNKNOWN_SYSTEM, len(extra))
        output.file.write(header + extra)  # The gzip module cannot write that field.
        packer, crc = zlib.compressobj(3, wbits=-zlib.MAX_WBITS), 0
        plain.seek(0)
        while block := plain.read(2**20):
            crc = zlib.crc32(block, crc)
            output.file.write(packer.compress(block))
        output.file.write(packer.flush() + struct.pack("<II", crc, plain.tell() % 2**32))
