"""OME-Zarr, through the `science` extra: every image of a store, in versions 0.1 to 0.5."""

from degrain.io.formats.zarr.reader import open_file
from degrain.io.formats.zarr.writer import write

__all__ = ["open_file", "write"]
