"""Zeiss CZI, through the `science` extra. Each scene, and each tile of a mosaic, is a stack of its own."""

from degrain.io.formats.czi.reader import open_file

__all__ = ["open_file"]
