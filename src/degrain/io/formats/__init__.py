"""The registry of formats: how each is recognised, what it can hold, and which modules read and write it.

A new format is a module here and an entry in `FORMATS`. Modules are imported when first needed.
"""

import importlib
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from degrain.errors import FileError

if TYPE_CHECKING:
    from degrain.io.picture import ImageFile, Picture


class Reader(Protocol):
    def __call__(self, path: Path, resources: ExitStack) -> "ImageFile":
        """Read the header of a file or folder. Whatever must be closed later goes into `resources`."""


class Writer(Protocol):
    def __call__(self, output: Any, pictures: Iterator["Picture"]) -> None:
        """Store each plane as it arrives, already fitted to the format, in an `Output` or `FolderOutput`."""


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    module: str
    """Has the reader, `open_file`, and unless the format `becomes` another, the writer, `write`."""
    signature: bytes | None = None
    """A pattern for a file's first bytes. A format without one goes by its suffixes."""
    trusts_name: bool = False
    """Its suffixes count even without the signature, which old or compressed files lack."""
    shared_suffixes: tuple[str, ...] = ()
    """Further suffixes, which files of other kinds have too."""
    is_folder: bool = False
    becomes: "Format | None" = None
    """The format of its outputs, if it is only read."""
    output_suffix: str = ".tif"
    """Their suffix."""
    only_from_itself: bool = False
    """Its writer needs the header of a source of this format."""
    depths: tuple[int, ...] = ()
    """The unsigned depths that it stores, unless it stores anything."""
    longest_side: int = 2**31 - 1
    holds: frozenset[str] = frozenset()
    """Of "alpha", "premultiplied", "grey", "cmyk", "stack", "animation", "iptc", "cicp", and "orientation"
    if viewers heed that tag."""

    is_lossy: bool = False
    """Its writer heeds a quality."""

    def stores(self, dtype: str) -> bool:
        """Whether it can hold all the values of the type with that NumPy name."""
        return not self.depths or dtype in (f"uint{depth}" for depth in self.depths)

    def reader(self) -> Reader:
        return importlib.import_module(self.module, __name__).open_file

    def writer(self) -> Writer:
        return importlib.import_module(self.module, __name__).write

    @property
    def output(self) -> "Format":
        """The format that a file of this one comes back in."""
        return self.becomes or self


