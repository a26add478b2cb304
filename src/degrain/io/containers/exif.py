"""EXIF: TIFF directories of tags, read and packed as they are, with no value interpreted or rewritten."""

import re
import struct
from dataclasses import dataclass
from io import BytesIO
from typing import BinaryIO, Literal, NamedTuple, Self, TypeAlias

PREFIX = b"Exif\0\0"
ORIENTATION, X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT = 274, 282, 283, 296
EXIF, GPS, INTEROPERABILITY = 34665, 34853, 40965
POINTERS = (EXIF, GPS, INTEROPERABILITY)
MAKER_NOTE = 37500
DESCRIPTIVE = frozenset({269, 270, 271, 272, 305, 306, 315, 316, 18246, 18249, 33432, *range(40091, 40096)})
"""The tags of the first directory that describe the photo rather than its storage: camera, date, author..."""
ASCII, SHORT, LONG, RATIONAL, LONG8, UTF8 = 2, 3, 4, 5, 16, 129
_SIZES = {
    1: 1,
    2: 1,
    3: 2,
    4: 4,
    5: 8,
    6: 1,
    7: 1,
    8: 2,
    9: 4,
    10: 8,
    11: 4,
    12: 8,
    13: 4,
    16: 8,
    17: 8,
    18: 8,
    UTF8: 1,
}
# Other makers' notes point into the file around them, so they are garbage once moved.
_MOVABLE_NOTES = (b"Nikon\0\2", b"OLYMPUS\0", b"OM SYSTEM\0", b"FUJIFILM", b"Apple iOS\0", b"PENTAX \0")
_XMP_ORIENTATION = re.compile(rb"""(tiff:Orientation(?:\s*=\s*["']|>)\s*)[2-8]""")


class Tag(NamedTuple):
    type: int
    length: int
    """The number of values."""
    data: bytes
    at: int = 0
    """Where the data was read from."""


Directory: TypeAlias = "dict[int, Tag | Directory]"


@dataclass(frozen=True)
class Layout:
    """A TIFF structure's byte order, and whether its offsets have 64 bits."""

    order: Literal["<", ">"] = "<"
    big: bool = False

    @classmethod
    def of(cls, header: bytes) -> Self:
        return cls(">" if header.startswith(b"MM") else "<", b"+" in header[2:4])

    @property
    def offset(self) -> struct.Struct:
        return struct.Struct(self.order + ("Q" if self.big else "I"))

    @property
    def count(self) -> struct.Struct:
        return struct.Struct(self.order + ("Q" if self.big else "H"))

    @property
    def entry(self) -> struct.Struct:
        return struct.Struct(self.order + ("HHQ8s" if self.big else "HHI4s"))

    def integer(self, tag: "Tag | Directory | None") -> int | None:
        if not isinstance(tag, Tag) or tag.length != 1:
            return None
        return int.from_bytes(tag.data, "big" if self.order == ">" else "little")

    def short(self, value: int) -> Tag:
        return Tag(SHORT, 1, struct.pack(self.order + "H", value))


