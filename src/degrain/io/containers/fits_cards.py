"""A FITS header as its cards of 80 bytes, so that those which do not change stay byte for byte."""

import textwrap
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np

CARD, BLOCK = 80, 2880
UNBALANCED = b"0" * 16
"""Stands where `balanced` puts its characters."""
_END = b"END".ljust(CARD)
_PUNCTUATION = b":;<=>?@[\\]^_`"


def read(file: BinaryIO) -> list[bytes]:
    """The cards of the header that starts here, up to its end or to data that is no text."""
    cards = []
    while (
        len(card := file.read(CARD)) == CARD
        and key(card) != "END"
        and card[:8].decode("latin-1").isprintable()
    ):
        cards.append(card)
    return cards


def key(card: bytes) -> str:
    return card[:8].decode("latin-1").rstrip()


def card(name: str, value: int | str) -> bytes:
    text = f"'{value:8}'" if isinstance(value, str) else f"{value:20}"
    return f"{name:8}= {text}".ljust(CARD).encode()


def history(text: str) -> list[bytes]:
    return [f"HISTORY {line}".ljust(CARD).encode() for line in textwrap.wrap(text, CARD - 8)]


def packed(cards: Iterable[bytes]) -> bytes:
    header = b"".join(cards) + _END
    return header + b" " * (-len(header) % BLOCK)


def checksum(data: bytes, start: int = 0) -> int:
    """The ones' complement sum of 32-bit words. The last is filled with zeros, as a unit's data is."""
    total = start + int(np.frombuffer(data + bytes(-len(data) % 4), ">u4").sum(dtype=np.uint64))
    return (total - 1) % 0xFFFFFFFF + 1 if total else 0


def balanced(text: bytes, at: int, data_sum: int = 0) -> bytes:
    """The text with letters and digits at `at` that bring its checksum to zero, as FITS encodes them."""
    columns = []
    for byte in (0xFFFFFFFF - checksum(text, data_sum)).to_bytes(4):
        column = [48 + byte // 4 + byte % 4, *[48 + byte // 4] * 3]
        for pair in 0, 2:
            while column[pair] in _PUNCTUATION or column[pair + 1] in _PUNCTUATION:
                column[pair], column[pair + 1] = column[pair] + 1, column[pair + 1] - 1
        columns.append(column)
    words = bytes(column[row] for row in range(4) for column in columns)
    turn = -(-at % 4)  # So that each character falls on its own byte of a word.
    return text[:at] + words[turn:] + words[:turn] + text[at + 16 :]
