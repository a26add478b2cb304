"""Finding the images under a folder."""

import glob
import os
import re
from collections import deque
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from degrain.errors import FileError
from degrain.io.formats import READABLE, format_of, is_picture_folder, suffix_of

OTHER_SUFFIXES = tuple(
    f".{suffix}"
    for suffixes in (
        "bmp bpg cin dds dib dpx exr gif hdp hdr j2c j2k jls jp2 jpf jpx jxl jxr pam pbm pcx pfm pgm pict",
        "pnm ppm qoi sgi tga wdp afphoto kra ora psb psd xcf",
        "ari bay dcr dcs eip fff gpr k25 mef ori raw srf x3f",  # cameras
        "dm3 dm4 dv emd ims isyntax lof mrxs ndpi oib oif oir xlef xlif mrc.bz2",  # microscopes
        "spe svs vsi zvi dcm dicom mha mhd nii nii.gz nrrd",  # and medicine
        "fits.bz2 xisf ecw",  # telescopes and satellites
    )
    for suffix in suffixes.split()
)
"""Of pictures in formats that may have no reader."""
_OTHER_SIGNATURES = re.compile(
    rb"GIF8[79]a|BM....\0\0\0\0|8BPS|\0\0\0\x0c(JXL |jP  )|v/1\x01|.{128}DICM|FUJIFILMCCD",
    re.DOTALL,
)


def has_readable_suffix(path: Path) -> bool:
    return is_picture_folder(path) if path.is_dir() else suffix_of(path) in READABLE


def looks_like_picture(path: Path) -> bool:
    """Whether it is a picture of any format, readable or not, by its name or else by its first bytes."""
    if path.is_dir():
        return is_picture_folder(path)
    if has_readable_suffix(path) or path.name.lower().endswith(OTHER_SUFFIXES):
        return True
    with suppress(FileError, OSError):
        return bool(format_of(path))
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return bool(_OTHER_SIGNATURES.match(file.read(132)))
    return False


def expand_pattern(path: Path) -> list[Path]:
    """What a name with * or ? stands for, since no shell on Windows expands it. Any other stays as it is."""
    if os.path.lexists(path):
        return [path]
    # As on Windows, brackets are ordinary letters.
    matches = glob.glob(str(path).replace("[", "[[]"), recursive=True)  # noqa: PTH207 (takes absolute ones)
    return sorted(map(Path, matches)) or [path]


def find_images(
    folder: str | os.PathLike[str],
    *,
    wanted: Callable[[Path], bool] = has_readable_suffix,
    exclude: Collection[Path] = (),
    on_error: Callable[[Path, FileError], None] | None = None,
) -> list[Path]:
    """Every image under `folder`, sorted, without hidden files and the folders in `exclude`.

    Links are followed, but each folder is entered once, and never one above `folder`.
    A folder that cannot be listed goes to `on_error`, or else raises.
    """
    root = Path(folder)
    seen = {*root.resolve().parents, *(path.resolve() for path in exclude)} - {root.resolve()}
    if is_picture_folder(Path(folder)):
        return [Path(folder)]
    found: list[Path] = []
    waiting = deque([root])
    while waiting:
        current = waiting.popleft()
        if (real := current.resolve()) in seen:
            continue
        seen.add(real)
        try:
            entries = sorted(path for path in current.iterdir() if not path.name.startswith("."))
            images = {path for path in entries if wanted(path)}
            folders = [path for path in entries if path not in images and path.is_dir()]
        except OSError as cause:
            error = FileError(f"{current}: {cause.strerror}")
            if on_error is None:
                raise error from cause
            on_error(current, error)
            continue
        found += images
        for path in folders:
            # Links wait until last, so that a folder is found under its own name if it can be.
            (waiting.append if path.is_symlink() else waiting.appendleft)(path)
    return sorted(found)


class Partners:
    """Finds the other half of a pair: the file of the same name, or else one with another suffix."""

    def __init__(self, files: Collection[Path]) -> None:
        self._files, self._by_stem = set(files), {path.with_suffix(""): path for path in files}

    def find(self, wanted: Path) -> Path | None:
        return wanted if wanted in self._files else self._by_stem.get(wanted.with_suffix(""))