def read_directory(
    file: BinaryIO, at: int, layout: Layout, only: frozenset[int] | None = None, levels: int = 2
) -> Directory:
    """The directory at an offset, and `levels` of those below it. Damaged entries are passed over."""
    end = file.seek(0, 2)
    if not 8 <= at <= end - layout.count.size:
        return {}
    file.seek(at)
    (count,) = layout.count.unpack(file.read(layout.count.size))
    first, step = file.tell(), layout.entry.size
    table = file.read(step * min(count, (end - first) // step))
    directory: Directory = {}
    for index, (code, kind, length, value) in enumerate(layout.entry.iter_unpack(table)):
        if kind not in _SIZES or (only is not None and code not in only):
            continue
        size = length * _SIZES[kind]
        inline = size <= len(value)
        start = first + (index + 1) * step - len(value) if inline else layout.offset.unpack(value)[0]
        if start + size > end:
            continue
        file.seek(start)
        tag = Tag(kind, length, file.read(size), start)
        if code not in POINTERS or not levels:
            directory[code] = tag
        elif inner := read_directory(file, layout.integer(tag) or 0, layout, None, levels - 1):
            directory[code] = inner
    return directory


def pack_directory(directory: Directory, at: int, layout: Layout) -> bytes:
    """A directory and its data, for an even offset `at`."""
    slot = layout.offset.size
    heap_at = at + layout.count.size + len(directory) * layout.entry.size + slot
    table, heap = layout.count.pack(len(directory)), b""
    for code, tag in sorted(directory.items()):
        pointer = layout.offset.pack(heap_at + len(heap))
        if isinstance(tag, dict):
            table += layout.entry.pack(code, LONG8 if layout.big else LONG, 1, pointer)
            heap += pack_directory(tag, heap_at + len(heap), layout)
        elif len(tag.data) > slot:
            table += layout.entry.pack(code, tag.type, tag.length, pointer)
            heap += tag.data + bytes(len(tag.data) % 2)
        else:
            table += layout.entry.pack(code, tag.type, tag.length, tag.data)
    return table + bytes(slot) + heap


def parse(exif: bytes | None, levels: int = 2) -> tuple[Directory, Layout]:
    """The first directory of an EXIF block."""
    if not exif or len(exif) < 8:
        return {}, Layout()
    layout = Layout(Layout.of(exif).order)
    return read_directory(BytesIO(exif), layout.offset.unpack_from(exif, 4)[0], layout, None, levels), layout


def build(directory: Directory, order: Literal["<", ">"]) -> bytes:
    """An EXIF block whose first directory is this one."""
    header = b"MM\0*\0\0\0\x08" if order == ">" else b"II*\0\x08\0\0\0"
    return header + pack_directory(directory, 8, Layout(order))


def lift(file: BinaryIO, at: int, layout: Layout) -> tuple[Directory, bool]:
    """The EXIF in one directory of a TIFF file, ready to move; and whether maker notes had to stay behind."""
    wanted = DESCRIPTIVE | {EXIF, GPS, ORIENTATION, X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT}
    directory = read_directory(file, at, layout, wanted)
    inner = directory.get(EXIF)
    note = inner.get(MAKER_NOTE) if isinstance(inner, dict) else None
    if isinstance(inner, dict) and isinstance(note, Tag) and not note.data.startswith(_MOVABLE_NOTES):
        del inner[MAKER_NOTE]
        return directory, True
    return directory, False


def as_tiff(tag: Tag) -> Tag:
    """TIFF lacks Exif 3's type for UTF-8, and by custom holds such text under its ASCII type."""
    return tag._replace(type=ASCII) if tag.type == UTF8 else tag


def orientation(exif: bytes | None) -> int:
    directory, layout = parse(exif)
    value = layout.integer(directory.get(ORIENTATION)) or 1
    return value if value <= 8 else 1


def dpi(exif: bytes | None) -> tuple[float, float] | None:
    directory, layout = parse(exif)
    scale = {2: 1.0, 3: 2.54}.get(layout.integer(directory.get(RESOLUTION_UNIT)) or 2)
    found = []
    for tag in directory.get(X_RESOLUTION), directory.get(Y_RESOLUTION):
        if scale and isinstance(tag, Tag) and (tag.type, tag.length) == (RATIONAL, 1):
            above, below = struct.unpack(layout.order + "II", tag.data)
            found += [scale * above / below] if above and below else []
    return (found[0], found[1]) if len(found) == 2 else None


def from_dpi(resolution: tuple[float, float]) -> bytes:
    """An EXIF block that holds only a resolution, for formats with no other place for it."""
    x, y = (Tag(RATIONAL, 1, struct.pack("<II", min(round(100 * v), 2**32 - 1), 100)) for v in resolution)
    return build({X_RESOLUTION: x, Y_RESOLUTION: y, RESOLUTION_UNIT: Layout().short(2)}, "<")


def upright(exif: bytes | None) -> bytes | None:
    """The block for pixels that have been turned upright. It is patched in place, so no offset moves."""
    directory, layout = parse(exif)
    tag = directory.get(ORIENTATION)
    if not exif or not isinstance(tag, Tag) or not tag.data:
        return exif
    one = (1).to_bytes(len(tag.data), "big" if layout.order == ">" else "little")
    return exif[: tag.at] + one + exif[tag.at + len(one) :]


def upright_xmp(xmp: bytes | None) -> bytes | None:
    """The same for XMP, which may hold a copy of the orientation."""
    return xmp and _XMP_ORIENTATION.sub(rb"\g<1>1", xmp)
