import io

import numpy as np
import pytest
import torch
from PIL import Image
from skimage.filters import gaussian
from training_data import crops

from degrain.evaluate.metrics import psnr
from degrain.training.synthesis.imaging import blur, enlarge, jpeg

PHOTO = crops()[1]
STACK = torch.from_numpy(PHOTO / 255).float().permute(2, 0, 1)[None, None]


def setting(value):
    return torch.tensor(value).view(1, 1, 1, 1, 1)


def picture(stack):
    return stack[0, 0].permute(1, 2, 0).numpy() * 255


@pytest.mark.parametrize("subsampling", [0, 1, 2])
def test_jpeg_does_what_a_real_encoder_does(subsampling):
    file = io.BytesIO()
    Image.fromarray(PHOTO).save(file, "JPEG", quality=60, subsampling=subsampling)
    real = np.asarray(Image.open(file))
    ours = picture(jpeg(STACK, setting(60.0), setting(subsampling == 2), setting(subsampling > 0)))
    assert psnr(real, ours) > psnr(real, PHOTO) + 7


def test_blur_is_gaussian():
    expected = gaussian(PHOTO, 1.5, channel_axis=2) * 255
    np.testing.assert_allclose(
        picture(blur(STACK, setting(1.5)))[8:-8, 8:-8], expected[8:-8, 8:-8], atol=0.05
    )


def test_enlarging_stretches_the_centre():
    ramp = torch.arange(32.0).expand(1, 1, 1, 32, 32)
    torch.testing.assert_close(enlarge(ramp, setting(2.0)), 15.5 + (ramp - 15.5) / 2)
    torch.testing.assert_close(enlarge(STACK, setting(1.0)), STACK)
