"""Writing a FITS file again, unit by unit."""

from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import chain, islice
from math import prod
from typing import Any, BinaryIO

import numpy as np

from degrain.core.types import Pixels
from degrain.io import gzipped
from degrain.io.containers import fits_cards, text_stamps
from degrain.io.containers.fits_cards import BLOCK, CARD, card, key
from degrain.io.formats.fits.reader import Native, Unit, fits, joined
from degrain.io.formats.fits.values import Coding
from degrain.io.output import Output, history
from degrain.io.picture import Picture

_SCALING = ("BSCALE", "BZERO", "BLANK")
_LOSSLESS_FOR_INTEGERS = ("RICE_1", "GZIP_1", "GZIP_2")


def write(output: Output, pictures: Iterator[Picture]) -> None:
    first = next(pictures)
    native: Native = first.metadata.native
    planes = (picture.pixels for picture in chain([first], pictures))
    with gzipped.packing(output) as output:
        for unit in native.units:
            is_primary = unit is native.units[0]
            added = fits_cards.history(history(output)) if unit.scene or is_primary else []
            added += [text_stamps.as_cards(output.stamp)] * bool(is_primary and output.stamp)
            own: Iterator[Pixels] = islice(planes, prod(unit.scene.shape) if unit.scene else 0)
            if unit.is_mosaic and unit.scene:
                own = iter([joined(list(own), unit.hdu.shape)])
            if unit.scene and isinstance(unit.hdu, fits.CompImageHDU):
                output.file.write(_compressed(unit, native, own, output))
            elif unit.scene:
                _write_picture(output.file, _cards(native.file, unit) + added, unit, native, own)
            elif is_primary:
                start = unit.hdu.fileinfo()["datLoc"]
                _write_unit(
                    output.file, _cards(native.file, unit) + added, _bytes(native.file, start, unit.end)
                )
            else:
                output.file.writelines(_bytes(native.file, unit.start, unit.end))
                output.file.write(bytes(-output.file.tell() % BLOCK))
        next(planes, None)  # Whatever supplies them may have a last check to make.


def _cards(source: BinaryIO, unit: Unit) -> list[bytes]:
    source.seek(unit.start)
    size = unit.hdu.fileinfo()["datLoc"] - unit.start
    cards = [source.read(CARD) for _ in range(size // CARD)]
    cards = cards[: [key(card) for card in cards].index("END")]
    return [card for card in cards if not card.startswith(text_stamps.FITS_MARK)]


def _bytes(source: BinaryIO, start: int, end: int) -> Iterator[bytes]:
    for at in range(start, end, 2**20):
        source.seek(at)
        yield source.read(min(2**20, end - at))


def _codings(plane: Pixels, unit: Unit, native: Native) -> tuple[Coding, Coding]:
    """The unit's own, and that of its planes, which may come in another type than they were read in."""
    old = Coding.of_header(unit.hdu.header)
    return old, old if plane.dtype == old.dtype and native.keeps_scaling else old.for_dtype(plane.dtype)


def _write_picture(
    file: BinaryIO, cards: list[bytes], unit: Unit, native: Native, planes: Iterator[Pixels]
) -> None:
    first = next(planes)
    old, new = _codings(first, unit, native)
    if new != old:
        kept = (line for line in cards if key(line) not in _SCALING)
        cards = [card("BITPIX", new.bitpix) if key(line) == "BITPIX" else line for line in kept]
        cards += [card("BSCALE", 1), card("BZERO", int(new.zero))] * bool(new.zero)
        cards += [] if new.blank is None else [card("BLANK", new.blank)]
    _write_unit(file, cards, (new.recoded(plane, old).tobytes() for plane in chain([first], planes)))


def _write_unit(file: BinaryIO, cards: list[bytes], data: Iterable[bytes]) -> None:
    """Checksums that the header has are made true again."""
    start, data_sum, length = file.tell(), 0, 0
    file.write(fits_cards.packed(cards))
    for part in data:
        file.write(part)
        data_sum, length = fits_cards.checksum(bytes(length % 4) + part, data_sum), length + len(part)
    file.write(bytes(-length % BLOCK))
    sums = {
        "DATASUM": card("DATASUM", str(data_sum)),
        "CHECKSUM": card("CHECKSUM", fits_cards.UNBALANCED.decode()),
    }
    header = fits_cards.packed(sums.get(key(old), old) for old in cards)
    if (at := header.find(sums["CHECKSUM"])) >= 0:
        header = fits_cards.balanced(header, at + sums["CHECKSUM"].index(b"0"), data_sum)
    file.seek(start)
    file.write(header)
    file.seek(0, 2)


def _compressed(unit: Unit, native: Native, planes: Iterator[Pixels], output: Output) -> bytes:
    """A tile-compressed unit, with no loss. astropy packs it only whole."""
    values: Any = np.stack(list(planes)).reshape(unit.hdu.shape)
    (old, coding), header = _codings(values, unit, native), unit.hdu.header.copy()
    stored, method = coding.recoded(values, old), unit.hdu.compression_type
    if method not in _LOSSLESS_FOR_INTEGERS or coding.bitpix not in (8, 16, 32):
        method = "GZIP_2"
    if method != unit.hdu.compression_type:
        output.notes.append(f"{unit.hdu.compression_type} compression became {method}, which is lossless")
    has_sums = "CHECKSUM" in header or "DATASUM" in header
    for name in (*_SCALING, "CHECKSUM", "DATASUM"):
        header.remove(name, ignore_missing=True)
    hdu = fits.CompImageHDU(
        stored, header, compression_type=method, quantize_level=0, tile_shape=unit.hdu.tile_shape
    )
    scaling = zip(_SCALING, (coding.scale, coding.zero, coding.blank), (1, 0, None), strict=True)
    hdu.header.update({name: value for name, value, default in scaling if value != default})
    hdu.header.add_history(history(output))
    packed = BytesIO()
    fits.HDUList([fits.PrimaryHDU(), hdu]).writeto(packed, output_verify="ignore", checksum=has_sums)
    return packed.getvalue()[BLOCK:]
