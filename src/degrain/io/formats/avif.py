"""AVIF. libavif encodes it, since libvips cannot store grey, exact alpha or the colour space's codes."""

import struct
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pyvips

from degrain.io import vips
from degrain.io.containers import boxes, exif
from degrain.io.formats import AVIF
from degrain.io.output import Output
from degrain.io.picture import ImageFile, Metadata, Picture

QUALITY = 90
_CARRIED = (b"clli", b"mdcv", b"pasp")


def open_file(path: Path, resources: ExitStack) -> ImageFile:
    return vips.open_with("heifload", path, AVIF, _picture)


def write(output: Output, pictures: Iterator[Picture]) -> None:
    import imagecodecs

    (picture,) = pictures
    metadata = picture.metadata
    primaries, transfer = metadata.cicp or (None, None)
    plain = imagecodecs.avif_encode(
        picture.samples,
        level=100 if metadata.lossless else QUALITY,
        speed=9,
        bitspersample=picture.depth,
        pixelformat="444" if picture.colour == "rgb" else None,
        primaries=primaries,
        transfer=transfer,
    )
    output.file.write(_with_metadata(bytes(plain), metadata) + boxes.unused(output.stamp))


def _picture(data: bytes, decode: Callable[[Metadata], Picture]) -> Picture:
    description = boxes.describe(data)
    header = pyvips.Image.heifload_source(pyvips.Source.new_from_memory(data), unlimited=True)
    fields = {name: header.get(name) for name in header.get_fields()}
    several = fields["n-pages"] > 1 or b"avis" in data[: int.from_bytes(data[:4])]
    # The decoder has applied the file's rotation, and the standard says to ignore EXIF's.
    block = exif.upright(fields.get("exif-data", b"").removeprefix(exif.PREFIX) or None)
    metadata = Metadata(
        AVIF,
        icc=fields.get("icc-profile-data"),
        exif=block,
        xmp=exif.upright_xmp(fields.get("xmp-data")),
        dpi=exif.dpi(block),
        cicp=description.cicp,
        lossless=description.lossless,
        native=[box for box in description.properties if box[0] in _CARRIED],
        notes=description.dropped + (("dropped every picture but the main one",) if several else ()),
    )
    samples, bits = decode(metadata).samples, fields["bits-per-sample"]
    if bits > 8:
        samples = samples >> (16 - bits)
    coding = dict(description.properties).get(b"av1C") or dict(description.all_properties)[b"av1C"]
    grey = bool(coding[2] & 0x10)
    picture = Picture.from_samples(
        samples[..., ::3] if grey else samples, "grey" if grey else "rgb", metadata
    )
    return replace(
        picture, bits=bits if bits > 8 else None, premultiplied=b"prem" in description.reference_types
    )


def _with_metadata(plain: bytes, metadata: Metadata) -> bytes:
    """Add metadata to a file from libavif, whose picture is item 1 and whose fields are the short kind."""
    top = dict(boxes.split(plain))
    meta = dict(boxes.split(top[b"meta"][4:]))
    properties = dict(boxes.split(meta[b"iprp"]))
    profile = [(b"colr", b"prof" + metadata.icc)] if metadata.icc else []
    for box in profile + (metadata.native or []):
        properties[b"ipco"] += boxes.packed(*box)
        ipma, index = properties[b"ipma"], len(list(boxes.split(properties[b"ipco"])))
        end = 11 + ipma[10]
        properties[b"ipma"] = ipma[:10] + bytes([ipma[10] + 1]) + ipma[11:end] + bytes([index]) + ipma[end:]
    meta[b"iprp"] = b"".join(boxes.packed(*box) for box in properties.items())

    location = struct.Struct(">HHHII")  # Item, data reference, extents, offset, length.
    start = len(plain) - len(top[b"mdat"])
    items = [(item, at - start, size) for item, _, _, at, size in location.iter_unpack(meta[b"iloc"][8:])]
    for kind, payload in (
        (b"Exif\0", metadata.exif and bytes(4) + metadata.exif),
        (b"mime\0application/rdf+xml\0", metadata.xmp),
    ):
        if payload:
            item = len(items) + 1
            items.append((item, len(top[b"mdat"]), len(payload)))
            top[b"mdat"] += payload
            entry = boxes.packed(b"infe", struct.pack(">B3xHH", 2, item, 0) + kind)
            meta[b"iinf"] = bytes(4) + item.to_bytes(2) + meta[b"iinf"][6:] + entry
            meta[b"iref"] = meta.get(b"iref", bytes(4)) + boxes.packed(
                b"cdsc", struct.pack(">3H", item, 1, 1)
            )

    def head(data_at: int) -> bytes:
        table = b"".join(location.pack(item, 0, 1, data_at + at, size) for item, at, size in items)
        meta[b"iloc"] = meta[b"iloc"][:6] + len(items).to_bytes(2) + table
        body = bytes(4) + b"".join(boxes.packed(*box) for box in meta.items())
        return boxes.packed(b"ftyp", top[b"ftyp"]) + boxes.packed(b"meta", body)

    return head(len(head(0)) + 8) + boxes.packed(b"mdat", top[b"mdat"])
