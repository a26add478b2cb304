"""Looks for pictures that a model harms or fails to clean, with no options given.

    python benchmarks/survey.py --seed 0

It draws cases across content, kind of noise, level, dtype, range and share of the frame; about one in eight
is noise-free. A case depends only on the seed and its index. Work on seed 0, and publish another's figures.

A gain is the fall in mean squared error, in dB. A noise-free case loses as much as it falls under 42 dB
against its own range. The Gaussian blur has its best width for each case, and is rounded to the case's dtype.
"""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Annotated

import cyclopts
import numpy as np
from ledger import markdown_table, weights_stamp
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from survey_cases import Case, draw_case
from survey_scores import best_blur_gain, clean_gain, gain

import degrain

Method = Callable[[NDArray], NDArray]

WORSE, FAR_WORSE = -0.3, -2.0
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp")


@dataclass(frozen=True)
class Score:
    index: int
    labels: dict[str, str]
    gain: float
    blur_gain: float | None
    """None for a noise-free case."""

    @property
    def lead(self) -> float:
        """Over the best blur."""
        return math.inf if self.blur_gain is None else self.gain - self.blur_gain

    @property
    def description(self) -> list[str]:
        parts = "{content}, {colour}", "{noise} {level}", "{frame} {share}", "{dtype}, {range}"
        return [part.format_map(self.labels).strip() for part in parts]


@dataclass(frozen=True)
class Summary:
    cases: int
    noisy_cases: int
    worse_share: float
    """Of all cases, those that lose over 0.3 dB."""
    far_worse_count: int
    """Those that lose over 2 dB."""
    behind_blur_share: float
    """Of the noisy cases."""
    mean_gain: float
    """Of the noisy cases, as is the blur's."""
    mean_blur_gain: float


def score_case(method: Method, case: Case, index: int) -> Score:
    try:
        result = method(case.noisy.copy())
    except Exception as error:
        error.add_note(f"in case {index}: {case.labels}")
        raise
    if case.noise_free:
        return Score(index, case.labels, clean_gain(case.noisy, result), None)
    blur_gain = best_blur_gain(case.noisy, case.reference, case.expected)
    return Score(index, case.labels, gain(case.noisy, result, case.reference, case.expected), blur_gain)


def survey(
    method: Method, indices: Iterable[int], seed: int = 0, pictures: Sequence[Path] = ()
) -> list[Score]:
    """A quick part of the survey is `summarise(survey(degrain.denoise, range(40)))`."""
    return [score_case(method, draw_case(seed, index, pictures), index) for index in indices]


def summarise(scores: Sequence[Score]) -> Summary:
    noisy = [score for score in scores if score.blur_gain is not None]
    return Summary(
        cases=len(scores),
        noisy_cases=len(noisy),
        worse_share=fmean(score.gain < WORSE for score in scores),
        far_worse_count=sum(score.gain < FAR_WORSE for score in scores),
        behind_blur_share=fmean([score.lead < 0 for score in noisy] or [0]),
        mean_gain=fmean([score.gain for score in noisy] or [0]),
        mean_blur_gain=fmean([score.blur_gain for score in noisy] or [0]),
    )


