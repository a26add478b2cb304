"""HEIC, through the `heic` extra."""

from collections.abc import Iterator
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from degrain.errors import MissingExtraError
from degrain.io.containers import boxes, exif, heif
from degrain.io.formats import HEIC
from degrain.io.output import Output
from degrain.io.picture import ImageFile, Metadata, Picture, checked_size, damaged

try:
    import pillow_heif
except ImportError as error:
    raise MissingExtraError("HEIC", "heic") from error

QUALITY = 75
_BLANK = bytes(64)
"""HEVC escapes runs of zeros, so this is a hole in the file."""
_CARRIED = (
    "metadata",
    "tiling",
    "pixel_aspect_ratio",
    "content_light_level",
    "mastering_display_colour_volume",
)


def open_file(path: Path, resources: ExitStack) -> ImageFile:
    data = path.read_bytes()
    contents = heif.Contents(data)
    _check_whole(contents)
    file = pillow_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    (width, height), info = file.size, file.info
    bits = info["bit_depth"]
    # The decoder applies the file's rotation, and the standard says to ignore EXIF's.
    block = exif.upright((info["exif"] or b"").removeprefix(exif.PREFIX) or None)
    metadata = Metadata(
        HEIC,
        icc=info.get("icc_profile") or None,
        exif=block,
        xmp=exif.upright_xmp(info.get("xmp")),
        dpi=exif.dpi(block),
        cicp=contents.cicp,
        lossless=contents.lossless,
        native={key: info[key] for key in _CARRIED if key in info},
        native_only=("the other HEIC metadata, such as IPTC",) if info["metadata"] else (),
        dropped=contents.dropped,
    )

    def read(index: int) -> Picture:
        samples = np.atleast_3d(np.asarray(file[file.primary_index]))
        if samples.shape[2] < 3 and not info.get("nclx_profile", {}).get("full_range_flag", True):
            samples = np.dstack([_full_range(samples[..., 0], bits), samples[..., 1:]])
        return Picture.from_samples(
            samples,
            "grey" if samples.shape[2] < 3 else "rgb",
            metadata,
            bits=bits if bits > 8 else None,
            premultiplied=file.premultiplied_alpha,
        )

    return ImageFile(HEIC, read, checked_size(height, width, 4 if bits == 8 else 8))


def _check_whole(contents: heif.Contents) -> None:
    """libheif leaves a tile that it cannot decode blank, with no word. So see that each is well formed."""
    for item in (contents.items[part] for part in contents.picture_parts):
        if item.kind == b"hvc1":
            data, at, size = item.data, 0, dict(item.properties)[b"hvcC"][21] % 4 + 1
            while at < len(data):  # Units, each after its length.
                at += size + int.from_bytes(data[at : at + size])
            if at != len(data) or _BLANK in data:
                raise damaged()


def _full_range(grey: NDArray[Any], bits: int) -> NDArray[Any]:
    """libheif widens video's range of 16 to 235 only in colour pictures."""
    levels = np.interp(np.arange(2**bits), (16 << bits - 8, 235 << bits - 8), (0, 2**bits - 1))
    return np.rint(levels).astype(grey.dtype)[grey]


def write(output: Output, pictures: Iterator[Picture]) -> None:
    (picture,) = pictures
    metadata, samples = picture.metadata, picture.samples
    if picture.depth > 8 and samples.shape[2] == 2:  # The encoder has no deep grey with alpha.
        samples = samples[..., [0, 0, 0, 1]].copy()
        output.notes.append("grey became RGB")
    height, width, count = samples.shape
    mode = ("L", "LA", "RGB", "RGBA")[count - 1] + (f";{picture.depth}" if picture.depth > 8 else "")
    options: dict[str, Any] = {"quality": output.quality or QUALITY, "enc_params": {"preset": "ultrafast"}}
    if metadata.lossless or picture.alpha is not None:  # Alpha is only exact if everything is.
        options |= {"quality": -1} | ({"chroma": 444, "matrix_coefficients": 0} if count > 2 else {})
        output.notes.extend(["it is lossless, to keep its alpha exact"] if output.quality else [])
    primaries, transfer = metadata.cicp or (
        2,
        2,
    )  # "Unspecified": the default, sRGB, could overrule a profile.
    options |= {"color_primaries": primaries, "transfer_characteristics": transfer}
    encoded = BytesIO()
    pillow_heif.from_bytes(mode, (width, height), samples.tobytes()).save(
        encoded,
        icc_profile=metadata.icc,
        exif=metadata.exif and exif.PREFIX + metadata.exif,
        xmp=metadata.xmp,
        **options,
        **metadata.native or {},
    )
    output.file.write(encoded.getvalue() + boxes.unused(output.stamp))
