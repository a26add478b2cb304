"""Telling a lack of memory from a bad file. Codecs report both with the same kinds of exception."""

from degrain.core.memory import has_room, is_out_of_memory

_WORKING_ROOM = 2**27
"""What a codec may need for its code, threads and tables, whatever the picture."""


def raise_if_short(error: Exception, plane_bytes: int) -> None:
    """Raise MemoryError if a codec's error says that memory ran out, or if too little is left to decode."""
    if is_out_of_memory(error):
        raise MemoryError from error
    if isinstance(error, OSError) and error.errno:
        return
    if not has_room(_WORKING_ROOM + 3 * plane_bytes):  # Many codecs give no reason.
        raise MemoryError from error
