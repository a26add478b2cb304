"""The shipped default model on the hard kinds of picture, and on a quick part of the survey."""

import pytest

import degrain


@pytest.mark.parametrize(
    "name",
    [
        "under_one_photon",
        "sparse_photons",
        "one_bit_photons",
        "bright_cell",
        "small_cell",
        "dim_plane_in_a_stack",
        "radiograph",
        "any_dtype",
        "toned_print",
        "dot_screen",
        "scanning_detector",
        "hot_pixels",
        "row_and_column_noise",
        "no_data_corners",
        "cells_at_mid_depth",
    ],
)
def test_it_meets_the_targets_of_a_check(script, name):
    figures = getattr(script("cases"), name)(degrain.denoise)
    assert [figure for figure in figures if not figure.passed] == []


def test_it_rarely_harms_and_gains_more_than_a_blur(script):
    survey = script("survey")
    summary = survey.summarise(survey.survey(degrain.denoise, range(60)))
    assert summary.worse_share <= 0.05 and summary.behind_blur_share <= 0.25
    assert summary.mean_gain > summary.mean_blur_gain + 2
