"""Camera RAW, through the `raw` extra: developed plainly to 16-bit sRGB."""

from contextlib import ExitStack, suppress
from io import BytesIO
from pathlib import Path
from typing import Any

from degrain.errors import FileError, MissingExtraError
from degrain.io import exif, vips
from degrain.io.formats import RAW
from degrain.io.picture import ImageFile, Metadata, Picture, checked_size

try:
    import rawpy
except ImportError as error:
    raise MissingExtraError("Camera RAW", "raw") from error


def open_file(path: Path, resources: ExitStack) -> ImageFile:
    data = path.read_bytes()
    raw = resources.enter_context(rawpy.RawPy())
    try:
        raw.open_buffer(BytesIO(data))
    except rawpy.LibRawFileUnsupportedError as error:
        raise FileError("not a RAW file of a camera that LibRaw knows") from error
    size = checked_size(raw.sizes.raw_height, raw.sizes.raw_width, 16)  # LibRaw's own buffers count too.

    def read(index: int) -> Picture:
        block, notes = _exif(data, raw)
        # No automatic brightening: it would clip highlights, and differ from frame to frame.
        samples = raw.postprocess(use_camera_wb=True, no_auto_bright=True, output_bps=16, gamma=(2.4, 12.92))
        grey = samples.shape[2] == 1
        metadata = Metadata(
            RAW,
            icc=None if grey else vips.srgb_profile(),
            exif=exif.upright(block),  # LibRaw has turned the picture.
            notes=("developed to 16-bit sRGB with the camera's white balance", *notes),
        )
        return Picture.from_samples(samples, "grey" if grey else "rgb", metadata)

    return ImageFile(RAW, read, size)


def _exif(data: bytes, raw: Any) -> tuple[bytes | None, tuple[str, ...]]:
    """The EXIF of a RAW file that is built like a TIFF, or else of its preview."""
    directory: exif.Directory = {}
    layout, lost_notes = exif.Layout.of(data), False
    if data.startswith((b"II", b"MM")):
        directory, lost_notes = exif.lift(BytesIO(data), layout.offset.unpack_from(data, 4)[0], layout)
    if exif.EXIF in directory:
        return exif.build(directory, layout.order), ("dropped the maker notes",) if lost_notes else ()
    with suppress(rawpy.LibRawNoThumbnailError, rawpy.LibRawUnsupportedThumbnailError):
        preview = raw.extract_thumb().data
        if isinstance(preview, bytes) and (at := preview.find(exif.PREFIX, 0, 64)) > 0:
            return preview[at + len(exif.PREFIX) : at - 2 + int.from_bytes(preview[at - 2 : at])], ()
    return None, ("dropped the EXIF, which cannot be read from this kind of RAW file",)
