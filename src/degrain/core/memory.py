"""Running short of memory."""

import ctypes
import errno
import mmap
import re
import sys
from contextlib import suppress

from degrain.errors import DegrainError

_SHORTAGE = re.compile(
    "bad_alloc|out of memory|(insufficient|not enough) memory|(cannot|failed to|unable to) allocate"
    "|(alloc|allocation) (error|fail)|failed to map segment|can't start new thread|error creating thread",
    re.IGNORECASE,
)
_M_ARENA_MAX = -8


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether memory is the cause. Native libraries say so only in words, each in its own."""
    while isinstance(error, DegrainError):  # Its text may hold a name of the user's.
        error = error.__cause__
    if isinstance(error, OSError) and error.errno:
        return error.errno == errno.ENOMEM
    return isinstance(error, MemoryError) or bool(error and _SHORTAGE.search(str(error)))


def address_space_limit() -> int:
    """The bytes that `ulimit -v` or `-d`, or a cluster's queue, allows the process."""
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return min(sys.maxsize if limit == resource.RLIM_INFINITY else limit for limit in limits)


def has_room(size: int) -> bool:
    """Whether so many more bytes can be had. Untouched pages cost nothing, but count against a limit."""
    try:
        mmap.mmap(-1, size).close()
    except OSError:
        return False
    return True


def spare_address_space() -> None:
    """Under a limit, keep glibc from reserving 64 MB for each thread. It holds for the whole process."""
    if address_space_limit() < sys.maxsize:
        with suppress(AttributeError):  # Another C library.
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
