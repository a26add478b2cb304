"""One real napari window, on a screen of its own, for all the tests."""

import os
import subprocess
import time
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def screen():
    # Qt's connection lasts as long as this process, and the server ends with it.
    server = subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x800x24", "-nolisten", "tcp", "-terminate"],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    return f":{int(server.stdout.readline())}"


@pytest.fixture(scope="module")
def window(screen, tmp_path_factory):
    home = tmp_path_factory.mktemp("napari")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DISPLAY", screen)
        patch.setenv("QT_QPA_PLATFORM", "xcb")
        patch.setenv("NAPARI_CONFIG", "")
        for kind in ("CACHE", "CONFIG", "DATA"):
            patch.setenv(f"XDG_{kind}_HOME", os.fspath(home))
        import napari
        import npe2

        viewer = napari.Viewer()
        viewer.window.resize(900, 500)
        if "degrain" not in (plugins := npe2.PluginManager.instance()):  # A checkout that is not installed.
            project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
            package, manifest = project["entry-points"]["napari.manifest"]["degrain"].split(":")
            plugins.register(os.fspath(ROOT / "src" / package.replace(".", "/") / manifest))
        yield viewer
        viewer.close()


@pytest.fixture
def viewer(window):
    yield window
    window.layers.clear()
    window.dims.ndisplay = 2


@pytest.fixture
def wait(window, monkeypatch):
    """Runs the window until something holds. Qt would only print an error that a slot raises."""
    from qtpy.QtWidgets import QApplication

    errors = []
    monkeypatch.setattr("sys.excepthook", lambda kind, error, traceback: errors.append(error))

    def wait(condition):
        for _ in range(12_000):
            QApplication.processEvents()
            if errors:
                raise errors[0]
            if condition():
                return
            time.sleep(0.01)
        pytest.fail("it never happened")

    return wait


@pytest.fixture
def panel(viewer, wait):
    dock, panel = viewer.window.add_plugin_dock_widget("degrain", "Denoise")
    wait(panel.hint.text)
    yield panel
    if panel.parent():
        viewer.window.remove_dock_widget(dock)
