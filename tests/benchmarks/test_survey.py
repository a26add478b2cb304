import json
import math

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter


def test_a_case_depends_only_on_its_seed_and_index(script):
    draw = script("survey_cases").draw_case
    first, other_index, other_seed, again = draw(3, 7), draw(3, 8), draw(4, 7), draw(3, 7)
    assert np.array_equal(first.noisy, again.noisy) and first.labels == again.labels
    assert first.labels not in (other_index.labels, other_seed.labels)


def test_the_cases_cover_every_kind_and_can_be_scored(script):
    module = script("survey_cases")
    cases = [module.draw_case(0, index) for index in range(100)]
    kinds = {"content": module.SCENES, "noise": module.NOISES, "frame": module.FRAMES, "dtype": module.DTYPES}
    for label, names in kinds.items():
        assert {case.labels[label] for case in cases} == set(names)
    assert 5 <= sum(case.noise_free for case in cases) <= 22
    for case in cases:
        assert case.noisy.shape == case.reference.shape == case.expected.shape
        assert all(192 <= side <= 256 for side in case.noisy.shape[:2])
        assert np.isfinite(case.noisy).all() and np.ptp(case.reference) > 0
        assert np.array_equal(case.noisy, case.reference) == case.noise_free
        # Noise averages away: a reference on another scale, or values that wrapped round, would not.
        noise = case.noisy - case.expected
        assert abs(noise.mean()) <= 0.25 * noise.std(), case.labels


def test_own_pictures_are_drawn_at_half_size_or_less(script, tmp_path):
    Image.fromarray(np.add.outer(np.arange(100), np.arange(140)).astype(np.uint8)).save(tmp_path / "a.png")
    cases = (script("survey_cases").draw_case(0, index, [tmp_path / "a.png"]) for index in range(30))
    own = next(case for case in cases if case.labels["content"] == "own picture")
    assert own.noisy.shape == (50, 70)


def test_halving_the_noise_gains_six_decibels(script):
    gain, noisy = script("survey_scores").gain, np.array([6, 14], np.uint8)
    assert gain(noisy, np.array([8, 12], np.uint8), np.full(2, 10)) == pytest.approx(6.02, abs=0.01)
    assert gain(noisy, np.array([10, np.nan]), np.full(2, 10)) == -math.inf


def test_clipped_black_may_be_restored_or_keep_its_mean(script):
    gain, noisy = script("survey_scores").gain, np.array([0.0, 0, 4, 12])
    black, mean = np.zeros(4), np.full(4, 4.0)
    assert gain(noisy, black, black, mean) == gain(noisy, mean, black, mean) == math.inf
    assert gain(noisy, mean + 1, black, mean) == pytest.approx(10 * math.log10(16))


def test_a_clean_picture_loses_its_shortfall_from_the_floor(script):
    clean_gain, clean = script("survey_scores").clean_gain, np.array([-20_000, 20_000], np.int16)
    assert clean_gain(clean, clean) == clean_gain(clean, clean + 100) == 0
    assert clean_gain(clean, clean + 400) == pytest.approx(-2)


def test_the_blur_has_its_best_width_and_the_picture_s_dtype(script):
    scores, random = script("survey_scores"), np.random.default_rng(0)
    clean = 50 * np.sin(np.arange(64) / 3) * np.ones((64, 1))
    noisy = random.normal(clean, 20)
    best = max(scores.gain(noisy, gaussian_filter(noisy, sigma), clean) for sigma in np.arange(0.5, 4, 0.05))
    assert scores.best_blur_gain(noisy, clean) == pytest.approx(best, abs=0.3)

    # Whole numbers with a mean of 0.3 have a variance of 0.21 at least; the noise's is 0.3.
    photons = np.full((64, 64), 0.3)
    counts = random.poisson(photons)
    assert scores.best_blur_gain(counts, photons) == pytest.approx(10 * math.log10(0.3 / 0.21), abs=0.3)
    assert scores.best_blur_gain(counts.astype(float), photons) > 20


def test_doing_nothing_is_harmless_but_behind_the_blur(script):
    survey = script("survey")
    idle, erasing = (
        survey.summarise(survey.survey(method, range(6, 11))) for method in (np.copy, np.zeros_like)
    )
    assert (idle.cases, idle.noisy_cases, idle.worse_share, idle.mean_gain) == (5, 3, 0, 0)
    assert idle.behind_blur_share > 0.5
    assert erasing.far_worse_count >= 4


def test_the_worst_are_the_harmed_and_those_behind_the_blur(script):
    survey = script("survey")
    figures = [(5, 1), (-1, 0), (-9, None), (-3, 0), (0, None), (2, 8), (-0.2, 1)]
    scores = [survey.Score(index, {}, *pair) for index, pair in enumerate(figures)]
    assert [score.index for score in survey.worst_cases(scores, 4)] == [2, 3, 5, 6]
    summary = survey.summarise(scores)
    assert (summary.worse_share, summary.far_worse_count, summary.behind_blur_share) == (3 / 7, 2, 4 / 5)


def test_the_command_scores_a_case_alone_as_among_others(script, tmp_path, capsys):
    reports = []
    for choice in {"count": 3}, {"index": (2,)}:
        script("survey").main(**choice, sheet=tmp_path / "worst.png", json_file=tmp_path / "scores.json")
        reports.append(json.loads((tmp_path / "scores.json").read_text()))
    assert reports[0]["cases"][2:] == reports[1]["cases"]
    assert "of 3 cases" in capsys.readouterr().out
    with Image.open(tmp_path / "worst.png") as sheet:
        assert sheet.width >= 3 * 256
