"""Where the page's saves go, within the folder that the person who started the preview allowed."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from degrain.batch.names import identity, output_names
from degrain.errors import InputError
from degrain.io.formats import WRITABLE, Format, split_name
from degrain.preview.shoot import Shoot

FORMATS = {form.name: form for form in WRITABLE.values()}


@dataclass(frozen=True)
class Destination:
    shoot: Shoot
    allowed: Path | None
    """The folder of --output. Without it, outputs stay in the shoot's."""
    folder: str
    """Under the allowed one, as typed on the page."""
    form: Format | None
    """None keeps each file's own."""

    @property
    def base(self) -> Path:
        return self.allowed or self.shoot.root

    @property
    def top(self) -> Path:
        """The folder in which the shoot's tree is kept."""
        return Path(os.path.normpath(self.base / self.folder))

    def target(self, source: Path) -> Path:
        """Raises if that is not allowed. Links can change, so ask again just before writing."""
        place = self._place(source)
        return place / _names(self.shoot, source.parent, place, _is_beside(source, place), self.form)[source]

    def output_option(self, source: Path) -> str | None:
        """The command's -o. It names the file only where it must, since a name would decide the format."""
        target = self.target(source)
        beside = _is_beside(source, target.parent)
        if self.form or target.name != next(output_names(source, beside)):
            return str(target)
        return None if beside else f"{target.parent}{os.sep}"

    def _place(self, source: Path) -> Path:
        if not self.folder.isprintable():
            raise InputError("a folder's name must not hold control characters")
        place = self.top / os.path.relpath(source.parent, self.shoot.root)
        is_inside = Path(os.path.realpath(place)).is_relative_to(os.path.realpath(self.base))
        # A source's own folder may be a link that leads out of the shoot.
        if not is_inside and (self.allowed or place != source.parent):
            raise InputError(f"only {self.base} may be written to; for another folder, start with --output")
        return place


def _is_beside(source: Path, place: Path) -> bool:
    return os.path.realpath(place) == os.path.realpath(source.parent)


@lru_cache(8)
def _names(shoot: Shoot, folder: Path, place: Path, beside: bool, form: Format | None) -> dict[Path, str]:
    """For each file of a folder, a name in `place` that is no other output's and no original's."""
    choices = {source: _choices(source, beside, form) for source in shoot.folders[folder]}
    taken, names = set(shoot.originals), {}
    # Files that change format choose last, so that a.tif is never displaced by a.png.
    for source in sorted(choices, key=lambda source: not _keeps_format(source, form)):
        names[source] = next(name for name in choices[source] if identity(place / name) not in taken)
        taken.add(identity(place / names[source]))
    return names


def _keeps_format(source: Path, form: Format | None) -> bool:
    return source.suffix.lower() in (form.suffixes if form else WRITABLE)


def _choices(source: Path, beside: bool, form: Format | None) -> Iterator[str]:
    if form and not _keeps_format(source, form):
        yield next(output_names(source.with_name(split_name(source.name)[0] + form.suffixes[0]), beside))
        source = source.with_name(source.name + form.suffixes[0])
    yield from output_names(source, beside)
