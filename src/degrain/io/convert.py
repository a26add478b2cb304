"""Fitting a picture to a format. Whatever has to change or go is named in `notes`."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from degrain.errors import InputError
from degrain.io import vips
from degrain.io.containers import exif, ome
from degrain.io.formats import AVIF, FITS, HEIC, PNG, TIFF, WEBP, Format, png
from degrain.io.picture import Metadata, Picture

_LIKE_SRGB = {(primaries, transfer) for primaries in (1, 2) for transfer in (1, 2, 6, 13)}
"""The colour codes of pictures that look right with no tag."""
_SDR_PRIMARIES = {
    9: (0.708, 0.292, 0.170, 0.797, 0.131, 0.046),  # BT.2020
    12: (0.680, 0.320, 0.265, 0.690, 0.150, 0.060),  # Display P3
}


def check_fits(picture: Picture, planes: int, form: Format) -> None:
    """Refuse, before any work is spent, a picture that a format has no honest way to hold."""
    form.writer()  # Raises if it needs an extra that is missing.
    if form.only_from_itself and picture.metadata.format is not form:
        raise InputError(f"only {form.name} comes back as {form.name}; write it as .tif")
    if picture.metadata.frame and "animation" in form.holds:
        planes = 1
    if "stack" not in form.holds and (planes > 1 or picture.colour == "channels"):
        what = f"{planes} planes" if planes > 1 else f"{picture.pixels.shape[2]} separate channels"
        raise InputError(f"{form.name} cannot hold its {what}; write it as .tif")
    if max(picture.pixels.shape[:2]) > form.longest_side:
        raise InputError(
            f"{form.name} cannot hold a side of over {form.longest_side} pixels; write it as .tif"
        )


def fitted(picture: Picture, form: Format, notes: list[str]) -> Picture:
    """The picture as `form` can store it, looking the same."""
    if picture.premultiplied and "premultiplied" not in form.holds:
        picture = _straight(picture)
    if picture.metadata.format is form:
        return picture
    picture = _with_metadata_for(picture, form, notes)
    if picture.masks is not None:
        notes.append(f"dropped {picture.masks.shape[2]} extra channel(s)")
    picture = _at_depth(replace(picture, masks=None), form, notes)
    if picture.inverted:
        picture = replace(picture, pixels=picture.white - picture.pixels, inverted=False)
    if picture.colour != "rgb" and picture.colour not in form.holds:
        picture = _as_rgb(picture, notes)
    if picture.alpha is not None and "alpha" not in form.holds:
        picture = _flattened(picture, notes)
    return picture if "orientation" in form.holds else _upright(picture)


def retyped(picture: Picture) -> Picture:
    """A picture whose pixels may have another type than they were read in, with metadata that suits it."""
    metadata = picture.metadata
    if metadata.format is TIFF:
        from degrain.io.formats.tiff.retyping import metadata_for

        metadata = metadata_for(picture)
    elif metadata.format is FITS:
        metadata = replace(metadata, native=replace(metadata.native, keeps_scaling=False))
    elif metadata.format is PNG:  # The background colour is on the old scale.
        metadata = replace(metadata, native=[chunk for chunk in metadata.native if chunk[0] != b"bKGD"])
    return replace(picture, metadata=metadata)


def stands_alone(metadata: Metadata) -> bool:
    """Whether a picture can change its type without contradicting other pictures' description."""
    return metadata.format is not TIFF or not any(map(ome.describes_others, metadata.native.descriptions))


def _with_metadata_for(picture: Picture, form: Format, notes: list[str]) -> Picture:
    metadata = picture.metadata
    icc, cicp, block = metadata.icc, metadata.cicp, metadata.exif
    dropped = [*metadata.native_only, *(["the IPTC"] if metadata.iptc and "iptc" not in form.holds else [])]
    frame = metadata.frame if "animation" in form.holds else None
    dropped += ["the animation's timing"] if metadata.frame and not frame else []
    if metadata.place and "stack" not in form.holds:
        dropped += ["the scale and the channel's name", *["the masks"] * bool(metadata.label_scenes)]
    if not icc and not cicp and metadata.format is PNG:
        icc = png.implied_profile(picture)
    if not icc and cicp and cicp not in _LIKE_SRGB and "cicp" not in form.holds:
        icc = _profile_for(cicp) if picture.colour == "rgb" else None
        dropped += [] if icc else ["the colour space tag (HDR or wide gamut), so colours will look different"]
    if icc or cicp in _LIKE_SRGB:  # In PNG, the codes would overrule the profile.
        cicp = None
    if not block and metadata.dpi and form in (WEBP, AVIF, HEIC):
        block = exif.from_dpi(metadata.dpi)
    notes += [f"dropped {name}" for name in dropped]
    return replace(
        picture, metadata=replace(metadata, icc=icc, cicp=cicp, exif=block, frame=frame, native=None)
    )


