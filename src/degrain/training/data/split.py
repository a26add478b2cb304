"""Which data trains, and which validates."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from degrain.errors import TrainingError
from degrain.training.data.sources import Source, hold_out

Cut = Callable[[Source, Tensor], Tensor]
"""Gives the part of a file's CHW picture to use."""


@dataclass(frozen=True)
class Split:
    """A file that is the only one of its role is in both lists, and a strip of it is held out."""

    training: list[Source]
    held_out: list[Source]

    @classmethod
    def of(cls, sources: list[Source], most_held_out: int) -> "Split":
        training, held_out = hold_out(sources, most_held_out)
        roles = {source.role for source in held_out}
        alone = [source for source in training if source.role not in roles and most_held_out]
        return cls(training, held_out + alone)

    def training_part(self, source: Source, picture: Tensor) -> Tensor:
        return _cut_strip(picture)[0] if source in self.held_out else picture

    def held_out_part(self, source: Source, picture: Tensor) -> Tensor:
        return _cut_strip(picture)[1] if source in self.training else picture

    def digest(self) -> str:
        """Changes with any file's content or use, but not with where the data lies."""
        lines = sorted(
            f"{use} {source.role} {_digest(source.path)} {source.target and _digest(source.target)}"
            for use, sources in (("training", self.training), ("held out", self.held_out))
            for source in sources
        )
        return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def _cut_strip(picture: Tensor) -> tuple[Tensor, Tensor]:
    """The first four fifths along the longer side, and the rest."""
    axis = 1 if picture.shape[1] >= picture.shape[2] else 2
    length = picture.shape[axis]
    strip = max(length // 5, 1)
    return picture.narrow(axis, 0, max(length - strip, 1)), picture.narrow(axis, length - strip, strip)


def _digest(image: Path) -> str:
    """Of an image's bytes. Some formats are folders."""
    if image.is_dir():
        return "".join(map(_digest, sorted(image.iterdir())))
    try:
        with image.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise TrainingError(f"cannot read {image}: {error.strerror}") from error
