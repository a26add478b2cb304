"""The boxes of an AVIF or HEIC file: as much of ISO/IEC 23008-12 as it takes to read and add metadata."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass

from degrain.io.picture import cut_short

Box = tuple[bytes, bytes]


def split(data: bytes) -> Iterator[Box]:
    at = 0
    while at + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        start = at + 8
        if size == 1:
            size, start = int.from_bytes(data[start : start + 8]), start + 8
        end = at + size if size else len(data)
        if not start <= end <= len(data):
            raise cut_short()
        yield kind, data[start:end]
        at = end


def packed(kind: bytes, body: bytes) -> bytes:
    return (len(body) + 8).to_bytes(4) + kind + body


def unused(body: bytes) -> bytes:
    """A box that readers pass over, if there is anything to put in it."""
    return body and packed(b"free", body)


@dataclass(frozen=True)
class Description:
    """What a file holds besides its pixels."""

    properties: list[Box]
    """Those of the primary picture."""
    all_properties: list[Box]
    item_types: list[bytes]
    reference_types: list[bytes]
    has_video: bool

    def colour(self, kind: bytes) -> bytes | None:
        """The body of a `colr` property. A grid of tiles may leave it to the tiles."""
        candidates = self.properties + (self.all_properties if b"grid" in self.item_types else [])
        return next((body[4:] for name, body in candidates if name == b"colr" and body[:4] == kind), None)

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
    def dropped(self) -> tuple[str, ...]:
        """Notes on the auxiliary pictures, which no writer here stores."""
        urns = [body for name, body in self.all_properties if name == b"auxC"]
        others = [urn for urn in urns if b"alpha" not in urn and b"auxid:1" not in urn]
        found = {
            "the gain map": b"tmap" in self.item_types or any(b"gainmap" in urn for urn in others),
            "the depth map or mattes": any(b"gainmap" not in urn for urn in others),
            "the motion photo's video": self.has_video,
        }
        return tuple(f"dropped {name}" for name, present in found.items() if present)


def describe(data: bytes) -> Description:
    meta = dict(split(next(body for kind, body in split(data) if kind == b"meta")[4:]))
    properties = dict(split(meta[b"iprp"]))
    listed = list(split(properties[b"ipco"]))
    indices = _associations(properties[b"ipma"]).get(int.from_bytes(meta[b"pitm"][4:]), [])
    entries = split(meta[b"iinf"][8 if meta[b"iinf"][0] else 6 :])
    return Description(
        [listed[index - 1] for index in indices if index],
        listed,
        [body[10:14] if body[0] == 3 else body[8:12] for _, body in entries],
        [kind for kind, _ in split(meta.get(b"iref", b"")[4:])],
        has_video=re.search(rb"mpvd.{4,12}ftyp", data, re.DOTALL) is not None,
    )


def _associations(ipma: bytes) -> dict[int, list[int]]:
    id_size, step = 4 if ipma[0] else 2, 2 if ipma[3] & 1 else 1
    found, at = {}, 8
    while at < len(ipma):
        start = at + id_size + 1
        end = start + ipma[start - 1] * step
        indices = [int.from_bytes(ipma[i : i + step]) % 2 ** (8 * step - 1) for i in range(start, end, step)]
        found[int.from_bytes(ipma[at : at + id_size])], at = indices, end
    return found
