import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter, label
from skimage import data, morphology, segmentation

from degrain.pipeline.drawn import is_drawn

PHOTO = data.camera()[::2, ::2]


def blobs(size):
    return gaussian_filter(np.random.default_rng(0).normal(size=(200, 200)), size) > 0.02


def marks():
    picture = np.zeros((200, 200), np.int32)
    picture.flat[np.random.default_rng(0).choice(picture.size, 60, replace=False)] = np.arange(1, 61)
    return picture


DRAWN = {
    "mask": lambda: blobs(5),
    "fine mask": lambda: blobs(1),
    "threshold of a noisy photo": lambda: np.random.default_rng(0).normal(PHOTO, 10) > 128,
    "labels": lambda: label(blobs(4))[0],
    "small labels": lambda: label(blobs(1.5))[0],
    "labels with borders": lambda: segmentation.watershed(PHOTO, 200, watershed_line=True),
    "skeletons": lambda: label(blobs(4))[0] * morphology.skeletonize(blobs(4)),
    "marks": marks,
    "text": lambda: data.page() > 100,
    "dither": lambda: np.asarray(Image.fromarray(PHOTO).convert("1")),
    "checkerboard": lambda: np.indices((64, 64)).sum(0) % 2,
}


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
@pytest.mark.parametrize("name", DRAWN)
def test_masks_labels_and_patterns_are_drawn(name, dtype):
    assert is_drawn(DRAWN[name]().astype(dtype))


@pytest.mark.parametrize("one_bit", [False, True])
@pytest.mark.parametrize("photons", [0.05, 0.3, 1, 2])
def test_counted_photons_are_not(photons, one_bit):
    counts = np.random.default_rng(0).poisson(PHOTO / 255 * photons)
    assert not is_drawn(counts.clip(0, 1) if one_bit else counts)


@pytest.mark.parametrize("sigma", [0.5, 20])
def test_nor_is_a_small_noisy_part_of_a_blank(sigma):
    picture = np.zeros((300, 300), np.uint8)
    picture[20:50, 20:50] = np.random.default_rng(0).normal(100, sigma, (30, 30)).round()
    assert not is_drawn(picture)
