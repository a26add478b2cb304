import shutil
import threading
from contextlib import ExitStack
from dataclasses import dataclass

import pytest
from browsing import settled
from playwright.sync_api import expect, sync_playwright
from stand_ins import BoxBlur, make_card

from degrain.core.types import Geometry
from degrain.pipeline.denoiser import Denoiser
from degrain.pipeline.running import Runner
from degrain.preview import saves, session
from degrain.preview.command import Options
from degrain.preview.server import serve

CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture
def start():
    """Serves a file or folder until the test ends, and gives the addresses."""
    with ExitStack() as servers:

        def start(source, output=None, **options):
            return servers.enter_context(serve(session.Session(source, Options(**options), output)))

        yield start


@pytest.fixture
def network_pixels(monkeypatch):
    """A list that gains the size of each batch that reaches a network."""
    sizes, denoise = [], Runner._denoise_tiles

    def counted(self, backend, calibration, batch, tiles):
        sizes.append(batch[:, 0].size)
        return denoise(self, backend, calibration, batch, tiles)

    monkeypatch.setattr(Runner, "_denoise_tiles", counted)
    return sizes


class Gate:
    """Holds up work until the test lets it through."""

    def __init__(self):
        self.waiting, self.passed, self._turns = False, 0, threading.Semaphore(0)

    def wait(self):
        self.waiting = True
        self._turns.acquire()
        self.passed += 1

    def open(self, times=10_000):
        self._turns.release(times)


@dataclass
class SlowBlur:
    gate: Gate

    def __call__(self, batch, profile=None):
        self.gate.wait()
        return BoxBlur()(batch)


@pytest.fixture
def slow_model(start, monkeypatch):
    """`dtnet` becomes a blur in tiles, each batch of which waits at this gate. The server outlasts it."""
    gate, load = Gate(), session.load_model
    card = make_card(3, Geometry(1, 0, 48), takes_profile=False)
    blur = Denoiser.from_backend(SlowBlur(gate), card)
    monkeypatch.setattr(session, "load_model", lambda name, **rest: blur if name == "dtnet" else load(name))
    yield gate
    gate.open()


@pytest.fixture
def slow_saves(start, monkeypatch):
    """Each file of a save waits at this gate, a third done. The server outlasts it."""
    gate, denoise_files = Gate(), saves.denoise_files

    def held(*paths, progress, **options):
        progress(1 / 3)
        gate.wait()
        return denoise_files(*paths, progress=progress, **options)

    monkeypatch.setattr(saves, "denoise_files", held)
    yield gate
    gate.open()


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


@pytest.fixture
def visit(browser, start):
    """Opens a file or folder. The test fails if a script breaks, or the page asks another server."""
    faults, contexts = [], []

    def visit(source, window=None, **options):
        addresses = start(source, **options)
        contexts.append(browser.new_context(**{"viewport": {"width": 1100, "height": 640}, **(window or {})}))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on("request", lambda asked: asked.url.startswith(addresses.page) or faults.append(asked.url))
        page.goto(addresses.page)
        return settled(page)

    yield visit
    for context in contexts:
        context.close()
    assert not faults
