"""What a layer's axes mean. napari knows at most their labels."""

import re
from collections.abc import Sequence

NAMES = {
    "X": "x col cols column columns width",
    "Y": "y row rows height",
    "Z": "z depth plane planes slice slices",
    "T": "t time timepoint frame frames",
    "C": "c ch channel channels wavelength",
    "P": "p m s v position positions scene series tile view well",
}
LETTERS = {name: letter for letter, names in NAMES.items() for name in names.split()}
MOST_CHANNELS = 6
"""An unnamed axis up to this length is taken for channels. If it is depth, that only costs the neighbours."""


def letter_for(label: str) -> str | None:
    return LETTERS.get(re.split("[^a-z]", label.strip().lower())[0])


def guess_axes(labels: Sequence[str], shape: Sequence[int], in_view: Sequence[int]) -> str:
    """A letter for each axis: by its label, or else by its length and by whether it is one of two in view."""
    letters: dict[int, str] = {}

    def give(letter: str, candidates: Sequence[int]) -> None:
        free = [axis for axis in candidates if axis not in letters]
        if free and letter not in letters.values():
            letters[free[0]] = letter

    for axis, label in enumerate(labels):
        if named := letter_for(label):
            give(named, [axis])
    from_last = range(len(shape))[::-1]
    for letter in "XY":
        give(letter, [*sorted(in_view, reverse=True), *from_last])
    sliders = [axis for axis in from_last if shape[axis] > 1]
    give(
        "C", sorted((axis for axis in sliders if shape[axis] <= MOST_CHANNELS), key=lambda axis: shape[axis])
    )
    for letter in "ZT":
        give(letter, sliders)
    guess = "".join(letters.get(axis, "P") for axis in range(len(shape)))
    return guess if "Y" in guess and "X" in guess else guess_axes([""] * len(shape), shape, in_view)
