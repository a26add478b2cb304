"""Measures a model on pictures of kinds that denoisers often fail on, with no options given.

    python benchmarks/cases.py --data data

Each check builds its own input and returns its figures. With the data folder, which holds test/ (fmd24,
microscopy15, set12 and bsd68) and stacks/two-photon.tif, the checks on real files run too. A gain is the fall
in mean squared error, in dB.
"""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cyclopts
import numpy as np
import tifffile
from ledger import markdown_table
from numpy.random import Generator, default_rng
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation, convolve1d, maximum_filter
from skimage import data as samples
from survey_noise import grain
from survey_scenes import filaments, grey, screened
from survey_scores import best_blur_gain, gain

import degrain
from degrain.io import read_image

Method = Callable[..., NDArray]

RADIUS = np.hypot(*np.mgrid[-128:128, -128:128])


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    least: float = -math.inf
    most: float = math.inf

    @property
    def passed(self) -> bool:
        return bool(self.least <= self.value <= self.most)

    @property
    def target(self) -> str:
        bounds = ("at least", self.least), ("at most", self.most)
        return ", ".join(f"{words} {bound:g}" for words, bound in bounds if math.isfinite(bound))


def _photo() -> NDArray:
    """256 pixels a side, from 0 to 255. Halving it averages its own noise away."""
    return samples.camera().reshape(256, 2, 256, 2).mean(axis=(1, 3))


def _counted(random: Generator, photons: NDArray) -> NDArray:
    """A camera's counts, whose mean is 100 above the photons."""
    return np.rint(random.poisson(photons) + random.normal(100, 2, photons.shape)).astype(np.uint16)


def _as_bytes(picture: NDArray) -> NDArray:
    return np.rint(picture).clip(0, 255).astype(np.uint8)


