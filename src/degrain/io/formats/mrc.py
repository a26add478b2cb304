"""MRC, through the `science` extra. The header and extended header are kept, with new statistics."""

import math
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from degrain.core.types import Pixels
from degrain.errors import FileError, InputError, MissingExtraError
from degrain.io import gzipped
from degrain.io.containers import text_stamps
from degrain.io.containers.text_stamps import LINE
from degrain.io.formats import MRC
from degrain.io.output import Output, history
from degrain.io.picture import ImageFile, Metadata, Picture, cut_short, trailing_data
from degrain.io.scenes import Scene, Steps, open_scenes

try:
    from mrcfile import utils
    from mrcfile.dtypes import HEADER_DTYPE
except ImportError as error:
    raise MissingExtraError("MRC", "science") from error

_LABELS = 10
_REAL_MODES = (0, 1, 2, 6, 12)
_IMOD_AT, _IMOD, _SIGNED_BYTES = 152, 1146047817, 1


class Native(NamedTuple):
    header: bytes
    """With the extended header."""
    layout: np.dtype[Any]
    """The header's fields, in the file's byte order."""
    dtype: np.dtype[Any]


def open_file(path: Path, resources: ExitStack) -> ImageFile:
    file = gzipped.open_unpacked(path, resources)
    if len(head := file.read(HEADER_DTYPE.itemsize)) < HEADER_DTYPE.itemsize:
        raise cut_short()
    # Many writers get the byte order's stamp wrong. Read the wrong way, these small numbers are huge.
    order = min("<>", key=lambda order: np.frombuffer(head, f"{order}u4", 4).sum())
    layout = HEADER_DTYPE.newbyteorder(order)
    header = np.frombuffer(head, layout).view(np.recarray)[0]
    if header.mode not in _REAL_MODES:
        raise FileError(f"its mode ({header.mode}) is not one of real numbers that is supported")
    dtype = utils.dtype_from_mode(header.mode).newbyteorder(order)
    stamp, flags = np.frombuffer(head, f"{order}i4", 2, _IMOD_AT)
    if header.mode == 0 and (not flags & _SIGNED_BYTES if stamp == _IMOD else header.dmax > 127):
        dtype = np.dtype(np.uint8)
    *leading, height, width = map(int, utils.data_shape_from_header(header))
    sizes = dict(zip("I" if header.ispg == 0 else "IZ"[2 - len(leading) :], leading, strict=False))
    start, plane_bytes = len(head) + int(header.nsymbt), height * width * dtype.itemsize
    trailing = file.seek(0, 2) - start - math.prod(leading) * plane_bytes
    if trailing < 0 or min(height, width, *leading, header.nsymbt) < 0:
        raise cut_short()

    def read(steps: Steps) -> Pixels:
        file.seek(start + plane_bytes * int(np.ravel_multi_index([0, *steps.values()], [1, *leading])))
        return np.frombuffer(file.read(plane_bytes), dtype)

    file.seek(0)
    native = Native(file.read(start), layout, dtype)
    scene = Scene("", sizes, (height, width), dtype, read, pixel_size=_pixel_size(header))
    metadata = Metadata(MRC, native=native, native_only=("the MRC header",), dropped=trailing_data(trailing))
    return open_scenes([scene], metadata)


def write(output: Output, pictures: Iterator[Picture]) -> None:
    first = next(pictures)
    native: Native = first.metadata.native
    head = bytearray(native.header)
    header = np.frombuffer(head, native.layout, 1).view(np.recarray)[0]
    dtype = native.dtype
    if first.pixels.dtype != dtype.newbyteorder("="):
        if first.pixels.dtype.name not in ("uint8", "uint16", "float32"):
            raise InputError(f"MRC cannot hold {first.pixels.dtype}")
        header.mode = utils.mode_from_dtype(first.pixels.dtype)
        dtype = utils.dtype_from_mode(header.mode).newbyteorder(native.layout["nx"].byteorder)
        if first.pixels.dtype == np.uint8:
            output.notes.append("MRC has no unsigned bytes, so each takes 16 bits")
    with gzipped.packing(output) as output:
        output.file.write(head)
        moments = [_write_plane(output, picture.pixels, dtype) for picture in chain([first], pictures)]
        lows, highs, means, variances = np.transpose(moments)
        header.dmin, header.dmax, header.dmean = lows.min(), highs.max(), means.mean()
        header.rms = math.sqrt(variances.mean() + means.var())
        header.map = b"MAP "
        _add_labels(header, output)
        output.file.seek(0)
        output.file.write(head)


def _write_plane(output: Output, pixels: Pixels, dtype: np.dtype[Any]) -> tuple[float, ...]:
    output.file.write(pixels.astype(dtype, copy=False).tobytes())
    return pixels.min(), pixels.max(), pixels.mean(dtype=np.float64), pixels.var(dtype=np.float64)


def _add_labels(header: Any, output: Output) -> None:
    """The file's own labels come first. Without room among them, the stamp goes after the data."""
    used = header.label[: max(header.nlabl, 0)]
    labels = [label for label in used if label.strip() and not label.startswith(text_stamps.MARK)]
    labels += [history(output).encode()[:LINE].ljust(LINE)] * (len(labels) < _LABELS)
    stamp = text_stamps.as_labels(output.stamp)
    if len(labels) + len(stamp) // LINE <= _LABELS:
        labels += [stamp[at : at + LINE] for at in range(0, len(stamp), LINE)]
    else:
        output.file.write(output.stamp)
    header.nlabl, header.label = len(labels), labels + [b""] * (_LABELS - len(labels))


def _pixel_size(header: Any) -> dict[str, float]:
    """The cell is in ångströms, along axes that the columns, rows and sections may take in any order."""
    steps = [
        length / count / 1e4 if count else 0
        for length, count in zip(header.cella.item(), (header.mx, header.my, header.mz), strict=True)
    ]
    order = (header.mapc, header.mapr, header.maps)
    axes = order if sorted(order) == [1, 2, 3] else (1, 2, 3)
    return {name: float(steps[axis - 1]) for name, axis in zip("XYZ", axes, strict=True)}
