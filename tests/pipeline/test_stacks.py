import dask.array
import numpy as np
import pytest
from stand_ins import blur_denoiser, noisy_ramp


def test_axes_can_be_in_any_order():
    denoiser, _ = blur_denoiser(3, threads=2)
    stack = np.stack([noisy_ramp((20, 24, 4), seed=seed) for seed in range(5)])
    expected = denoiser(stack, axes="TYXS")
    np.testing.assert_array_equal(
        denoiser(stack.transpose(3, 2, 0, 1), axes="sxty"), expected.transpose(3, 2, 0, 1)
    )
    np.testing.assert_array_equal(expected[2], denoiser(stack[2]))


def test_a_plane_does_not_depend_on_how_bright_the_others_are():
    denoiser, _ = blur_denoiser()
    planes = [noisy_ramp((64, 64), np.uint16, 100, top) for top in (300, 900, 60000)]
    np.testing.assert_array_equal(denoiser(np.stack(planes), axes="CYX"), list(map(denoiser, planes)))


@pytest.mark.parametrize(("shape", "axes"), [((300, 300), None), ((2, 99, 99), "ZYX"), ((9, 20, 20), "ZYX")])
def test_progress_rises_to_one(shape, axes):
    shares = []
    blur_denoiser(threads=2)[0](noisy_ramp(shape), axes=axes, progress=shares.append)
    assert len(shares) > 1
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_axes_can_be_a_tuple_of_letters():
    denoiser, stack = blur_denoiser()[0], noisy_ramp((3, 20, 24))
    np.testing.assert_array_equal(denoiser(stack, axes=("z", "y", "x")), denoiser(stack, axes="ZYX"))


class OnDisk:
    """An array that notes what is read from it, and cannot be loaded whole."""

    def __init__(self, array):
        self.shape, self.dtype, self._array, self.reads = array.shape, array.dtype, array, []

    def __getitem__(self, key):
        self.reads.append(self._array[key].shape)
        return self._array[key].copy()


@pytest.mark.parametrize("threads", [1, 2])
def test_a_lazy_array_is_read_plane_by_plane(threads):
    denoiser, _ = blur_denoiser(threads=threads)
    stack = noisy_ramp((20, 24, 2, 12, 2), np.uint16, 100, 900)
    expected, on_disk = denoiser(stack, axes="YXCZS"), OnDisk(stack)
    assert (expected != stack).mean() > 0.4
    for lazy in (on_disk, dask.array.from_array(stack, (20, 24, 1, 5, 2))):
        np.testing.assert_array_equal(denoiser(lazy, axes="YXCZS"), expected)
        assert denoiser.estimate_noise(lazy, axes="YXCZS") == denoiser.estimate_noise(stack, axes="YXCZS")
    assert set(on_disk.reads) == {(20, 24, 2)}
