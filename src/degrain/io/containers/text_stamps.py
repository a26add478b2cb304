"""The record's stamp as lines of text, for FITS and MRC, whose readers object to bytes after the data."""

import base64
import re
from collections.abc import Callable
from typing import BinaryIO, NamedTuple

from degrain.io.containers import fits_cards

LINE = 80
MARK = b"degrain:"
FITS_MARK = b"HISTORY " + MARK
_MRC_LABELS = slice(224, 1024)
_BALANCE = FITS_MARK + b" "


class Found(NamedTuple):
    at: int
    stamp: bytes
    stored_as: Callable[[bytes], bytes]


def as_labels(stamp: bytes, mark: bytes = MARK) -> bytes:
    text, room = base64.b85encode(stamp), LINE - len(mark)
    return b"".join((mark + text[at : at + room]).ljust(LINE) for at in range(0, len(text), room))


def as_cards(stamp: bytes) -> bytes:
    """The last card cancels the checksum of all, so that sealing leaves the header's valid."""
    cards = as_labels(stamp, FITS_MARK) + _BALANCE
    return fits_cards.balanced(cards + fits_cards.UNBALANCED.ljust(LINE - len(_BALANCE)), len(cards))


def find(file: BinaryIO) -> Found | None:
    file.seek(0)
    head = file.read(_MRC_LABELS.stop)
    if head.startswith(b"SIMPLE  ="):
        file.seek(0)
        return _found(b"".join(fits_cards.read(file)), FITS_MARK, as_cards)
    return _found(head, MARK, as_labels) if head[208:212] == b"MAP " else None


def _found(header: bytes, mark: bytes, stored_as: Callable[[bytes], bytes]) -> Found | None:
    text = b"".join(re.findall(mark + rb"([!-~]{1,%d})" % (LINE - len(mark)), header))
    try:
        stamp = base64.b85decode(text)
    except ValueError:
        return None
    at = header.find(stored_as(stamp)) if stamp else -1
    return Found(at, stamp, stored_as) if at >= 0 else None
