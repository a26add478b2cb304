"""The formats: how each is recognised, and what it can hold."""

import importlib
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from degrain.errors import FileError


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    depths: tuple[int, ...] = ()
    """The unsigned depths that it stores. TIFF stores anything."""
    longest_side: int = 2**31 - 1
    holds: frozenset[str] = frozenset()
    """Of "alpha", "grey", "cmyk", "iptc", "cicp", and "orientation" if viewers heed that tag."""

    @property
    def codec(self) -> ModuleType:
        """The module with its `open_file` and `encode`, imported when first needed."""
        return importlib.import_module(f"degrain.io.{self.name.lower()}")


JPEG = Format(
    "JPEG",
    (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
    (8,),
    65500,
    frozenset({"grey", "cmyk", "iptc", "orientation"}),
)
PNG = Format("PNG", (".png",), (8, 16), holds=frozenset({"alpha", "grey", "cicp"}))
WEBP = Format("WebP", (".webp",), (8,), 16383, frozenset({"alpha"}))
AVIF = Format("AVIF", (".avif",), (8, 10, 12), 32768, frozenset({"alpha", "grey", "cicp"}))
HEIC = Format("HEIC", (".heic", ".heif", ".hif"), (8, 10, 12), 16384, frozenset({"alpha", "grey", "cicp"}))
TIFF = Format(
    "TIFF",
    (".tif", ".tiff", ".btf", ".tf8"),
    holds=frozenset({"alpha", "grey", "cmyk", "iptc", "orientation"}),
)
RAW = Format(
    "RAW",
    (
        *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".erf", ".iiq", ".kdc", ".mos", ".mrw"),
        *(".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srw"),
    ),
)
WRITABLE = {suffix: form for form in (JPEG, PNG, WEBP, AVIF, HEIC, TIFF) for suffix in form.suffixes}
READABLE = frozenset(WRITABLE) | frozenset(RAW.suffixes)
UNREADABLE = frozenset(
    (
        *(
            ".bmp",
            ".czi",
            ".dcm",
            ".exr",
            ".fits",
            ".gif",
            ".hdr",
            ".jp2",
            ".jxl",
            ".lif",
            ".lsm",
            ".nd2",
            ".ndpi",
            ".svs",
        ),
        *(".pbm", ".pgm", ".pnm", ".ppm", ".psd", ".tga"),
    )
)
"""Images that a batch names as refused, rather than passing over them in silence."""
SUPPORTED = "JPEG, PNG, TIFF, WebP, AVIF, HEIC or camera RAW"
MARK = ".denoised"


def format_of(path: Path) -> Format:
    """The format of a file, by its first bytes. Only RAW files, most of which look like TIFF, go by name."""
    if path.exists() and not path.is_file():
        raise FileError("not a regular file")
    with path.open("rb") as file:
        head = file.read(64)
    if not head:
        raise FileError("the file is empty")
    if head.startswith(b"\xff\xd8\xff"):
        return JPEG
    if head.startswith(b"\x89PNG\r\n\x1a\n"):
        return PNG
    if head.startswith(b"RIFF") and head[8:12] == b"WEBP":
        return WEBP
    if path.suffix.lower() in RAW.suffixes:
        return RAW
    if head.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return TIFF
    if head[4:8] == b"ftyp":
        brands = head[8 : int.from_bytes(head[:4])]
        if b"avif" in brands or b"avis" in brands:
            return AVIF
        if any(brand in brands for brand in (b"heic", b"heix", b"mif1")):
            return HEIC
    raise FileError(f"not a {SUPPORTED} image")


def format_named(path: Path) -> Format:
    """The format that an output's name asks for."""
    if path.suffix.lower() not in WRITABLE:
        raise FileError(f"{path}: an output's name must end in .jpg, .png, .tif, .webp, .avif or .heic")
    return WRITABLE[path.suffix.lower()]


def split_name(name: str) -> tuple[str, str]:
    """A name's stem and suffix. Readers know OME-TIFF by its double suffix, so that stays whole."""
    path = Path(name)
    cut = len(path.stem) - 4 * path.stem.lower().endswith(".ome")
    return name[:cut], name[cut:]


def marked(stem: str, suffix: str) -> str:
    """The name of an output that lies beside its input."""
    return f"{stem}{MARK}{suffix}"
