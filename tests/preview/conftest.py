from contextlib import ExitStack

import pytest

from degrain.preview.saving import Options
from degrain.preview.server import serve
from degrain.preview.session import Session


@pytest.fixture
def start():
    """Serves a file or folder until the test ends, and gives the addresses."""
    with ExitStack() as servers:
        yield lambda source, **options: servers.enter_context(serve(Session(source, Options(**options))))


@pytest.fixture
def network_pixels(monkeypatch):
    """A list that gains the size of each batch that reaches a network."""
    from degrain.pipeline.running import Runner

    sizes, denoise = [], Runner._denoise_tiles

    def counted(self, backend, calibration, batch, tiles):
        sizes.append(batch[:, 0].size)
        return denoise(self, backend, calibration, batch, tiles)

    monkeypatch.setattr(Runner, "_denoise_tiles", counted)
    return sizes
