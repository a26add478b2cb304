"""Axes that a file does not name, and the noise of each channel."""

import numpy as np
import pytest
import tifffile
from image_files import convert, noisy, save
from stand_ins import blur_denoiser, noisy_ramp

from degrain.batch import denoise_files

pytestmark = pytest.mark.usefixtures("blur")


@pytest.mark.parametrize(
    ("shape", "axes", "options", "channels"),
    [
        ((2, 30, 40), "CYX", {"metadata": None}, 2),
        ((5, 2, 30, 40), "zcyx", {}, 2),
        ((2, 30, 40, 3), "TYXS", {"photometric": "rgb"}, 1),
        ((3, 30, 40), "ZYX", {"photometric": "rgb", "planarconfig": "separate"}, 1),
        ((2, 4, 30, 40), "TCYX", {"photometric": "rgb", "planarconfig": "separate"}, 4),
        ((30, 40, 4), "YXC", {"photometric": "rgb"}, 4),
        ((30, 40, 5), "YXC", {"photometric": "minisblack"}, 5),
        ((3, 30, 40), "SYX", {"photometric": "minisblack"}, 1),
    ],
)
@pytest.mark.parametrize("dtype", [None, "float32"])
def test_a_file_gives_what_its_array_gives(tmp_path, shape, axes, options, channels, dtype):
    array = noisy_ramp(shape, np.uint16, high=4000)
    tifffile.imwrite(source := tmp_path / "a.tif", array, **options)
    result = convert(source, axes=axes, dtype=dtype)
    expected = blur_denoiser(radius=1)[0](array, axes=axes, dtype=dtype)
    np.testing.assert_array_equal(tifffile.imread(result.target), expected, strict=True)
    assert len(result.channels) == channels


def test_a_file_that_names_its_axes_keeps_them(tmp_path):
    stack = noisy_ramp((2, 30, 40), np.uint16, high=4000)
    tifffile.imwrite(source := tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "TYX"})
    assert convert(source, axes="CYX").notes == ("kept the file's own axes, TYX",)
    assert convert(save(tmp_path / "b.png"), axes="TCYX").notes == ("kept the file's own axes, YXS",)


@pytest.mark.parametrize(
    ("shape", "axes", "cause"), [((5, 30, 40), "TZYX", "(5, 30, 40)"), ((30, 40, 3), "YCX", "cannot be X")]
)
def test_axes_that_do_not_fit_are_refused(tmp_path, shape, axes, cause):
    tifffile.imwrite(source := tmp_path / "a.tif", noisy_ramp(shape, np.uint8, high=255))
    assert cause in next(denoise_files(source, axes=axes)).error


def test_noise_is_given_for_each_channel_and_on_one_scale(tmp_path):
    quiet, loud = (noisy(96, 96, 1, np.float32, sigma) for sigma in (0.02, 0.08))
    metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP", "RFP"]}}
    tifffile.imwrite(source := tmp_path / "a.ome.tif", [quiet, loud, 500 * loud + 100], metadata=metadata)
    dapi, gfp, rfp = convert(source).channels
    assert (dapi.name, gfp.name, rfp.name) == ("DAPI", "GFP", "RFP")
    assert [dapi.noise, gfp.noise, rfp.noise] == pytest.approx([0.02, 0.08, 40], rel=0.2)
    assert dapi.noise_percent < gfp.noise_percent == pytest.approx(rfp.noise_percent, rel=0.05)