def _profile_for(cicp: tuple[int, int]) -> bytes | None:
    if cicp[0] not in _SDR_PRIMARIES or (1, cicp[1]) not in _LIKE_SRGB:
        return None
    import imagecodecs

    return imagecodecs.cms_profile(
        "rgb", whitepoint=(0.3127, 0.329), primaries=_SDR_PRIMARIES[cicp[0]], gamma=2.2
    )


def _at_depth(picture: Picture, form: Format, notes: list[str]) -> Picture:
    """The picture at the least depth that loses nothing, or else the greatest that there is."""
    if not form.depths and not picture.bits:
        return picture
    depths = form.depths or (8, 16)
    if picture.colour == "cmyk" and "cmyk" not in form.holds:  # libvips converts whole bytes only.
        depths = tuple(depth for depth in depths if depth % 8 == 0)
    depth = next((depth for depth in depths if depth >= picture.depth), depths[-1])
    dtype = picture.pixels.dtype
    if dtype.kind == "u" and depth == picture.depth:
        return picture
    white = 2**depth - 1
    low, high = (
        (0, picture.white) if dtype.kind == "u" and picture.depth <= 16 else _range(picture.pixels, white)
    )
    before = f"{picture.bits}-bit" if picture.bits else dtype.name
    notes.append(f"{before} values from {low:g} to {high:g} became {depth}-bit, from 0 to {white}")

    def scaled(values: NDArray[Any], low: float, high: float) -> NDArray[Any]:
        result = np.empty(values.shape, np.uint8 if depth == 8 else np.uint16)
        for top in range(0, len(values), 256):  # In bands, to spare a float copy of the whole.
            band = (values[top : top + 256].astype(np.float64) - low) * (white / (high - low))
            result[top : top + 256] = np.rint(np.clip(np.nan_to_num(band), 0, white))
        return result

    return replace(
        picture,
        pixels=scaled(picture.pixels, low, high),
        alpha=None if picture.alpha is None else scaled(picture.alpha, 0, picture.white),
        bits=depth if depth % 8 else None,
    )


def _range(pixels: NDArray[Any], white: int) -> tuple[float, float]:
    """The values that become black and white, for data that has no such convention of its own."""
    finite = pixels[np.isfinite(pixels)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0, 0)
    if pixels.dtype.kind == "f" and low > -0.1 and high < 1.1:
        return 0, 1
    if pixels.dtype.kind != "f" and low >= 0 and high <= white:
        return 0, white
    return low, high if high > low else low + 1


def _straight(picture: Picture) -> Picture:
    """Undo premultiplied alpha."""
    assert picture.alpha is not None
    cover = _cover(picture)
    pixels = np.divide(picture.pixels, cover, out=np.zeros(picture.pixels.shape, np.float32), where=cover > 0)
    if picture.pixels.dtype.kind != "f":
        pixels = np.rint(np.minimum(pixels, picture.white))
    return replace(picture, pixels=pixels.astype(picture.pixels.dtype), premultiplied=False)


def _cover(picture: Picture) -> NDArray[np.float32]:
    """Alpha from 0 to 1, shaped to multiply the pixels."""
    cover = np.asarray(picture.alpha, np.float32) / np.float32(picture.white)
    return cover[..., None] if picture.pixels.ndim == 3 else cover


def _flattened(picture: Picture, notes: list[str]) -> Picture:
    cover = _cover(picture)
    if cover.min() == 1:
        return replace(picture, alpha=None)
    notes.append("dropped the transparency: the picture is laid on white")
    paper = 0 if picture.colour == "cmyk" else picture.white
    pixels = np.rint(picture.pixels * cover + paper * (1 - cover)).astype(picture.pixels.dtype)
    return replace(picture, pixels=pixels, alpha=None)


def _as_rgb(picture: Picture, notes: list[str]) -> Picture:
    notes.append(f"{'CMYK' if picture.colour == 'cmyk' else 'grey'} became sRGB")
    if picture.colour == "grey" and not picture.metadata.icc:
        return replace(picture, pixels=np.dstack([picture.pixels] * 3), colour="rgb")
    metadata = replace(picture.metadata, icc=vips.srgb_profile())
    return replace(picture, pixels=vips.to_srgb(picture), colour="rgb", metadata=metadata)


def _upright(picture: Picture) -> Picture:
    metadata = picture.metadata
    if metadata.orientation == 1:
        return picture
    across = metadata.orientation > 4
    metadata = replace(
        metadata,
        orientation=1,
        exif=exif.upright(metadata.exif),
        xmp=exif.upright_xmp(metadata.xmp),
        dpi=metadata.dpi[::-1] if metadata.dpi and across else metadata.dpi,
    )
    alpha = None if picture.alpha is None else picture.turned(picture.alpha)
    return replace(picture, pixels=picture.turned(picture.pixels), alpha=alpha, metadata=metadata)
