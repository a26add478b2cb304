"""FITS, through the `science` extra. Whatever is not a picture to denoise is copied byte for byte."""

from degrain.io.formats.fits.reader import open_file
from degrain.io.formats.fits.writer import write

__all__ = ["open_file", "write"]
