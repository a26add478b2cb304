"""The options of a save, and the command that does the same."""

import os
import re
import shlex
import string
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Options:
    """Each is an option of the command and an argument of `denoise_files`, with its default in both."""

    model: str = "fast"
    sigma: float | None = None
    strength: float = 1.0
    luma: float = 1.0
    chroma: float = 1.0
    neighbours: bool = True
    dtype: str | None = None
    quality: int | None = None
    device: str = "auto"
    threads: int | None = None
    overwrite: bool = False

    def changed(self) -> dict[str, Any]:
        values = ((option, getattr(self, option.name)) for option in fields(self))
        return {option.name: value for option, value in values if value != option.default}

    def summary(self) -> list[str]:
        """What decides the pixels, in a few words."""
        shown = {"strength": self.strength} | self.changed()
        for name in ("model", "device", "threads", "overwrite"):
            shown.pop(name, None)
        return [
            Path(self.model).name,
            *(" ".join(_option(*each)).removeprefix("--") for each in shown.items()),
        ]


def command_for(source: Path, output: str | None, options: Options) -> str:
    """The paths are absolute, so the command works in any folder and neither can be taken for an option."""
    words = ["degrain", str(source), *(["-o", output] if output else [])]
    for name, value in options.changed().items():
        words += _option(name, value)
    return " ".join(map(_quoted, words))


def _option(name: str, value: object) -> list[str]:
    if isinstance(value, bool):
        return [f"--{name}" if value else f"--no-{name}"]
    return [f"--{name}", str(value).removesuffix(".0") if isinstance(value, float) else str(value)]


def _quoted(word: str) -> str:
    if os.name == "nt":  # For PowerShell, which takes typographic quotes for plain ones.
        doubled = re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word)
        return word if re.fullmatch(r"[\w.:\\-]+", word) else f"'{doubled}'"
    if word.isprintable():
        return shlex.quote(word)
    # Control characters, and bytes that are not text, would not survive the clipboard.
    plain = string.ascii_letters + string.digits + " /._-"
    return "$'" + "".join(chr(b) if chr(b) in plain else f"\\{b:03o}" for b in os.fsencode(word)) + "'"
