"""WebP. Its metadata chunks are carried over byte for byte."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from degrain.io import vips
from degrain.io.containers import exif, riff
from degrain.io.formats import WEBP
from degrain.io.output import Output
from degrain.io.picture import ImageFile, Metadata, Picture

QUALITY = 95
_PIXEL_CHUNKS = (b"ALPH", b"VP8 ", b"VP8L")


def open_file(path: Path, resources: ExitStack) -> ImageFile:
    return vips.open_with("webpload", path, WEBP, lambda data, decode: decode(_metadata(data)))


def write(output: Output, pictures: Iterator[Picture]) -> None:
    (picture,) = pictures
    metadata, image = picture.metadata, vips.to_image(picture)
    if metadata.lossless:
        plain = image.webpsave_buffer(lossless=True, exact=True, Q=25, effort=2, keep="none")
    else:
        plain = image.webpsave_buffer(Q=QUALITY, smart_subsample=True, exact=True, effort=2, keep="none")
    features = {32: metadata.icc, 16: picture.alpha is not None, 8: metadata.exif, 4: metadata.xmp}
    flags = sum(flag for flag, present in features.items() if present)
    canvas = b"".join((side - 1).to_bytes(3, "little") for side in (image.width, image.height))
    chunks = [
        (b"VP8X", flags.to_bytes(4, "little") + canvas),
        (b"ICCP", metadata.icc),
        *(chunk for chunk in riff.contents(plain) if chunk[0] in _PIXEL_CHUNKS),
        (b"EXIF", metadata.exif),
        (b"XMP ", metadata.xmp),
        (b"dgrn", output.stamp),
    ]
    output.file.write(
        riff.packed(b"RIFF", b"WEBP" + b"".join(riff.packed(kind, body) for kind, body in chunks if body))
    )


def _metadata(data: bytes) -> Metadata:
    chunks = dict(riff.contents(data))
    block = chunks.get(b"EXIF", b"").removeprefix(exif.PREFIX) or None
    return Metadata(
        WEBP,
        orientation=exif.orientation(block),
        icc=chunks.get(b"ICCP"),
        exif=block,
        xmp=chunks.get(b"XMP "),
        dpi=exif.dpi(block),
        lossless=b"VP8 " not in chunks,
        notes=("dropped every frame but the first",) if b"ANMF" in chunks else (),
    )