JPEG = Format(
    "JPEG",
    (".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".jfi", ".pjpeg", ".pjp", ".jps", ".mpo"),
    ".jpeg",
    signature=rb"\xff\xd8\xff",
    depths=(8,),
    longest_side=65500,
    is_lossy=True,
    holds=frozenset({"grey", "cmyk", "iptc", "orientation"}),
)
PNG = Format(
    "PNG",
    (".png", ".apng"),
    ".png",
    signature=rb"\x89PNG\r\n\x1a\n",
    depths=(8, 16),
    holds=frozenset({"alpha", "grey", "cicp", "animation"}),
)
WEBP = Format(
    "WebP",
    (".webp",),
    ".webp",
    signature=rb"RIFF....WEBP",
    depths=(8,),
    longest_side=16383,
    is_lossy=True,
    holds=frozenset({"alpha", "animation"}),
)
AVIF = Format(
    "AVIF",
    (".avif", ".avifs"),
    ".avif",
    signature=rb"....ftyp(....)*avi[fs]",
    depths=(8, 10, 12),
    longest_side=32768,
    is_lossy=True,
    holds=frozenset({"alpha", "grey", "cicp"}),
)
HEIC = Format(
    "HEIC",
    (".heic", ".heif", ".hif", ".heics", ".heifs"),
    ".heic",
    signature=rb"....ftyp(....)*(heic|heix|mif1)",
    depths=(8, 10, 12),
    longest_side=16384,
    is_lossy=True,
    holds=frozenset({"alpha", "grey", "cicp"}),
)
TIFF = Format(
    "TIFF",
    (".tif", ".tiff", ".btf", ".tf2", ".tf8", ".ptif", ".ptiff", ".qptiff", ".gtif", ".gtiff"),
    ".tiff",
    signature=rb"II[*+]\x00|MM\x00[*+]",
    holds=frozenset({"alpha", "premultiplied", "grey", "cmyk", "stack", "iptc", "orientation"}),
)
METAMORPH = Format("MetaMorph", (".stk",), ".tiff", becomes=TIFF)
RAW = Format(
    "RAW",
    (
        *(".3fr", ".arw", ".bay", ".cap", ".cr2", ".cr3", ".crw", ".dcr", ".dcs", ".dng", ".erf", ".fff"),
        *(".iiq", ".k25", ".kdc", ".mdc", ".mef", ".mos", ".mrw", ".nef", ".nrw", ".orf", ".ori", ".pef"),
        *(".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"),
    ),
    ".raw",
    becomes=TIFF,
)
_microscope = partial(Format, becomes=TIFF, output_suffix=".ome.tif", trusts_name=True)
CZI = _microscope("CZI", (".czi",), ".czi", signature=rb"ZISRAWFILE")
LIF = _microscope("LIF", (".lif",), ".lif", signature=rb"p\0\0\0....\*....<\0L\0M\0S\0")
ND2 = _microscope("ND2", (".nd2",), ".nd2", signature=rb"\xda\xce\xbe\x0a")
LSM = _microscope("LSM", (".lsm",), ".lsm")
_own_stacks = partial(Format, only_from_itself=True, trusts_name=True, holds=frozenset({"grey", "stack"}))
FITS = _own_stacks(
    "FITS",
    (".fits", ".fts", ".fz", ".fits.gz", ".fit.gz", ".fts.gz", ".fits.fz", ".fit.fz"),
    ".fits",
    signature=rb"SIMPLE  =",
    shared_suffixes=(".fit",),
)
MRC = _own_stacks(
    "MRC",
    (".mrc", ".mrcs", ".ccp4", ".mrc.gz", ".map.gz"),
    ".mrc",
    signature=rb".{208}MAP[ \0][\x44\x11]",
    shared_suffixes=(".map", ".st", ".ali", ".rec", ".preali"),
)
ZARR = _own_stacks("OME-Zarr", (".zarr",), ".zarr", is_folder=True)
ZARR_NODE = ("zarr.json", ".zgroup", ".zarray")
"""One of these files makes a folder part of a Zarr store, whatever its name."""
FORMATS = [JPEG, PNG, WEBP, RAW, METAMORPH, LSM, TIFF, AVIF, HEIC, CZI, LIF, ND2, FITS, MRC, ZARR]
"""In the order in which they are tried: most RAW files start as TIFF does."""
WRITABLE = {
    suffix: form for form in FORMATS if not form.becomes for suffix in form.suffixes + form.shared_suffixes
}
READABLE = frozenset(suffix for form in FORMATS for suffix in form.suffixes)
SUPPORTED = "JPEG, PNG, TIFF, WebP, AVIF, HEIC, camera RAW, CZI, LIF, ND2, LSM, FITS or MRC"
MARK = ".denoised"


def format_of(path: Path) -> Format:
    """The format of a file or folder: by its first bytes where those can tell, and else by its name."""
    head, is_folder = b"", path.is_dir()
    if is_picture_folder(path):
        return ZARR
    if path.is_file() or not path.exists():
        with path.open("rb") as file:
            if not (head := file.read(256)):
                raise FileError("the file is empty")
    for form in FORMATS if head or is_folder else ():
        named = suffix_of(path) in form.suffixes
        if form.is_folder == is_folder and (
            re.match(form.signature, head, re.S) if form.signature else named
        ):
            return form
    for form in FORMATS if head else ():
        if form.trusts_name and not form.is_folder and suffix_of(path) in form.suffixes:
            return form
    raise FileError(f"not a {SUPPORTED} image" if head else "not a regular file")


def is_picture_folder(path: Path) -> bool:
    """Whether a folder is one picture, rather than a place to look for some."""
    return os.path.isdir(path) and (  # noqa: PTH112 (Path.is_dir raises where this one says no)
        suffix_of(path) in ZARR.suffixes or any(os.path.lexists(path / name) for name in ZARR_NODE)
    )


def suffix_of(path: Path) -> str:
    """In lower case, and with the one before it where a format has both, as in `.fits.gz`."""
    double = "".join(path.suffixes[-2:]).lower()
    return double if double in READABLE else path.suffix.lower()


def format_named(path: Path) -> Format:
    """The format that an output's name asks for."""
    if suffix_of(path) not in WRITABLE:
        raise FileError(f"{path}: an output's name must end in .jpg, .png, .tif, .webp, .avif or .heic")
    return WRITABLE[suffix_of(path)]


def output_suffix(suffix: str, dtype: str | None = None) -> str:
    """The suffix of the output of a file with this one, perhaps in a type that only TIFF holds."""
    if dtype and not WRITABLE.get(suffix.lower(), TIFF).stores(dtype):
        return TIFF.suffixes[0]
    changed = (form for form in FORMATS if form.becomes and suffix.lower() in form.suffixes)
    return next((form.output_suffix for form in changed), suffix)


def split_name(name: str) -> tuple[str, str]:
    """A name's stem and suffix. Double suffixes such as `.ome.tif` stay whole, as readers go by them."""
    stem = name[: len(name) - len(suffix_of(Path(name)))]
    cut = len(stem) - 4 * stem.lower().endswith(".ome")
    return name[:cut], name[cut:]


def marked(stem: str, suffix: str) -> str:
    """The name of an output that lies beside its input."""
    return f"{stem}{MARK}{suffix}"
