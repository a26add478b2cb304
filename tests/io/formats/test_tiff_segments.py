"""A strip or tile that has lost data is refused, and never filled in."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from image_files import noisy, refusal

from degrain.io import read_image

pytestmark = pytest.mark.usefixtures("blur")


def with_second_segment(path, shortened, **options):
    tifffile.imwrite(path, noisy(), **options)
    read_image(path)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        page = tiff.pages[0]
        counts = list(page.databytecounts)
        counts[1] = shortened(counts[1])
        page.tags[325 if page.is_tiled else 279].overwrite(counts)
    return path


@pytest.mark.parametrize("layout", [{"rowsperstrip": 16}, {"tile": (32, 48)}])
@pytest.mark.parametrize("compression", ["packbits", "lzw", "zlib", "zstd", "jpeg", None])
def test_a_short_segment(tmp_path, compression, layout):
    options = {
        "compression": compression,
        "compressionargs": {"level": 95} if compression == "jpeg" else None,
    }
    path = with_second_segment(tmp_path / "a.tif", lambda count: count * 9 // 10, **layout, **options)
    assert "damaged" in refusal(path)


@pytest.mark.parametrize("compression", ["packbits", "zlib"])
def test_a_well_formed_strip_with_too_few_rows(tmp_path, compression):
    encode = getattr(imagecodecs, f"{compression}_encode")
    strips = iter([encode(rows.tobytes()) for rows in (noisy()[:20], noisy()[24:])])
    options = {"shape": (48, 64, 3), "dtype": np.uint8, "rowsperstrip": 24, "compression": compression}
    tifffile.imwrite(tmp_path / "a.tif", strips, **options)
    assert "damaged" in refusal(tmp_path / "a.tif")


def test_an_empty_strip_is_damage_and_an_empty_tile_is_a_sparse_map(tmp_path):
    path = tmp_path / "a.tif"
    assert "damaged" in refusal(with_second_segment(path, lambda _: 0, compression="lzw", rowsperstrip=16))
    tiles = iter([noisy(32, 32), None])
    tifffile.imwrite(path, tiles, shape=(32, 64, 3), dtype=np.uint8, tile=(32, 32), compression="lzw")
    pixels = read_image(path)
    assert (pixels[:32, 32:].max(), pixels[:32, :32].min() > 0) == (0, True)
