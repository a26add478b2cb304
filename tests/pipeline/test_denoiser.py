"""The array API around a stand-in network. What needs real weights is in test_quality.py."""

import multiprocessing
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from stand_ins import blur_denoiser, noisy_ramp

import degrain
from degrain.errors import InputError

DTYPES = ["u1", "i1", "u2", "i2", ">u2", "u4", "i4", "u8", "i8", "f2", "f4", ">f4", "f8", "g"]


@given(
    st.integers(1, 70),
    st.integers(1, 70),
    st.sampled_from([(), (1,), (2,), (3,), (4,)]),
    st.sampled_from(DTYPES),
    st.sampled_from([1, 3]),
    st.sampled_from([None, 0.01, 3]),
    st.integers(0, 3),
)
@pytest.mark.filterwarnings("error")
def test_any_array_comes_back_in_its_shape_and_dtype(height, width, samples, dtype, channels, sigma, kind):
    dtype, shape, random = np.dtype(dtype), (height, width, *samples), np.random.default_rng(kind)
    if kind == 0:  # every value that the dtype has, NaN and the extremes included
        image = np.frombuffer(random.bytes(np.prod(shape) * 8), "f8" if dtype.itemsize > 8 else dtype)
        with np.errstate(invalid="ignore"):
            image = image[: np.prod(shape)].reshape(shape).astype(dtype)
    else:
        image = noisy_ramp(shape, dtype, *[(0, 1), (0, 100), (90, 110)][kind - 1])
    image.flags.writeable = False
    denoiser, backend = blur_denoiser(channels, alignment=8)
    result = denoiser(image, sigma=sigma)
    assert backend.calls or kind == 1 or min(height, width) < 4
    assert (result.shape, result.dtype) == (shape, dtype)
    assert not np.shares_memory(result, image)
    np.testing.assert_array_equal(np.isfinite(result), np.isfinite(image))
    if samples in ((2,), (4,)):
        np.testing.assert_array_equal(result[..., -1], image[..., -1])


def test_nothing_to_do_gives_a_copy_without_running_the_network():
    denoiser, backend = blur_denoiser(3)
    picture = noisy_ramp((30, 30, 3))
    for options in [{"sigma": 0}, {"strength": 0}, {"luma": 0, "chroma": 0}]:
        np.testing.assert_array_equal(denoiser(picture, **options), picture)
    assert np.isnan(denoiser(np.full((30, 30), np.nan))).all()
    assert not backend.calls


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (np.zeros((0, 5)), {}, "empty"),
        (np.zeros(5), {}, "two axes"),
        (np.zeros((9, 20, 20)), {}, "ambiguous"),
        (np.zeros((2, 9, 9, 3)), {}, "ambiguous"),
        (np.zeros((9, 9), bool), {}, "not of bool"),
        (np.zeros((9, 9), complex), {}, "not of complex"),
        ("photo.jpg", {}, "denoise_files"),
        (None, {}, "not of object"),
        ([[1, 2], [3]], {}, "rectangular"),
        (np.zeros((9, 9)), {"axes": "ZYX"}, "one letter for each"),
        (np.zeros((9, 9)), {"axes": ("YX", "")}, "one letter for each"),
        (np.zeros((9, 9)), {"axes": (0, 1)}, "one letter for each"),
        *[(Image.new(mode, (9, 9)), {}, f"mode {mode} ") for mode in ("P", "PA", "CMYK", "HSV", "LAB")],
        ([Image.new("P", (9, 9))] * 2, {"axes": "TYX"}, "mode P "),
        (np.zeros((9, 9)), {"axes": "ZX"}, "Y and X once"),
        (np.zeros((9, 9, 5)), {"axes": "YXS"}, "1 to 4"),
        *[(np.zeros((9, 9)), {"sigma": bad}, "sigma") for bad in (-1, np.nan, np.inf, "25")],
        *[
            (np.zeros((9, 9)), {name: bad}, name)
            for name in ("strength", "luma", "chroma")
            for bad in (2.1, np.nan)
        ],
    ],
)
def test_bad_input_gets_one_line_with_the_cause(image, options, cause):
    with pytest.raises(InputError, match=cause) as caught:
        blur_denoiser()[0](image, **options)
    assert "\n" not in str(caught.value)


def test_importing_degrain_loads_no_heavy_library():
    code = "import sys, degrain; print({'numpy', 'onnxruntime', 'pyvips', 'torch'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "I", "F"])
def test_a_pillow_image_of_plain_values_is_taken_as_its_array(mode):
    denoiser, _ = blur_denoiser()
    image = Image.fromarray(noisy_ramp((20, 24, 3), np.uint8, 0, 255)).convert(mode)
    np.testing.assert_array_equal(denoiser(image), denoiser(np.asarray(image)))


def test_a_denoiser_that_has_run_goes_to_a_spawned_worker(tmp_path):
    folder = shutil.copytree(degrain.list_models()[-1].folder, tmp_path / "mine")
    picture = noisy_ramp((40, 48))
    denoisers = [degrain.load_model(name, device="cpu", precision="float") for name in ("fast", folder)]
    expected = [denoiser(picture) for denoiser in denoisers]
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        np.testing.assert_array_equal([pool.apply(denoiser, [picture]) for denoiser in denoisers], expected)
    assert np.std(expected[0] - picture) > 0.03
