"""The items of an AVIF or HEIC file: as much of ISO/IEC 23008-12 as says what it holds, and where."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from io import BytesIO

from degrain.errors import FileError
from degrain.io.containers import boxes
from degrain.io.containers.boxes import Box
from degrain.io.picture import cut_short

_PICTURES = (
    b"av01",
    b"hvc1",
    b"avc1",
    b"vvc1",
    b"jpeg",
    b"j2k1",
    b"unci",
    b"grid",
    b"iovl",
    b"iden",
    b"tmap",
)
_ALPHA = (b":alpha", b":auxid:1")


@dataclass
class Item:
    kind: bytes
    label: bytes
    """Its name and, for the kind `mime`, its content type."""
    extents: list[memoryview] = field(default_factory=list)
    properties: list[Box] = field(default_factory=list)
    references: dict[bytes, list[int]] = field(default_factory=dict)

    @property
    def data(self) -> bytes:
        return b"".join(self.extents)

    @property
    def role(self) -> bytes:
        """The URN that says what an auxiliary picture is for."""
        return dict(self.properties).get(b"auxC", b"")[4:].partition(b"\0")[0]


class Contents:
    """Raises if the data of any item lies past the end of the file, which decoders would fill in."""

    def __init__(self, data: bytes) -> None:
        top: dict[bytes, bytes] = {}
        with suppress(FileError):  # Phones append data that is no box. What matters is checked below.
            for kind, body in boxes.split(data):
                top[kind] = body if kind == b"meta" else b""
        if b"meta" not in top:
            raise FileError("it is cut short, or holds only a video")
        meta = dict(boxes.split(top[b"meta"][4:]))
        self.items = _items(meta, data)
        self.primary = int.from_bytes(meta[b"pitm"][4:])
        self._is_sequence = b"moov" in top
        self._has_video = re.search(rb"(mpvd|MotionPhoto_Data).{4,12}ftyp", data, re.DOTALL) is not None

    @property
    def properties(self) -> list[Box]:
        """Those of the primary picture, and then of its first tile, to which a grid may leave them."""
        return [box for item in self.parts(self.primary)[:2] for box in self.items[item].properties]

    def parts(self, item: int) -> list[int]:
        """An item, and those that it is put together from."""
        found = [item]
        for part in found:
            found += [other for other in self.items[part].references.get(b"dimg", []) if other not in found]
        return found

    @property
    def picture_parts(self) -> list[int]:
        """The items that make up the primary picture and its alpha."""
        colour = self.parts(self.primary)
        alphas = [item for item in self._referring(b"auxl", colour) if self.items[item].role.endswith(_ALPHA)]
        return colour + [part for item in alphas for part in self.parts(item)]

    def colour(self, *kinds: bytes) -> bytes | None:
        """The body of a `colr` property."""
        return next(
            (body[4:] for name, body in self.properties if name == b"colr" and body[:4] in kinds), None
        )

    @property
    def cicp(self) -> tuple[int, int] | None:
        nclx = self.colour(b"nclx")
        codes = struct.unpack_from(">HH", nclx) if nclx else (2, 2)
        return None if codes == (2, 2) else (codes[0], codes[1])  # 2 is "unspecified".

    @property
    def lossless(self) -> bool:
        """Only lossless encoding has a use for RGB with no colour matrix."""
        return (self.colour(b"nclx") or b"")[4:6] == b"\0\0"

    @property
    def exif_block(self) -> bytes | None:
        data = next((item.data for item in self._descriptions() if item.kind == b"Exif"), b"")
        header = re.search(rb"II\*\0|MM\0\*", data[4:])  # Writers often get the offset before it wrong.
        return header and data[4 + header.start() :]

    @property
    def xmp(self) -> bytes | None:
        return next(
            (item.data for item in self._descriptions() if b"application/rdf+xml" in item.label), None
        )

    @property
    def dropped(self) -> tuple[str, ...]:
        """The further pictures, which no writer here stores. Thumbnails do not count."""
        thumbnails = self._referring(b"thmb", list(self.items))
        known = {*self.picture_parts, *(part for item in thumbnails for part in self.parts(item))}
        others = {n: item for n, item in self.items.items() if item.kind in _PICTURES and n not in known}
        tiles = {part for number in others for part in self.parts(number)[1:]}
        names = [
            "the gain map"
            if item.kind == b"tmap" or b"gainmap" in item.role
            else "the depth map or mattes"
            if item.role
            else "every picture but the main one"
            for number, item in others.items()
            if number not in tiles and not item.role.endswith(_ALPHA)
        ]
        names += ["every picture but the main one"] * self._is_sequence
        return tuple(dict.fromkeys(names + ["the motion photo's video"] * self._has_video))

    def _referring(self, kind: bytes, targets: list[int]) -> list[int]:
        return [n for n, item in self.items.items() if set(item.references.get(kind, [])) & set(targets)]

    def _descriptions(self) -> Iterator[Item]:
        """The items that may describe the primary picture."""
        return (i for i in self.items.values() if self.primary in i.references.get(b"cdsc", [self.primary]))


def _items(meta: dict[bytes, bytes], data: bytes) -> dict[int, Item]:
    items = {}
    for _, entry in boxes.split(meta[b"iinf"][8 if meta[b"iinf"][0] else 6 :]):
        at = 8 if entry[0] == 3 else 6
        items[int.from_bytes(entry[4:at])] = Item(entry[at + 2 : at + 6], entry[at + 6 :])
    for number, in_meta, start, length in _locations(meta[b"iloc"]):
        store = memoryview(meta[b"idat"] if in_meta else data)
        if start + length > len(store):
            raise cut_short()
        items.setdefault(number, Item(b"", b"")).extents.append(store[start : start + (length or len(store))])
    properties = list(boxes.split(meta[b"iprp"]))
    listed = list(boxes.split(dict(properties)[b"ipco"]))
    for number, indices in (
        pair for kind, body in properties if kind == b"ipma" for pair in _associations(body)
    ):
        if number in items:
            items[number].properties += [listed[index - 1] for index in indices if index]
    iref = meta.get(b"iref", bytes(4))
    size = 4 if iref[0] else 2
    for kind, body in boxes.split(iref[4:]):
        if item := items.get(int.from_bytes(body[:size])):
            targets = [int.from_bytes(body[at : at + size]) for at in range(size + 2, len(body), size)]
            item.references.setdefault(kind, []).extend(targets)
    return items


def _locations(iloc: bytes) -> Iterator[tuple[int, bool, int, int]]:
    """For each extent: its item, whether it lies in `idat` rather than the file, its offset and length."""
    version, table = iloc[0], BytesIO(iloc[6:])
    (offset_size, length_size), (base_size, index_size) = divmod(iloc[4], 16), divmod(iloc[5], 16)

    def number(size: int) -> int:
        if len(digits := table.read(size)) < size:
            raise cut_short()
        return int.from_bytes(digits)

    id_size = 4 if version == 2 else 2
    for _ in range(number(id_size)):
        item, method, _, base = number(id_size), number(2 * bool(version)) % 16, number(2), number(base_size)
        for _ in range(number(2)):
            number(index_size * bool(version))
            yield item, method == 1, base + number(offset_size), number(length_size)


def _associations(ipma: bytes) -> Iterator[tuple[int, list[int]]]:
    id_size, step = 4 if ipma[0] else 2, 2 if ipma[3] & 1 else 1
    at = 8
    while at < len(ipma):
        start = at + id_size + 1
        end = start + ipma[start - 1] * step
        indices = [int.from_bytes(ipma[i : i + step]) % 2 ** (8 * step - 1) for i in range(start, end, step)]
        yield int.from_bytes(ipma[at : at + id_size]), indices
        at = end
