import json
import math

import numpy as np
import pytest
import tifffile
from skimage import data
from skimage.metrics import peak_signal_noise_ratio

from degrain.errors import DegrainError
from degrain.evaluate import add_noise, evaluate, metrics


def unchanged(noisy, sigma):
    return noisy


def save(path, pixels):
    path.parent.mkdir(exist_ok=True)
    tifffile.imwrite(path, pixels)


@pytest.fixture
def clean():
    return data.astronaut()[100:190, 200:270]


def test_the_protocol_is_kairs(tmp_path, clean):
    save(tmp_path / "a.tif", clean)
    save(tmp_path / "b.tif", clean[::-1] // 2)
    seen = []
    report = evaluate(lambda noisy, sigma: seen.append((noisy, sigma)) or noisy, tmp_path, sigma=25)
    expected = []
    for picture, (noisy, sigma) in zip([clean, clean[::-1] // 2], seen, strict=True):
        literal = np.float32(picture / 255) + np.random.RandomState(0).normal(0, 25 / 255, picture.shape)
        np.testing.assert_array_equal(noisy, np.float32(literal))
        assert sigma == 25 / 255
        expected.append(peak_signal_noise_ratio(picture, np.uint8((noisy.clip(0, 1) * 255).round())))
    assert [score.name for score in report.scores] == ["a.tif", "b.tif"]
    assert report.psnr == pytest.approx(np.mean(expected), abs=1e-4)


def test_blind_clip_and_grey_change_what_the_method_sees(tmp_path, clean):
    save(tmp_path / "a.tif", clean)

    def method(noisy, sigma):
        assert (sigma, noisy.ndim, noisy.min(), noisy.max()) == (None, 2, 0, 1)
        return noisy

    assert evaluate(method, tmp_path, sigma=50, blind=True, clip=True, grey=True, ssim=False).ssim is None


def test_pairs_score_alike_at_either_depth(tmp_path, clean):
    noisy = np.uint8((add_noise(clean, 10, clip=True) * 255).round())
    for name, factors in {"8": (1, 1), "16": (257, 257), "mixed": (1, 257)}.items():
        for kind, picture, factor in zip(("noisy", "clean"), (noisy, clean), factors, strict=True):
            save(tmp_path / kind / f"{name}.tif", picture if factor == 1 else picture * np.uint16(factor))
    scores = evaluate(unchanged, tmp_path).scores
    assert [score.psnr for score in scores] == pytest.approx([metrics.psnr(clean, noisy)] * 3)
    assert [score.ssim for score in scores] == pytest.approx([metrics.ssim(clean, noisy)] * 3)


def test_an_exact_picture_does_not_hide_the_others(tmp_path, clean):
    save(tmp_path / "dark.tif", clean[:8] * 0)
    save(tmp_path / "photo.tif", clean)
    report = evaluate(lambda noisy, sigma: noisy & 254, tmp_path, sigma=0, blind=True)
    assert report.scores[0].psnr == math.inf
    assert report.psnr == report.scores[1].psnr < 52
    assert json.loads(json.dumps(report.as_dict(), allow_nan=False))["images"][0]["psnr"] is None


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "no images"),
        ({"a.tif": 20}, "give the sigma"),
        ({"noisy/a.tif": 20}, "no clean/"),
        ({"noisy/a.tif": 20, "clean/b.tif": 20}, "same name"),
        ({"noisy/a.tif": 20, "clean/a.tif": 30}, "but clean is"),
    ],
)
def test_a_folder_that_cannot_be_scored_is_refused(tmp_path, clean, files, cause):
    for name, height in files.items():
        save(tmp_path / name, clean[:height])
    with pytest.raises(DegrainError, match=cause):
        evaluate(unchanged, tmp_path)
