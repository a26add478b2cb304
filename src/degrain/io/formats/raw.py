"""Camera RAW, through the `raw` extra: developed plainly to 16-bit sRGB."""

from contextlib import ExitStack, suppress
from io import BytesIO
from pathlib import Path
from typing import Any

from degrain.core.forking import ForkGuard
from degrain.errors import FileError, MissingExtraError
from degrain.io import vips
from degrain.io.containers import exif
from degrain.io.formats import RAW
from degrain.io.picture import ImageFile, Metadata, Picture, checked_size

try:
    import rawpy
except ImportError as error:
    raise MissingExtraError("Camera RAW", "raw") from error

_GUARD = ForkGuard("LibRaw")  # Its OpenMP threads do not survive a fork.


def open_file(path: Path, resources: ExitStack) -> ImageFile:
    _GUARD.check()
    data = path.read_bytes()
    raw = resources.enter_context(rawpy.RawPy())
    try:
        raw.open_buffer(BytesIO(data))
    except rawpy.LibRawFileUnsupportedError as error:
        raise FileError("not a RAW file of a camera that LibRaw knows") from error
    size = checked_size(raw.sizes.raw_height, raw.sizes.raw_width, 16)  # LibRaw's own buffers count too.

    def read(index: int) -> Picture:
        block, lost_notes = _exif(data, raw)
        lost = {"EXIF": not block, "maker notes": lost_notes, "XMP": data.find(b"<x:xmpmeta", 0, 2**20) > 0}
        notes = [f"dropped the {name}" for name, applies in lost.items() if applies]
        # No automatic brightening: it would clip highlights, and differ from frame to frame.
        samples = raw.postprocess(use_camera_wb=True, no_auto_bright=True, output_bps=16, gamma=(2.4, 12.92))
        grey = samples.shape[2] == 1
        metadata = Metadata(
            RAW,
            icc=None if grey else vips.srgb_profile(),
            exif=exif.upright(block),  # LibRaw has turned the picture.
            dpi=exif.dpi(block),
            notes=("developed to 16-bit sRGB with the camera's white balance", *notes),
        )
        return Picture.from_samples(samples, "grey" if grey else "rgb", metadata)

    return ImageFile(RAW, read, size)


def _exif(data: bytes, raw: Any) -> tuple[bytes | None, bool]:
    """A RAW file's EXIF, and whether its maker notes are lost."""
    directory: exif.Directory = {}
    layout, lost_notes = exif.Layout.of(data), False
    if data.startswith((b"II", b"MM")):
        directory, lost_notes = exif.lift(BytesIO(data), layout.offset.unpack_from(data, 4)[0], layout)
    elif data[4:12] == b"ftypcrx ":  # Canon's CR3 has each directory in a box of its own.
        main, photo, gps = (_boxed(data, kind) for kind in (b"CMT1", b"CMT2", b"CMT4"))
        inner = {code: tags for code, tags in ((exif.EXIF, photo), (exif.GPS, gps)) if tags}
        directory, lost_notes = {code: main[code] for code in exif.DESCRIPTIVE & set(main)} | inner, True
    if exif.EXIF not in directory:
        with suppress(rawpy.LibRawNoThumbnailError, rawpy.LibRawUnsupportedThumbnailError):
            preview = raw.extract_thumb().data
            if isinstance(preview, bytes) and (at := preview.find(exif.PREFIX, 0, 64)) > 0:
                return preview[at + len(exif.PREFIX) : at - 2 + int.from_bytes(preview[at - 2 : at])], False
    return exif.build(directory, layout.order) if directory else None, lost_notes


def _boxed(data: bytes, kind: bytes) -> exif.Directory:
    at = data.find(kind + b"II*\0", 0, 2**20)
    return exif.parse(data[at + 4 : at - 4 + int.from_bytes(data[at - 4 : at])])[0] if at >= 4 else {}
