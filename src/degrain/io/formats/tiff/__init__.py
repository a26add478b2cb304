"""TIFF: photos, and ImageJ, OME and other stacks."""

from degrain.io.formats.tiff.reader import open_file
from degrain.io.formats.tiff.writer import write

__all__ = ["open_file", "write"]
