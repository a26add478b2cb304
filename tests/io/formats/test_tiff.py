"""TIFF: stacks keep their axes and scale, and pages their storage."""

import tracemalloc
from collections import deque

import numpy as np
import pytest
import tifffile
from image_files import convert, noisy, rms, scene

import degrain
from degrain.io import read_image, read_planes
from degrain.io.formats.tiff import writer as tiff_writer


def stack(*lead, side=32):
    planes = [noisy(side, side, 1, np.uint16, seed=seed) for seed in range(np.prod(lead))]
    return np.reshape(planes, (*lead, side, side))


@pytest.mark.parametrize("compression", ["lzw", "adobe_deflate", "packbits", "zstd", None])
@pytest.mark.parametrize("storage", [{}, {"tile": (16, 32)}, {"byteorder": ">"}, {"bigtiff": True}])
def test_compression_and_layout_are_kept(tmp_path, blur, compression, storage):
    tifffile.imwrite(tmp_path / "a.tif", noisy(), compression=compression, **storage)
    target = convert(tmp_path / "a.tif").target
    with tifffile.TiffFile(tmp_path / "a.tif") as before, tifffile.TiffFile(target) as after:
        assert (after.byteorder, after.is_bigtiff) == (before.byteorder, before.is_bigtiff)
        for name in "compression", "dtype", "shape", "tile", "description":
            assert getattr(after.pages[0], name) == getattr(before.pages[0], name)
        assert rms(after.asarray()[1:-1, 1:-1], 255 * scene()[1:-1, 1:-1]) < 5


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_a_stack_keeps_its_axes_and_scale_and_every_plane_is_denoised(tmp_path, kind):
    gains = np.array([1, 1 / 16, 1 / 64])[:, None, None]
    before = (stack(2, 2, 3, side=64) * gains).astype(np.uint16)
    source = tmp_path / ("a.ome.tif" if kind == "ome" else "a.tif")
    metadata = {
        "axes": "TZCYX",
        "spacing": 0.7,
        "unit": "um",
        "PhysicalSizeX": 0.108,
        "Labels": list("abcdefghijkl"),
    }
    tifffile.imwrite(source, before, imagej=kind == "imagej", resolution=(9.25, 9.25), metadata=metadata)
    target = convert(source).target
    assert target.name == source.name.replace("a.", "a.denoised.")
    with tifffile.TiffFile(source) as old, tifffile.TiffFile(target) as new:
        assert (new.series[0].kind, new.series[0].axes) == (kind, "TZCYX")
        assert (new.imagej_metadata, new.ome_metadata) == (old.imagej_metadata, old.ome_metadata)
        assert new.pages[0].resolution == (9.25, 9.25)
        assert new.pages[0].resolutionunit == old.pages[0].resolutionunit
        assert kind == "ome" or new.series[0].dataoffset  # ImageJ reads the planes as one block.
        after = new.asarray()
    for plane in (after / gains / 65535).reshape(-1, 64, 64):
        assert rms(plane, scene(64, 64, 1)) < 0.02
    np.testing.assert_array_equal(after, degrain.denoise(before, axes="TZCYX"))


@pytest.mark.parametrize(
    ("axes", "options"),
    [
        ("CYX", {"photometric": "rgb", "planarconfig": "separate"}),
        ("YXC", {"photometric": "minisblack", "planarconfig": "contig"}),
        ("CYX", {"imagej": True}),
    ],
)
def test_three_channels_are_not_taken_for_rgb(tmp_path, blur, axes, options):
    pixels = np.moveaxis(stack(3), 0, axes.index("C"))
    tifffile.imwrite(tmp_path / "a.tif", pixels, metadata={"axes": axes}, **options)
    assert [plane.shape for plane in read_planes(tmp_path / "a.tif")] == [(32, 32)] * 3
    np.testing.assert_array_equal(tifffile.imread(convert(tmp_path / "a.tif", strength=0).target), pixels)


@pytest.mark.parametrize("imagej", [True, False])
def test_a_stack_with_one_page_for_all_its_planes(tmp_path, blur, imagej):
    pixels = stack(5, 2)
    options = {"truncate": True, "byteorder": ">", "metadata": {"axes": "ZCYX"}}
    tifffile.imwrite(tmp_path / "a.tif", pixels, imagej=imagej, **options)
    np.testing.assert_array_equal(tifffile.imread(convert(tmp_path / "a.tif", strength=0).target), pixels)


