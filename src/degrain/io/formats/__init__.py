"""The registry of formats: how each is recognised, what it can hold, and which modules read and write it.

A new format is a module here and an entry in `FORMATS`. Modules are imported when first needed.
"""

import importlib
import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from degrain.errors import FileError

if TYPE_CHECKING:
    from degrain.io.output import Output
    from degrain.io.picture import ImageFile, Picture


class Reader(Protocol):
    def __call__(self, path: Path, resources: ExitStack) -> "ImageFile":
        """Read the header of a file or folder. Whatever must be closed later goes into `resources`."""


class Writer(Protocol):
    def __call__(self, output: "Output", pictures: Iterator["Picture"]) -> None:
        """Store each plane as it arrives, already fitted to the format."""


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    module: str
    """Has the reader, `open_file`, and unless the format `becomes` another, the writer, `write`."""
    signature: bytes | None = None
    """A pattern for a file's first 64 bytes. A format without one goes by its suffixes."""
    is_folder: bool = False
    becomes: "Format | None" = None
    """The format of its outputs, if it is only read."""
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
FORMATS = [JPEG, PNG, WEBP, RAW, METAMORPH, TIFF, AVIF, HEIC]
"""In the order in which they are tried: most RAW files start as TIFF does."""
WRITABLE = {suffix: form for form in FORMATS if not form.becomes for suffix in form.suffixes}
READABLE = frozenset(suffix for form in FORMATS for suffix in form.suffixes)
SUPPORTED = "JPEG, PNG, TIFF, WebP, AVIF, HEIC or camera RAW"
MARK = ".denoised"


def format_of(path: Path) -> Format:
    """The format of a file or folder: by its first bytes where those can tell, and else by its name."""
    head, is_folder = b"", path.is_dir()
    if path.is_file() or not path.exists():
        with path.open("rb") as file:
            if not (head := file.read(64)):
                raise FileError("the file is empty")
    for form in FORMATS if head or is_folder else ():
        named = path.suffix.lower() in form.suffixes
        if form.is_folder == is_folder and (
            re.match(form.signature, head, re.S) if form.signature else named
        ):
            return form
    raise FileError(f"not a {SUPPORTED} image" if head else "not a regular file")


def format_named(path: Path) -> Format:
    """The format that an output's name asks for."""
    if path.suffix.lower() not in WRITABLE:
        raise FileError(f"{path}: an output's name must end in .jpg, .png, .tif, .webp, .avif or .heic")
    return WRITABLE[path.suffix.lower()]


def output_suffix(suffix: str, dtype: str | None = None) -> str:
    """The suffix of the output of a file with this one, perhaps in a type that only TIFF holds."""
    if dtype and not WRITABLE.get(suffix.lower(), TIFF).stores(dtype):
        return TIFF.suffixes[0]
    changed = (form.output for form in FORMATS if form.becomes and suffix.lower() in form.suffixes)
    return next((form.suffixes[0] for form in changed), suffix)


def split_name(name: str) -> tuple[str, str]:
    """A name's stem and suffix. Readers know OME-TIFF by its double suffix, so that stays whole."""
    path = Path(name)
    cut = len(path.stem) - 4 * path.stem.lower().endswith(".ome")
    return name[:cut], name[cut:]


def marked(stem: str, suffix: str) -> str:
    """The name of an output that lies beside its input."""
    return f"{stem}{MARK}{suffix}"
