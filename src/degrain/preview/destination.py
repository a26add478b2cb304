"""Where the page's saves go, within the folder that the person who started the preview allowed."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path

from degrain.batch.names import changes_format, identity, output_names
from degrain.errors import InputError
from degrain.io.formats import WRITABLE, Format, is_picture_folder, split_name, suffix_of
from degrain.preview.shoot import Shoot

FORMATS = {form.name: form for form in WRITABLE.values() if not form.only_from_itself}


@dataclass(frozen=True)
class Destination:
    shoot: Shoot
    allowed: Path | None
    """The folder of --output. Without it, outputs stay in the shoot's."""
    folder: str
    """Under the allowed one, as typed on the page."""
    form: Format | None
    """None keeps each file's own."""
    dtype: str | None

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
        return place / _names(self, source.parent, place, _is_beside(source, place))[source]

    def output_option(self, source: Path) -> str | None:
        """The command's -o. It names the file only where it must, since a name would decide the format."""
        target = self.target(source)
        beside = _is_beside(source, target.parent)
        if self.form or target.name != next(output_names(source, beside, self.dtype)):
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
        if any(map(is_picture_folder, (place, *place.parents))):
            raise InputError(f"{place} is part of a Zarr store; choose another folder")
        return place


def _is_beside(source: Path, place: Path) -> bool:
    return os.path.realpath(place) == os.path.realpath(source.parent)


@lru_cache(8)
def _names(destination: Destination, folder: Path, place: Path, beside: bool) -> dict[Path, str]:
    """For each file of a folder, a name in `place` that is no other output's and no original's."""
    shoot, form, dtype = destination.shoot, destination.form, destination.dtype

    def comes_last(source: Path) -> bool:
        """Files that change format do, so that a.tif is never displaced by a.png."""
        return suffix_of(source) not in form.suffixes if form else changes_format(source, dtype)

    def candidates(source: Path) -> Iterator[str]:
        if not form or suffix_of(Path(next(output_names(source, beside, dtype)))) in form.suffixes:
            return output_names(source, beside, dtype)
        short, long = (Path(stem + form.suffixes[0]) for stem in (split_name(source.name)[0], source.name))
        return chain([next(output_names(short, beside))], output_names(long, beside))

    taken, names = set(shoot.originals), {}
    for source in sorted(shoot.folders[folder], key=comes_last):
        names[source] = next(name for name in candidates(source) if identity(place / name) not in taken)
        taken.add(identity(place / names[source]))
    return names