def test_ome_references_lead_to_the_denoised_files(tmp_path, blur):
    def data(z, name):
        return f'<TiffData FirstZ="{z}" IFD="0"><UUID FileName="{name}">urn:uuid:{z}</UUID></TiffData>'

    for z, plane in enumerate(stack(2)):
        xml = (
            f'<OME UUID="urn:uuid:{z}"><Image ID="Image:0" Name="µ"><Pixels ID="Pixels:0" '
            'DimensionOrder="XYZCT" Type="uint16" SizeX="32" SizeY="32" SizeZ="2" SizeC="1" SizeT="1">'
            f"{data(0, 'z&amp;0.ome.tif')}{data(1, 'z&amp;1.ome.tif')}</Pixels></Image></OME>"
        )
        tifffile.imwrite(tmp_path / f"z&{z}.ome.tif", plane, description=xml.encode(), metadata=None)
    targets = [result.target for result in degrain.denoise_files(tmp_path)]
    whole = tifffile.imread(targets[0])
    np.testing.assert_array_equal(whole, [read_image(target) for target in targets])
    assert rms(whole, stack(2)) > 1000


def test_pages_of_different_kinds_are_all_kept_and_a_pyramid_is_named(tmp_path, blur):
    pages = [noisy(), noisy(20, 30, 1, np.float32), np.moveaxis(noisy(dtype=np.uint16), 2, 0)]
    with tifffile.TiffWriter(tmp_path / "a.tif", shaped=False) as writer:
        writer.write(pages[0], subifds=1)
        writer.write(pages[0][::2, ::2], subfiletype=1)
        writer.write(
            pages[1],
            extratags=[(33550, 12, 3, (30.0, 30.0, 0.0)), (286, 5, 1, (7, 2))],
            compression="zlib",
            predictor=True,
        )
        writer.write(pages[2], photometric="rgb", planarconfig="separate")
    result = convert(tmp_path / "a.tif", strength=0)
    assert result.notes == ("dropped the pyramid of smaller copies",)
    with tifffile.TiffFile(result.target) as tiff:
        assert tiff.pages[1].tags[33550].value == (30, 30, 0)
        assert tiff.pages[1].tags[286].value == (7, 2)
        for page, pixels in zip(tiff.pages, pages, strict=True):
            np.testing.assert_array_equal(page.asarray(), pixels, strict=True)


def test_a_lookup_table_is_kept_and_a_palette_is_expanded(tmp_path, blur):
    green = np.outer([0, 256, 0], np.arange(256)).astype(np.uint16)
    jumbled = np.random.default_rng(0).integers(0, 256, (3, 256), np.uint16) * 257
    tifffile.imwrite(tmp_path / "lut.tif", noisy(samples=1), colormap=green, imagej=True)
    tifffile.imwrite(tmp_path / "palette.tif", noisy(samples=1), colormap=jumbled)
    with tifffile.TiffFile(convert(tmp_path / "lut.tif").target) as tiff:
        np.testing.assert_array_equal(tiff.pages[0].colormap, green)
    after = tifffile.imread(convert(tmp_path / "palette.tif", strength=0).target)
    np.testing.assert_array_equal(after, (jumbled.T // 257)[noisy(samples=1)])


def test_packed_12_bit_samples_keep_their_values(tmp_path, blur):
    pixels = noisy(dtype=np.uint16) >> 4
    tifffile.imwrite(tmp_path / "a.tif", pixels, bitspersample=12)
    with tifffile.TiffFile(convert(tmp_path / "a.tif", strength=0).target) as tiff:
        assert tiff.pages[0].bitspersample == 12
        np.testing.assert_array_equal(tiff.asarray(), pixels)
    assert (
        rms(read_image(convert(tmp_path / "a.tif", "b.png", strength=0).target), pixels * 65535.0 / 4095) < 1
    )


def test_an_output_past_the_classic_limit_is_bigtiff(tmp_path, blur, monkeypatch):
    tifffile.imwrite(tmp_path / "a.tif", stack(5), imagej=True, metadata={"axes": "ZYX"})
    monkeypatch.setattr(tiff_writer, "CLASSIC_LIMIT", stack(5).nbytes - 1)
    with tifffile.TiffFile(convert(tmp_path / "a.tif").target) as tiff:
        assert tiff.is_bigtiff
        assert (tiff.series[0].axes, tiff.asarray().shape) == ("ZYX", (5, 32, 32))


def test_a_stacks_memory_does_not_grow_with_its_length(tmp_path, blur):
    blur.calls = blur.measured = deque(maxlen=0)
    plane, peaks = noisy(128, 256, 1, np.float64), []
    for length in 20, 120:
        tifffile.imwrite(tmp_path / f"{length}.tif", np.broadcast_to(plane, (length, *plane.shape)))
        tracemalloc.start()
        convert(tmp_path / f"{length}.tif", threads=2)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 30 * plane.nbytes
