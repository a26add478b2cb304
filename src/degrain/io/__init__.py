"""Image files: read with everything that they hold, and written back with it.

`open_image` gives a file's planes one at a time, as `Picture`s, and `write_pictures` stores them.
"""

from degrain.io.find import find_images
from degrain.io.picture import Metadata, Picture
from degrain.io.reading import open_image, read_image, read_picture, read_planes
from degrain.io.writing import write_pictures

__all__ = [
    "Metadata",
    "Picture",
    "find_images",
    "open_image",
    "read_image",
    "read_picture",
    "read_planes",
    "write_pictures",
]
