import numpy as np
import pytest
from skimage import data
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from degrain.evaluate import metrics


@pytest.mark.parametrize(("colour", "peak"), [(True, 255), (False, 255), (False, 65535)])
def test_metrics_agree_with_scikit_image(colour, peak):
    clean = data.astronaut()[100:190, 200:270]
    clean = (clean if colour else clean[..., 0]) * (peak / 255)
    noisy = clean + np.random.default_rng(0).normal(0, peak / 20, clean.shape)
    options = {
        "gaussian_weights": True,
        "use_sample_covariance": False,
        "channel_axis": 2 if colour else None,
    }
    expected = structural_similarity(clean, noisy, data_range=peak, **options)
    assert metrics.ssim(clean, noisy, peak) == pytest.approx(expected, abs=1e-9)
    assert metrics.psnr(clean, noisy, peak) == pytest.approx(
        peak_signal_noise_ratio(clean, noisy, data_range=peak)
    )
