"""Saving from the page, and the command that does the same."""

import os
import re
import shlex
import string
import threading
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from degrain.batch import Result, denoise_files
from degrain.errors import FileError


@dataclass(frozen=True)
class Options:
    """Each is an option of the command and an argument of `denoise_files`, with its default in both."""

    model: str = "fast"
    sigma: float | None = None
    strength: float = 1.0
    luma: float = 1.0
    chroma: float = 1.0
    device: str = "auto"
    threads: int | None = None
    overwrite: bool = False

    def changed(self) -> dict[str, Any]:
        values = ((option, getattr(self, option.name)) for option in fields(self))
        return {option.name: value for option, value in values if value != option.default}


def command_for(source: Path, options: Options) -> str:
    """`source` is absolute, so the command works in any folder and cannot be taken for an option."""
    words = ["degrain", str(source)]
    for name, value in options.changed().items():
        words += [f"--{name}"] if value is True else [f"--{name}", str(value).removesuffix(".0")]
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    if os.name == "nt":  # For PowerShell, which takes typographic quotes for plain ones.
        doubled = re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word)
        return word if re.fullmatch(r"[\w.:\\-]+", word) else f"'{doubled}'"
    if word.isprintable():
        return shlex.quote(word)
    # Control characters, and bytes that are not text, would not survive the clipboard.
    plain = string.ascii_letters + string.digits + " /._-"
    return "$'" + "".join(chr(b) if chr(b) in plain else f"\\{b:03o}" for b in os.fsencode(word)) + "'"


@dataclass
class Saver:
    """Saves one file at a time."""

    share: float = 0.0
    """How far the current one has got."""
    stopped: bool = False
    """Setting this abandons it, which leaves no partial file."""
    _turn: threading.Lock = field(default_factory=threading.Lock)

    def save(self, source: Path, options: Options) -> Result:
        with self._turn:
            self.share = 0.0
            try:
                [result] = denoise_files([source], progress=self._report, **options.changed())
            except CancelledError:
                raise FileError("degrain view was stopped, so nothing was saved") from None
        if result.in_the_way:  # The page asks whether to replace it.
            return Result(source, result.in_the_way, "skipped")
        if result.error:
            raise FileError(result.error)
        return result

    def _report(self, share: float) -> None:
        if self.stopped and share < 1:
            raise CancelledError
        self.share = share