def _spots(pitch: int, sigma: float) -> NDArray:
    """A grid of Gaussian spots of height 1."""
    profile = np.exp(-((np.arange(256) % pitch - pitch // 2) ** 2) / (2 * sigma**2))
    return np.outer(profile, profile)


def _percent_of(pattern: NDArray, picture: NDArray) -> float:
    """How much of a pattern is in a picture, by least squares."""
    return 100 * np.sum(pattern * picture) / np.sum(pattern**2)


def _gain(denoise: Method, noisy: NDArray, clean: NDArray, part: object = ..., **options: str) -> float:
    return gain(noisy[part], denoise(noisy, **options)[part], clean[part])


def _lead_over_blur(denoise: Method, noisy: NDArray, clean: NDArray) -> float:
    return _gain(denoise, noisy, clean) - best_blur_gain(noisy, clean)


def under_one_photon(denoise: Method) -> list[Figure]:
    clean = np.full((256, 256), 0.3)
    counts = default_rng(0).poisson(clean).astype(np.uint16)
    return [
        Figure("mean kept as uint16, %", 100 * denoise(counts).mean() / counts.mean(), 98, 102),
        Figure("gain as float32", _gain(denoise, counts.astype(np.float32), clean), 10),
    ]


def sparse_photons(denoise: Method) -> list[Figure]:
    counts = default_rng(0).poisson(0.1, (256, 256)).astype(np.float32)
    return [Figure("highest value, at 0.1 photons a pixel", denoise(counts).max(), most=0.5)]


def one_bit_photons(denoise: Method) -> list[Figure]:
    chance = _photo() / 255
    bits = (default_rng(0).random(chance.shape) < chance).astype(np.float32)
    labels = sum(n * (np.roll(RADIUS, (37 * n, 91 * n), (0, 1)) < 12 + 3 * n) for n in range(1, 9))
    drawn = [(chance > 0.5).astype(np.float32), _as_bytes(255 * (RADIUS < 60)), labels.astype(np.uint16)]
    changed = sum(np.count_nonzero(denoise(picture) != picture) for picture in drawn)
    return [
        Figure("gain", _gain(denoise, bits, chance), 10),
        Figure("mask and label pixels changed", changed, most=0),
    ]


def _cell_gain(denoise: Method, photons: float, radius: float) -> float:
    cell = radius > RADIUS
    return _gain(denoise, _counted(default_rng(0), photons * cell), 100 + photons * cell, cell)


def bright_cell(denoise: Method) -> list[Figure]:
    return [Figure("gain in the cell", _cell_gain(denoise, 2000, 60), 10)]


def small_cell(denoise: Method) -> list[Figure]:
    return [Figure("gain in the cell", _cell_gain(denoise, 400, 8), 3)]


def dim_plane_in_a_stack(denoise: Method) -> list[Figure]:
    photons = np.multiply.outer([3000, 10], _photo() / _photo().mean())
    stack, clean = _counted(default_rng(0), photons), 100 + photons
    loss = _gain(denoise, stack[1], clean[1]) - _gain(denoise, stack, clean, 1, axes="ZYX")
    return [Figure("gain lost against that plane alone", loss, most=0.3)]


def radiograph(denoise: Method) -> list[Figure]:
    body = RADIUS < 80
    clean = np.where(body, 500, 50_000)
    noisy = default_rng(0).poisson(clean).astype(np.uint16)
    parts = {"in the body": body, "beside it": ~body}
    return [Figure(f"gain {name}", _gain(denoise, noisy, clean, part), 10) for name, part in parts.items()]


def _spread_over_storage(denoise: Method, noisy: NDArray, clean: NDArray) -> list[Figure]:
    forms = [("uint8", 1, 0), ("uint16", 1, 0), ("uint16", 200, 1000), ("int16", 16, -2000)]
    forms += [("float32", 1, 0), ("float32", 1 / 255, 0), ("float64", 1e-6, 1)]
    gains = [
        _gain(denoise, (noisy * float(scale) + offset).astype(dtype), clean * float(scale) + offset)
        for dtype, scale, offset in forms
    ]
    return [Figure("spread of the gain over 7 dtypes and ranges", np.ptp(gains), most=0.1)]


def any_dtype(denoise: Method) -> list[Figure]:
    random = default_rng(0)
    clean = 5 + 120 * filaments(random, (256, 256))
    return _spread_over_storage(denoise, _as_bytes(random.normal(clean, 25)), clean)


def _pair(folder: Path, name: str) -> list[NDArray]:
    return [read_image(folder / kind / f"{name}.png") for kind in ("noisy", "clean")]


def any_dtype_widefield(denoise: Method, data: Path) -> list[Figure]:
    return _spread_over_storage(denoise, *_pair(data / "test/fmd24", "WideField_BPAE_G_1"))


def two_levels(denoise: Method) -> list[Figure]:
    clean = np.tile(_photo(), 2)
    noisy = _as_bytes(default_rng(0).normal(clean, np.repeat([3, 30], 256)))
    return [
        Figure(
            f"gain lost at sigma {sigma} against that half alone",
            _gain(denoise, noisy[half], clean[half]) - _gain(denoise, noisy, clean, half),
            most=0.7,
        )
        for sigma, half in ((3, np.s_[:, :256]), (30, np.s_[:, 256:]))
    ]


def toned_print(denoise: Method) -> list[Figure]:
    clean, tone = _photo(), np.array([1, 0.9, 0.75])
    noisy = _as_bytes(clean + 10 * grain(default_rng(0), clean.shape, 0.7))
    toned = _gain(denoise, _as_bytes(noisy[..., None] * tone), clean[..., None] * tone)
    return [Figure("gain lost against the grey picture", _gain(denoise, noisy, clean) - toned, most=1)]


def _faint_grain(denoise: Method, pictures: Sequence[NDArray]) -> list[Figure]:
    random, figures = default_rng(0), []
    for sigma, size in (3, 0.7), (5, 1):
        gains = [_gain(denoise, _as_bytes(p + sigma * grain(random, p.shape, size)), p) for p in pictures]
        figures.append(Figure(f"grain of {sigma}: worst gain of {len(gains)}", min(gains), -0.3))
        figures.append(Figure(f"grain of {sigma}: mean gain", np.mean(gains)))
    return figures


def faint_grain(denoise: Method) -> list[Figure]:
    names = "camera", "grass", "gravel", "brick", "coins", "chelsea"
    return _faint_grain(denoise, [grey(getattr(samples, name)())[-256:, -256:] for name in names])


def faint_grain_test_sets(denoise: Method, data: Path) -> list[Figure]:
    files = [file for name in ("set12", "bsd68") for file in sorted((data / "test" / name).iterdir())]
    return _faint_grain(denoise, [read_image(file) for file in files])


def dot_screen(denoise: Method) -> list[Figure]:
    panel, figures = np.s_[40:-40, 40:-40], []
    for pitch in 4, 6, 8:
        kept = []
        for angle in 0, np.pi / 4:
            page = np.full((256, 256), 255, np.uint8)
            page[panel] = _as_bytes(255 * screened(np.full(page[panel].shape, 0.65), pitch, angle))
            kept.append(_percent_of(page[panel] - page[panel].mean(), denoise(page)[panel]))
        figures.append(Figure(f"screen of pitch {pitch} kept, %", min(kept), 90))
    return figures


def scanning_detector(denoise: Method) -> list[Figure]:
    random, smeared = (
        default_rng(0),
        partial(convolve1d, weights=[0.25, 0.5, 0.25], axis=1, output=np.float32),
    )
    photons = 1 + 20 * filaments(random, (256, 256))
    lead = _lead_over_blur(denoise, smeared(random.poisson(photons)), smeared(photons))
    blank = smeared(random.poisson(5, (256, 256)))
    invented = np.abs(denoise(blank) - 5).max() / blank.std()
    return [
        Figure("lead over the best blur", lead, 0),
        Figure("strongest mark on a blank, in sigmas", invented, most=1),
    ]


def scanning_detector_files(denoise: Method, data: Path) -> list[Figure]:
    confocal = _lead_over_blur(denoise, *_pair(data / "test/microscopy15", "hagen_mito-confocal"))
    frames = tifffile.imread(data / "stacks/two-photon.tif")
    leads = [_lead_over_blur(denoise, frames[n], np.delete(frames, n, 0).mean(axis=0)) for n in (0, 9, 19)]
    return [
        Figure("confocal: lead over the best blur", confocal, 0),
        Figure("two-photon: the same, against the other frames' mean", np.mean(leads), 0),
    ]


def hot_pixels(denoise: Method) -> list[Figure]:
    def exposed(clean: NDArray) -> tuple[NDArray, NDArray]:
        random = default_rng(0)
        hot = random.random(clean.shape) < 1 / 2000
        return _as_bytes(np.where(hot, 255, random.normal(clean, 8))), hot

    figures = []
    for name, clean in ("grey", _photo()), ("colour", samples.astronaut()[:256, 128:384].astype(float)):
        noisy, hot = exposed(clean)
        left = 100 * (denoise(noisy) - clean)[hot].sum() / (noisy - clean)[hot].sum()
        figures.append(Figure(f"{name}: excess left, %", left, most=25))
    stars = 150 * _spots(32, 1)
    kept = _percent_of(stars, denoise(exposed(30 + stars)[0]) - 30.0)
    return [*figures, Figure("stars of sigma 1 kept, %", kept, 90)]


def row_and_column_noise(denoise: Method) -> list[Figure]:
    random, clean, figures = default_rng(0), _photo(), []
    for name, shape in ("row", (256, 1)), ("column", (1, 256)):
        offsets = np.broadcast_to(random.normal(0, 4, shape), clean.shape)
        result = denoise(_as_bytes(random.normal(clean + offsets, 10)))
        figures.append(Figure(f"{name} offsets left, %", _percent_of(offsets, result - clean), most=60))
    return figures


def no_data_corners(denoise: Method) -> list[Figure]:
    clean, corners = 200 + 4 * _photo(), RADIUS > 140
    noisy = default_rng(0).normal(clean, 40).astype(np.uint16)
    result = denoise(np.ma.array(np.where(corners, 0, noisy), mask=corners))
    values, rim = np.ma.getdata(result), binary_dilation(corners, iterations=8) & ~corners
    loss = _gain(denoise, noisy, clean, rim) - gain(noisy[rim], values[rim], clean[rim])
    return [
        Figure("pixels whose mask changed", np.count_nonzero(np.ma.getmaskarray(result) != corners), most=0),
        Figure("masked values changed", np.count_nonzero(values[corners]), most=0),
        Figure("gain lost within 8 pixels of them", loss, most=1),
    ]


def cells_at_mid_depth(denoise: Method) -> list[Figure]:
    cell = RADIUS[96:160, 96:160] < 24
    photons = np.full((9, 13, *cell.shape), 100)
    photons[:, 4:9] += 100 * cell
    stack, clean, cells = _counted(default_rng(0), photons), 100 + photons, np.s_[:8, 4:9, cell]
    nine, eight = (_gain(denoise, stack[:count], clean, cells, axes="TZYX") for count in (9, 8))
    return [Figure("gain lost with 8 time points against 9", nine - eight, most=0.3)]


def faint_spots(denoise: Method) -> list[Figure]:
    """Spots of sigma 1 on 100 photons. A false spot is a peak 10 photons high where there was none."""
    random, spots, figures = default_rng(0), _spots(32, 1), []
    near, far = spots > 0.01, spots < 1e-9
    for height in 10, 20, 30, 50, 100:
        result = denoise(random.poisson(100 + height * spots).astype(np.float32))
        kept = 100 * (result[near] - result[far].mean()).sum() / (height * spots[near].sum())
        figures.append(Figure(f"flux kept at height {height}, %", kept))
    # Real spots share the frame, as a blank one would be judged more easily.
    spots = np.tile(spots, (4, 4))
    result = denoise(random.poisson(100 + 30 * spots).astype(np.float32))
    empty = spots < 1e-9
    false = (result == maximum_filter(result, 5)) & (result > 110) & empty
    return [*figures, Figure("false spots a megapixel", 1e6 * false.sum() / empty.sum())]


CHECKS = [
    under_one_photon,
    sparse_photons,
    one_bit_photons,
    bright_cell,
    small_cell,
    dim_plane_in_a_stack,
    radiograph,
    any_dtype,
    any_dtype_widefield,
    two_levels,
    toned_print,
    faint_grain,
    faint_grain_test_sets,
    dot_screen,
    scanning_detector,
    scanning_detector_files,
    hot_pixels,
    row_and_column_noise,
    no_data_corners,
    cells_at_mid_depth,
    faint_spots,
]
NEED_DATA = {any_dtype_widefield, faint_grain_test_sets, scanning_detector_files}


def main(
    *, model: str = "fast", only: tuple[str, ...] = (), data: Path | None = None, threads: int | None = None
) -> None:
    """Print each figure beside its target, as a Markdown table.

    Parameters
    ----------
    only
        The checks to run, such as dot-screen or '*-cell'. It can be repeated.
    data
        The folder with test/ and stacks/. Without it, the checks on real files are skipped.
    """
    checks = {check.__name__.replace("_", "-"): check for check in CHECKS}
    for pattern in only:
        if not any(Path(name).match(pattern) for name in checks):
            raise SystemExit(f"no check is named {pattern}; there are {', '.join(checks)}")
    denoiser = degrain.load_model(model, threads=threads)
    lines = [["Check", "Figure", "Measured", "Target", "Result"]]
    for name, check in checks.items():
        if only and not any(Path(name).match(pattern) for pattern in only):
            continue
        if check in NEED_DATA and not data:
            print(f"{name}: skipped, as it needs --data", file=sys.stderr)
            continue
        for figure in check(denoiser, data) if check in NEED_DATA else check(denoiser):
            verdict = ("pass" if figure.passed else "FAIL") if figure.target else ""
            lines.append(
                [name, figure.name, f"{figure.value:z.2f}".removesuffix(".00"), figure.target, verdict]
            )
    print(markdown_table(lines))


if __name__ == "__main__":
    cyclopts.run(main)
