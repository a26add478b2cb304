"""Runs every Python example of the manual, page by page, in a folder with the two files that they use."""

import re
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest
import tifffile
from PIL import Image
from skimage import data

ROOT = Path(__file__).parent.parent
EXAMPLE = re.compile(r"^ *```python\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if EXAMPLE.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    photo = data.astronaut()[80:176, 160:288] + random.normal(0, 12, (96, 128, 3))
    Image.fromarray(photo.clip(0, 255).astype(np.uint8)).save(tmp_path / "photo.jpg", quality=95)
    stack = 100 + random.poisson(np.stack([data.camera()[100 + z : 164 + z, 200:280] for z in range(5)]))
    tifffile.imwrite(tmp_path / "stack.tif", stack.astype(np.uint16), imagej=True, metadata={"axes": "ZYX"})
    monkeypatch.chdir(tmp_path)

    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for example in EXAMPLE.finditer(text):
        lines_above = "\n" * text.count("\n", 0, example.start(1))  # so that a traceback points into the page
        exec(compile(lines_above + dedent(example[1]), str(page), "exec"), names)
