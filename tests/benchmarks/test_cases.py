import numpy as np
import pytest
from scipy.ndimage import gaussian_filter


def idle(picture, axes=None):
    return picture.copy()


def blur(picture, axes=None):
    return gaussian_filter(picture.astype(float), 3, axes=(0, 1))


def test_doing_nothing_gains_nothing_and_keeps_everything(script):
    cases = script("cases")
    figures = [figure for check in cases.CHECKS if check not in cases.NEED_DATA for figure in check(idle)]
    gains = [figure.value for figure in figures if "gain" in figure.name]
    assert gains and gains == pytest.approx([0] * len(gains))
    for check in cases.dot_screen, cases.hot_pixels, cases.row_and_column_noise:
        assert [figure.value for figure in check(idle)] == pytest.approx([100] * len(check(idle)), abs=6)
    assert cases.faint_spots(idle)[-2].value == pytest.approx(100, abs=6)
    assert all(figure.passed for figure in cases.no_data_corners(idle))
    assert not cases.bright_cell(idle)[0].passed


def test_a_blur_fails_the_checks_of_what_must_stay(script):
    cases = script("cases")
    assert not any(figure.passed for figure in [*cases.dot_screen(blur), *cases.no_data_corners(blur)])
    assert [figure.passed for figure in cases.hot_pixels(blur)] == [True, True, False]
    assert not cases.Figure("not a number", np.nan, least=0).passed


def test_the_command_runs_the_named_checks_and_skips_those_without_data(script, capsys):
    script("cases").main(only=("*-cell", "*-widefield"))
    table, notes = capsys.readouterr()
    assert [line.split()[1] for line in table.splitlines()[2:]] == ["bright-cell", "small-cell"]
    assert "any-dtype-widefield: skipped" in notes
    with pytest.raises(SystemExit, match="no check is named cell"):
        script("cases").main(only=("cell",))
