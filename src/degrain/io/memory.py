"""Telling a lack of memory from a bad file. Codecs report both with the same kinds of exception."""

import mmap

from degrain.core.memory import is_out_of_memory

_WORKING_ROOM = 2**27
"""What a codec may need for its code, threads and tables, whatever the picture."""


def raise_if_short(error: Exception, plane_bytes: int) -> None:
    """Raise MemoryError if a codec's error says that memory ran out, or if too little is left to decode."""
    if is_out_of_memory(error):
        raise MemoryError from error
    if isinstance(error, OSError) and error.errno:
        return
    try:  # Many codecs give no reason. Untouched pages cost nothing, but count against a limit.
        mmap.mmap(-1, _WORKING_ROOM + 3 * plane_bytes).close()
    except OSError:
        raise MemoryError from error
