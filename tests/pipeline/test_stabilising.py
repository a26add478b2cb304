import numpy as np
import pytest

from degrain.noise import CELL, SPECTRUM_SIZE
from degrain.pipeline.noise_map import NoiseMap
from degrain.pipeline.scale import find_scale
from degrain.pipeline.stabilising import find_curve


def curve_of(brightest, deviation):
    """For a ramp with a true map of its noise."""
    light = np.tile(np.geomspace(brightest / 200, brightest, 256), (128, 1))
    plane = np.random.default_rng(0).normal(light + 1000, deviation(light))[..., None]
    scale = find_scale(plane)
    levels = np.log(deviation(light)[4::CELL, 4::CELL] / scale.span).astype(np.float32)
    noise = NoiseMap(np.zeros(SPECTRUM_SIZE, np.float32), levels, np.float32(scale.clipped))
    return find_curve(plane, scale, noise), scale.to_network(plane)[0]


def test_bright_shot_noise_is_evened_out_and_comes_back():
    curve, values = curve_of(50_000, np.sqrt)
    deviations = curve.apply(values).std(axis=0).reshape(8, -1).mean(axis=1)
    assert deviations.max() < 1.4 * deviations.min()
    np.testing.assert_allclose(curve.undo(curve.apply(values)), values, atol=1e-6)


@pytest.mark.parametrize(
    ("brightest", "deviation"),
    [(300, np.sqrt), (50_000, lambda light: 0 * light + 100), (50_000, lambda light: light / 50)],
    ids=["few photons", "even noise", "speckle"],
)
def test_other_noise_gets_no_curve(brightest, deviation):
    assert curve_of(brightest, deviation)[0] is None
