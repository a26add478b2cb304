from contextlib import nullcontext

import numpy as np
from hypothesis import given
from hypothesis.extra.numpy import basic_indices

from degrain.napari.patched import Patched

SHAPE = (3, 7, 8)


@given(basic_indices(SHAPE))
def test_it_reads_as_an_array_with_the_patch_written_into_it(key):
    source = np.arange(np.prod(SHAPE)).reshape(SHAPE)
    expected = source.astype(np.float32)
    expected[1:2, 0:5, 3:8] += 0.5
    patch = [range(1, 2), range(5), range(3, 8)], expected[1:2, 0:5, 3:8]
    patched = Patched(source, expected.dtype, nullcontext)
    patched.patches = [patch]
    np.testing.assert_array_equal(patched[key], expected[key], strict=True)