def worst_cases(scores: Sequence[Score], count: int) -> list[Score]:
    """Those made worse by most, then the harmless ones furthest behind the blur: half each, if there are."""
    harmed = sorted((score for score in scores if score.gain < WORSE), key=lambda score: score.gain)
    harmless = sorted((score for score in scores if score.gain >= WORSE), key=lambda score: score.lead)
    return (harmed[: count - min(count // 2, len(harmless))] + harmless)[:count]


def groups_table(scores: Sequence[Score], label: str) -> str:
    groups = defaultdict(list)
    for score in scores:
        groups[score.labels[label]].append(score)
    lines = [
        [
            label.capitalize(),
            "Cases",
            "Worse by 0.3 dB",
            "By 2 dB",
            "Behind the blur",
            "Mean gain",
            "The blur's",
        ]
    ]
    for name, group in [*sorted(groups.items()), ("all", scores)]:
        found = summarise(group)
        harm = [f"{found.worse_share:.1%}", str(found.far_worse_count)]
        gains = [f"{found.behind_blur_share:.1%}", f"{found.mean_gain:.2f}", f"{found.mean_blur_gain:.2f}"]
        lines.append([name, str(found.cases), *harm, *(gains if found.noisy_cases else [""] * 3)])
    return markdown_table(lines)


def _figures(score: Score) -> list[str]:
    return [f"{score.gain:+.2f}", "none" if score.blur_gain is None else f"{score.blur_gain:+.2f}"]


def cases_table(scores: Sequence[Score]) -> str:
    heading = ["Index", "Content", "Noise", "Frame", "Values", "Gain", "The blur's"]
    return markdown_table([heading, *([str(s.index), *s.description, *_figures(s)] for s in scores)])


def contact_sheet(method: Method, shown: Sequence[tuple[Score, Case]]) -> Image.Image:
    """Each case's noisy picture, result and reference, at full size and on the reference's grey scale."""
    side, caption, columns = 260, 32, min(2, len(shown))
    width, height = 3 * side + 16, side + caption
    sheet = Image.new("RGB", (columns * width, math.ceil(len(shown) / columns) * height), "#334")
    for place, (score, case) in enumerate(shown):
        left, top = place % columns * width, place // columns * height
        figures = "{}: noisy, result, reference. Gain {}, the blur's {}".format(score.index, *_figures(score))
        ImageDraw.Draw(sheet).text(
            (left + 2, top + 2), f"{figures}\n{'; '.join(score.description)}", font_size=12
        )
        black, white = np.quantile(case.reference, [0, 0.995])
        for column, picture in enumerate([case.noisy, method(case.noisy.copy()), case.reference]):
            shade = np.interp(np.nan_to_num(picture), [black, white], [0, 255])
            sheet.paste(
                Image.fromarray(np.rint(shade).astype(np.uint8)), (left + column * side, top + caption)
            )
    return sheet


def main(
    *,
    model: str = "fast",
    seed: int = 0,
    count: int = 500,
    index: tuple[int, ...] = (),
    pictures: Path | None = None,
    worst: int = 16,
    sheet: Path = Path("build/survey.png"),
    json_file: Annotated[Path | None, cyclopts.Parameter(name="--json")] = None,
    threads: int | None = None,
) -> None:
    """Print how often a model does harm or ends behind a Gaussian blur, and its worst cases.

    Parameters
    ----------
    index
        Run only this case. It can be repeated.
    pictures
        A folder of clean pictures to draw scenes from too. The cases then differ from those without it.
    worst
        How many cases to list and to show.
    sheet
        Where to write the pictures of those cases.
    json_file
        Where to write the summary and every case's score.
    """
    if min(count, worst) < 1 or min(seed, *index, 0) < 0:
        raise SystemExit("--count and --worst start at 1, and --seed and --index at 0")
    files = sorted(p for p in pictures.rglob("*") if p.suffix.lower() in PICTURE_SUFFIXES) if pictures else []
    if pictures and not files:
        raise SystemExit(f"there are no pictures in {pictures}")
    denoiser = degrain.load_model(model, threads=threads)
    scores = survey(denoiser, index or range(count), seed, files)
    summary, listed = summarise(scores), worst_cases(scores, worst)

    run = {"model": model, "weights": weights_stamp(model), "seed": seed}
    print(", ".join(f"{name} {value}" for name, value in run.items()), end="\n\n")
    print(f"Made worse by over 0.3 dB: {summary.worse_share:.1%} of {summary.cases} cases")
    print(f"Made worse by over 2 dB: {summary.far_worse_count}")
    print(
        f"Behind the best Gaussian blur: {summary.behind_blur_share:.1%} of {summary.noisy_cases} noisy cases"
    )
    if not index:
        for label in "noise", "content", "frame", "dtype":
            print(f"\n{groups_table(scores, label)}")
    print(f"\n{cases_table(listed)}\n\nTheir pictures are in {sheet}")

    sheet.parent.mkdir(parents=True, exist_ok=True)
    contact_sheet(denoiser, [(score, draw_case(seed, score.index, files)) for score in listed]).save(sheet)
    if json_file:
        json_file.parent.mkdir(parents=True, exist_ok=True)
        report = run | {"summary": asdict(summary), "cases": [asdict(score) for score in scores]}
        json_file.write_text(json.dumps(report, indent=1))


if __name__ == "__main__":
    cyclopts.run(main)
