"""Times `degrain view` on a 24-megapixel JPEG, in Chromium: python benchmarks/preview.py"""

import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright
from skimage import data

from degrain.preview.command import Options
from degrain.preview.server import serve
from degrain.preview.session import Session

RUNS = 5
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
WINDOW = {"width": 1920, "height": 1080}
# Runs an action, and gives the seconds until the page has nothing left to fetch or draw.
TIMED = """async (action) => {
  const stage = document.getElementById("stage"), luma = document.getElementById("luma");
  const start = performance.now();
  if (action.key) stage.dispatchEvent(new KeyboardEvent("keydown", { key: action.key, bubbles: true }));
  else Object.assign(luma, action).dispatchEvent(new Event("input", { bubbles: true }));
  await new Promise((done) => {
    new MutationObserver(() => stage.ariaBusy === "false" && done()).observe(stage, { attributes: true });
  });
  return (performance.now() - start) / 1000;
}"""
STEPS = {
    "choosing the file to the whole view denoised": {"key": "j"},
    "a control, at 100%": {"value": 0.5},
    "an arrow key": {"key": "ArrowRight"},
    "Fit, the first time": {"key": "0"},
    "a control, at Fit": {"value": 0.8},
}


def write_photos(folder: Path) -> None:
    clean = np.asarray(Image.fromarray(data.coffee()).resize((6000, 4000), Image.Resampling.BICUBIC))
    noise = np.random.default_rng(0).standard_normal(clean.shape, np.float32)
    photo = Image.fromarray(np.clip(clean + 8 * noise, 0, 255).astype(np.uint8))
    photo.crop((0, 0, 64, 64)).save(folder / "1.jpg")
    photo.save(folder / "2.jpg", quality=92)
    print(f"6000 x 4000 JPEG of {(folder / '2.jpg').stat().st_size / 1e6:.1f} MB; medians of {RUNS} runs")


def main() -> None:
    seconds = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        write_photos(Path(folder))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        for _ in range(RUNS):
            with (
                serve(Session(Path(folder), Options())) as addresses,
                browser.new_page(viewport=WINDOW) as page,
            ):
                page.goto(addresses.page)
                page.wait_for_selector("[aria-busy=false]")
                for name, action in STEPS.items():
                    time.sleep(0.3)
                    seconds[name].append(page.evaluate(TIMED, action))
    for name, times in seconds.items():
        print(f"{name}: {statistics.median(times):.2f} s ({min(times):.2f} to {max(times):.2f})")


if __name__ == "__main__":
    main()
