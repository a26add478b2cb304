"""What a format's writer is given."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO


@dataclass(frozen=True)
class Output:
    file: BinaryIO
    """Empty and seekable. It takes the name `target` once the writer has returned."""
    source: Path
    target: Path
    size: int
    """The decoded bytes of all the planes to come, or 0 if that is not known."""
    stamp: bytes
    """The record, if there is one, to be stored where `record.py` looks for it."""
    quality: int | None = None
    """From 1 to 100, for a lossy format, in place of its own default."""
    provenance: str = ""
    """The settings, in a few words of ASCII, for a format that keeps a history."""
    notes: list[str] = field(default_factory=list)
    """The writer adds what it had to drop or change."""


@dataclass(frozen=True)
class FolderOutput:
    """For a format whose pictures are folders. Other processes may be handed it, to write a part each."""

    folder: Path
    """Empty. It takes the output's name once the writer has returned."""
    source: Path
    provenance: str = ""
    notes: list[str] = field(default_factory=list)


def history(output: Output | FolderOutput) -> str:
    """A line on what was done."""
    from importlib.metadata import version  # It is slow to load, and photos keep no history.

    return ", ".join(filter(None, [f"Denoised by degrain {version('degrain')}", output.provenance]))
