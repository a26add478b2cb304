"""The blocks of pixels in a CZI file. Python 3.11 gets an older czifile, which names them differently."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import imagecodecs
import numpy as np

from degrain.core.types import Pixels
from degrain.errors import FileError, MissingExtraError

try:
    import czifile
except ImportError as error:
    raise MissingExtraError("CZI", "science") from error

_JPEG, _LZW, _JPEG_XR, _ZSTD, _ZSTD_WITH_HEADER = 1, 2, 4, 5, 6


@dataclass(frozen=True, eq=False)
class Block:
    start: dict[str, int]
    """By CZI's letters, of which S is the scene and M the tile."""
    size: dict[str, int]
    """What is stored, in the order of the axes of `read`, which has the samples last."""
    covered_width: int
    """More than the stored width in a pyramid's smaller copies."""
    samples: int
    dtype: np.dtype[Any]
    read: Callable[[], Pixels]


def open_czi(file: Any) -> Any:
    return czifile.CziFile(file)


def blocks_of(czi: Any) -> list[Block]:
    is_current = hasattr(czifile, "CziSegment")
    # The current reader leaves out the blocks that lie in other files.
    entries = (
        czifile.CziSegment(czi, czi.header.directory_position).data().entries
        if is_current and czi.header.directory_position
        else czi.subblock_directory
    )
    if czi.header.file_part or any(entry.file_part for entry in entries):
        raise FileError("it is one part of a split CZI; save it as one file in ZEN")
    return [_block(czi, entry) if is_current else _old_block(entry) for entry in entries]


def _block(czi: Any, entry: Any) -> Block:
    axes = entry.dims[:-1]
    return Block(
        dict(zip(axes, entry.start, strict=False), S=max(entry.scene_index, 0), M=max(entry.mosaic_index, 0)),
        dict(zip(axes, entry.stored_shape, strict=False)),
        entry.shape[axes.index("X")],
        entry.shape[-1],
        entry.dtype,
        lambda: entry.read_segment_data(czi).data(),
    )


def _old_block(entry: Any) -> Block:
    axes, dtype = entry.dimension_entries, np.dtype(entry.dtype).base
    return Block(
        {"S": 0, "M": 0} | {axis.dimension: axis.start for axis in axes},
        {axis.dimension: axis.stored_size for axis in axes if axis.dimension not in "SM"},
        entry.shape[entry.axes.index("X")],
        entry.shape[-1],
        dtype,
        lambda: _decoded(entry.data_segment().data(raw=True), entry.compression, dtype, entry.shape[-1]),
    )


def _decoded(data: bytes, compression: int, dtype: np.dtype[Any], samples: int) -> Pixels:
    """The older czifile lacks Zstandard, which ZEN now writes."""
    if compression in (_JPEG, _JPEG_XR):
        return (imagecodecs.jpeg8_decode if compression == _JPEG else imagecodecs.jpegxr_decode)(data)
    if compression == _ZSTD_WITH_HEADER:
        header, data = data[: data[0]], bytes(imagecodecs.zstd_decode(data[data[0] :]))
        if header[1:] == b"\1\1" and dtype.itemsize == 2:  # All the low bytes come first.
            data = np.frombuffer(data, np.uint8).reshape(2, -1).T.tobytes()
    elif compression in (_ZSTD, _LZW):
        data = bytes((imagecodecs.zstd_decode if compression == _ZSTD else imagecodecs.lzw_decode)(data))
    elif compression:
        raise FileError(f"its compression ({compression}) is not supported")
    return np.frombuffer(data, dtype).reshape(-1, samples)[:, 2::-1]  # Blue comes first.
