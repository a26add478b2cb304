"""Image files: read with everything that they hold, and written back with it.

`open_image` gives a file's planes one at a time, as `Picture`s, and `write_pictures` stores them.
"""

from degrain.io.find import find_images
from degrain.io.picture import ImageFile, Metadata, Picture, Series
from degrain.io.reading import open_image, read_image, read_picture, read_planes
from degrain.io.record import read_record
from degrain.io.writing import write_pictures

__all__ = [
    "ImageFile",
    "Metadata",
    "Picture",
    "Series",
    "find_images",
    "open_image",
    "read_image",
    "read_picture",
    "read_planes",
    "read_record",
    "write_pictures",
]
