import os
import re
import signal
import subprocess
import sys

import pytest
from previewing import fetch, write_photo

from degrain.cli import main


@pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")
def test_it_opens_the_browser_serves_and_stops_at_ctrl_c(tmp_path):
    command = [sys.executable, "-m", "degrain", "view", write_photo(tmp_path / "photo.png")]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}

    def hear_ctrl_c():  # A test run in the background passes on an ignored SIGINT.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    environment = os.environ | {"BROWSER": "echo %s"}
    with subprocess.Popen(command, env=environment, preexec_fn=hear_ctrl_c, **pipes) as view:
        try:
            printed, opened = re.findall(r"http://\S+", "".join(view.stdout.readline() for _ in range(3)))
            assert fetch(printed)[0] == fetch(opened)[0] == 200
            view.send_signal(signal.SIGINT)
            assert view.communicate(timeout=30) == ("", "")
            assert view.returncode == 0
        finally:
            view.kill()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.jpg"], "missing.jpg: No such file"),
        (["notes.png"], "notes.png"),
        (["empty"], "no images"),
        (["photo.png", "--model", "fats"], "unknown model 'fats'"),
        (["photo.png", "--sigma", "nan"], "sigma must be"),
        (["photo.png", "--threads", "0"], "threads must be"),
        (["photo.png", "-o", "notes.png"], "must be a folder"),
        (["photo.png", "--port", "99999"], "port 99999"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    write_photo(tmp_path / "photo.png")
    (tmp_path / "notes.png").write_text("not a picture")
    (tmp_path / "empty").mkdir()
    assert main(["view", *arguments, "--no-browser"]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
