"""Finds the training files under a folder, holds some out, and reads them onto the network's scale."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np

from degrain.core.types import Floats, Pixels
from degrain.errors import TrainingError
from degrain.io import find_images, open_image, read_planes
from degrain.io.find import Partners
from degrain.pipeline.content import find_content
from degrain.pipeline.scale import Scale, find_scale, unit_scale

Role = Literal["clean", "pairs", "noisy"]
ROLES: tuple[Role, ...] = ("clean", "pairs", "noisy")


@dataclass(frozen=True)
class Source:
    path: Path
    name: str
    """The path under the data folder."""
    role: Role
    group: str
    """The name of the set that it belongs to: its top subfolder, or else the data folder's."""
    target: Path | None = None
    """The clean half of a pair."""


def find_sources(folder: Path, *, all_noisy: bool = False, exclude: tuple[Path, ...] = ()) -> list[Source]:
    """Files under `noisy/` are paired with those under a `clean/` beside it, or stand alone if there is none.

    All other files are clean pictures, unless `all_noisy`.
    """
    if not folder.is_dir():
        raise TrainingError(f"{folder}: no such folder")
    folder = folder.absolute()
    files = find_images(folder, exclude=exclude)
    partners = Partners(files)
    sources = []
    for path in files:
        parts = (folder.name, *path.relative_to(folder).parts)
        group = parts[1] if len(parts) > 2 and parts[1].lower() not in ROLES else parts[0]
        role: Role = "noisy" if all_noisy or "noisy" in (part.lower() for part in parts[:-1]) else "clean"
        target = None
        for depth, parent in enumerate(path.parents[: len(parts) - 2]):
            if parent.name.lower() == "noisy" and (twin := _clean_twin(parent)) and not all_noisy:
                below = Path(*parts[-depth - 1 :])
                if (target := partners.find(twin / below)) is None:
                    raise TrainingError(f"{path} has no clean partner: {twin / below} is missing")
                role = "pairs"
        sources.append(Source(path, "/".join(parts[1:]), role, group, target))
    if not sources:
        raise TrainingError(f"{folder}: there are no images in it")
    targets = {source.target for source in sources}
    return [source for source in sources if source.path not in targets]


def _clean_twin(noisy: Path) -> Path | None:
    return next((path for path in noisy.parent.iterdir() if path.name.lower() == "clean"), None)


def hold_out(sources: list[Source], most: int) -> tuple[list[Source], list[Source]]:
    """Split by a hash of each file's name, so that every stage of training holds out the same files."""
    held: set[Source] = set()
    for role in ROLES:
        alike = [source for source in sources if source.role == role]
        alike.sort(key=lambda source: hashlib.sha256(source.path.name.encode(errors="replace")).digest())
        held.update(alike[: min(most, max(len(alike) // 5, len(alike) > 1))])
    return [s for s in sources if s not in held], [s for s in sources if s in held]


def read_source(source: Source) -> Iterator[tuple[Floats, ...]]:
    """Each plane as CHW, then its clean half if it has one, scaled as `denoise` would scale it."""
    partners = iter(()) if source.target is None else map(np.atleast_3d, read_planes(source.target))
    mismatch = TrainingError(f"{source.path} and {source.target} differ in size, channels or depth")
    for plane, scale in _scaled_planes(source.path):
        halves = [plane, *islice(partners, 1)]
        if source.target and [(half.shape, half.dtype) for half in halves[1:]] != [
            (plane.shape, plane.dtype)
        ]:
            raise mismatch
        yield tuple(np.nan_to_num(scale.to_network(half), copy=False) for half in halves)
    if next(partners, None) is not None:
        raise mismatch


def _scaled_planes(path: Path) -> Iterator[tuple[Pixels, Scale]]:
    with open_image(path) as file:
        for stack, index in file.places:
            for part in stack.read(index).parts:
                yield part, network_scale(part)


def network_scale(part: Pixels) -> Scale:
    _, content = find_content(part) or (None, part)
    return unit_scale(find_scale(content), part.dtype)
