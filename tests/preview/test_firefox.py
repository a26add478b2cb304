"""A short tour of the page in a stock Firefox, which is driven through its Marionette port."""

import json
import shutil
import socket
import subprocess

import numpy as np
import pytest
import tifffile
from browsing import CANVAS, decoded
from PIL import Image
from previewing import noisy_photo, until, worst_difference, write_photo

import degrain

PREFERENCES = {
    "marionette.port": 0,  # A free one, which it writes into the profile.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self.send("NewSession")

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))

    def send(self, command, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert error is None
        return result.get("value")

    def evaluate(self, expression):
        return self.send("ExecuteScript", script=f"return {expression}", args=[])

    def text(self, selector):
        return self.evaluate(f"document.querySelector('{selector}')?.textContent")

    def canvas(self):
        until(lambda: self.evaluate("document.getElementById('stage').ariaBusy") == "false")
        return decoded(self.evaluate(CANVAS))

    def find(self, selector):
        return self.send("FindElement", using="css selector", value=selector)

    def click(self, selector):
        self.send("ElementClick", id=next(iter(self.find(selector).values())))

    def type(self, selector, keys):
        self.send("ElementSendKeys", id=next(iter(self.find(selector).values())), text=keys)

    def drag(self, kind, *pointers):
        """Each pointer goes from one distance right of the stage's middle to another."""
        move, sources = {"type": "pointerMove", "origin": self.find("#stage"), "y": 0}, []
        down, up = ({"type": name, "button": 0} for name in ("pointerDown", "pointerUp"))
        for number, (start, end) in enumerate(pointers):
            source = {"type": "pointer", "id": f"{kind} {number}", "parameters": {"pointerType": kind}}
            sources.append(source | {"actions": [move | {"x": start}, down, move | {"x": end}, up]})
        self.send("PerformActions", actions=sources)


@pytest.fixture
def firefox(tmp_path_factory):
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    if path is None:
        pytest.skip("firefox is not on PATH")
    profile = tmp_path_factory.mktemp("profile")
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [path, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command) as process:
        try:
            note = profile / "MarionetteActivePort"
            port = int(until(lambda: note.exists() and note.read_text()))
            with socket.create_connection(("127.0.0.1", port), 120) as link, link.makefile("rwb") as stream:
                yield Firefox(stream)
        finally:
            process.terminate()


def test_comparing_saving_reloading_pinching_and_a_stack(start, firefox, tmp_path):
    write_photo(tmp_path / "1.png")
    stack = np.repeat(np.arange(0, 240, 40, dtype=np.uint8), 30 * 40).reshape(2, 3, 30, 40)
    tifffile.imwrite(tmp_path / "2.tif", stack, imagej=True, metadata={"axes": "TZYX"})
    before, after = noisy_photo(), degrain.denoise(noisy_photo(), luma=0)
    home, enter = "\ue011", "\ue007"
    firefox.send("Navigate", url=start(tmp_path).launch)
    firefox.canvas()

    firefox.type("#luma", f"{home}1")
    firefox.drag("mouse", (0, -30))
    view = firefox.canvas()
    assert worst_difference(view, np.hstack([before[:, :34], after[:, 34:]])) <= 1

    firefox.click("#save")
    firefox.canvas()
    firefox.send("Refresh")
    assert np.array_equal(firefox.canvas(), view)
    until(lambda: firefox.text("#saves strong") == "Saved")
    assert worst_difference(Image.open(tmp_path / "1.denoised.png"), after) <= 1

    firefox.drag("touch", (-60, -120), (60, 120))
    until(lambda: firefox.text("#zoom") == "200%")

    firefox.click("#files label:last-child")
    firefox.canvas()
    firefox.type("#stage", "b.")
    firefox.type("[type=number][aria-label=Time]", f"{home}\ue0172{enter}")  # Delete, then 2.
    assert (firefox.canvas() == stack[1, 1, 0, 0]).all()
