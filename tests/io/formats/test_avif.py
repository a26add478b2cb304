"""AVIF: the levels and colours that a viewer shows, however the picture is coded."""

import struct

import imagecodecs
import numpy as np
import pytest
from image_files import convert, noisy, refusal, rms, save
from PIL import Image

from degrain.io import read_picture
from degrain.io.containers import heif
from degrain.io.containers.boxes import packed

pytestmark = pytest.mark.usefixtures("blur")


def write_grid(path, samples, crop=None):
    """A lossless 2 x 2 grid with a grid for alpha, whose properties come last, as avifenc writes them."""
    height, width = samples.shape[:2]
    quarters = [part for half in np.vsplit(samples, 2) for part in np.hsplit(half, 2)]
    tiles = [heif.Contents(bytes(imagecodecs.avif_encode(part.copy(), 100, speed=10))) for part in quarters]
    size = (b"ispe", struct.pack(">4xII", width, height))
    items, references = [], packed(b"auxl", struct.pack(">3H", 6, 1, 1))
    for layer in 1, 2:
        shared = [box for box in tiles[0].items[layer].properties if box[0] in (b"colr", b"pixi", b"auxC")]
        shared += [(b"clap", struct.pack(">4IiIiI", *crop))] if crop else []
        references += packed(
            b"dimg", struct.pack(">6H", len(items) + 1, 4, *range(len(items) + 2, len(items) + 6))
        )
        items.append((b"grid", struct.pack(">4B2H", 0, 0, 1, 1, width, height), [size, *shared]))
        items += [(b"av01", tile.items[layer].data, tile.items[layer].properties) for tile in tiles]
    entries = places = links = listed = stored = b""
    count = 0
    for number, (kind, data, properties) in enumerate(items, 1):
        entries += packed(b"infe", struct.pack(">B3xHH4sx", 2, number, 0, kind))
        places += struct.pack(">4H2I", number, 1, 0, 1, len(stored), len(data))
        links += struct.pack(">HB", number, len(properties))
        links += bytes(
            count + at + 128 * (box[0] in (b"av1C", b"clap")) for at, box in enumerate(properties, 1)
        )
        listed += b"".join(packed(*box) for box in properties)
        stored, count = stored + data, count + len(properties)
    meta = {
        b"hdlr": bytes(8) + b"pict" + bytes(13),
        b"pitm": struct.pack(">4xH", 1),
        b"iloc": struct.pack(">B3xBxH", 1, 0x44, 10) + places,
        b"iinf": struct.pack(">4xH", 10) + entries,
        b"iref": bytes(4) + references,
        b"iprp": packed(b"ipco", listed) + packed(b"ipma", struct.pack(">4xI", 10) + links),
        b"idat": stored,
    }
    body = bytes(4) + b"".join(packed(*box) for box in meta.items())
    path.write_bytes(packed(b"ftyp", b"avif\0\0\0\0avifmif1miaf") + packed(b"meta", body))
    return path


def test_a_grid_with_alpha_stays_in_colour(tmp_path):
    samples = noisy(128, 128, 4)
    result = convert(write_grid(tmp_path / "a.avif", samples), strength=0)
    np.testing.assert_array_equal(Image.open(result.target), samples)
    assert result.notes == ()


def test_the_clean_aperture_is_what_is_shown(tmp_path):
    samples = noisy(128, 128, 4)
    source = write_grid(tmp_path / "a.avif", samples, crop=(100, 1, 60, 1, -4, 1, 10, 1))
    np.testing.assert_array_equal(read_picture(source).samples, samples[44:104, 10:110])


def test_a_tile_that_cannot_be_decoded_is_refused(tmp_path):
    data = write_grid(source := tmp_path / "a.avif", noisy(128, 128, 4)).read_bytes()
    tile = heif.Contents(data).items[3].data
    source.write_bytes(data.replace(tile, bytes(len(tile))))
    assert "damaged" in refusal(source)


@pytest.mark.parametrize("samples", [1, 2, 3])
@pytest.mark.parametrize("levels", ["limited", "full"])
def test_limited_range_keeps_its_levels(tmp_path, levels, samples):
    grey = noisy(samples=1, sigma=0)
    pixels = [grey, np.dstack([grey] * 3 + [grey[::-1]]), noisy(sigma=0)][samples - 1]
    layout = "4:0:0" if samples < 3 else "4:2:0"
    source = save(tmp_path / "a.avif", pixels, range=levels, subsampling=layout, quality=95)
    after = Image.open(convert(source, "b.png", strength=0).target)
    assert len(after.mode) == samples
    assert rms(after.convert(Image.fromarray(pixels).mode), pixels) < 1.5


def test_premultiplied_alpha_is_undone_once(tmp_path):
    pixels = np.dstack([noisy(sigma=0), np.full((48, 64), 128, np.uint8)])
    source = save(tmp_path / "a.avif", pixels, alpha_premultiplied=True, quality=100, subsampling="4:4:4")
    assert rms(Image.open(convert(source, "b.png", strength=0).target), pixels) < 2
