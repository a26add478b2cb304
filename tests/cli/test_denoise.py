"""`degrain FILE_OR_FOLDER...`"""

import json
import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import pyvips
import tifffile
from image_files import files_under, noisy, rms, save, scene, shown

from degrain.cli import main

COMMAND = [sys.executable, "-c", "import sys; from degrain.cli import main; sys.exit(main())"]
pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_the_main_job(capsys):
    save(Path("photo.jpg"), noisy(96, 128), quality=95)
    assert main(["photo.jpg"]) == 0
    assert capsys.readouterr().out.startswith("photo.jpg -> photo.denoised.jpg (noise ")
    clean = 255 * scene(96, 128)
    assert rms(shown("photo.denoised.jpg"), clean) < rms(shown("photo.jpg"), clean) / 2


def test_the_noise_of_each_channel_is_printed_with_the_change_of_type(capsys):
    tifffile.imwrite("a.tif", np.random.default_rng(0).poisson([[[2]], [[400]]], (2, 64, 64)).astype("u2"))
    assert main(["a.tif", "--axes", "CYX"]) == 0
    whole, dim, bright, note = capsys.readouterr().out.splitlines()
    assert re.search(r"\(noise [\d.]+% of its range, [\d.]+ in its units\)$", whole)
    assert re.fullmatch(r"  channel 1: noise [\d.]+% of its range, 1\.\d+ in its units", dim)
    assert bright.startswith("  channel 2: noise ")
    assert note.startswith("  written as float32")


def test_a_clean_picture_says_that_nothing_was_removed_and_what_to_try(capsys):
    save(Path("mask.png"), np.uint8(255) * (scene(samples=1) > 0.5))
    assert main(["mask.png"]) == 0
    assert re.search("nothing was removed.*try --strength 2 or --sigma", capsys.readouterr().out)
    assert main([str(save(Path("noisy.png")))]) == 0
    assert "nothing was removed" not in capsys.readouterr().out


def test_an_output_is_replaced_only_on_request(capsys):
    save(Path("a.png"))
    Path("b.png").write_bytes(b"mine")
    assert main(["a.png", "-o", "b.png"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("degrain: a.png: b.png exists, and has no record")
    assert line.endswith("; --overwrite replaces it")
    assert Path("b.png").read_bytes() == b"mine"
    assert main(["a.png", "-o", "b.png", "--overwrite", "--strength", "0"]) == 0
    np.testing.assert_array_equal(shown("b.png"), noisy())


def test_a_batch_counts_its_results_and_fails_if_a_file_did(capsys):
    assert main([str(save(Path("in/b.png"))), "-o", "out"]) == 0
    save(Path("in/a.png"))
    Path("in/c.png").touch()
    assert main(["in", "-o", "out"]) == 1
    out, err = capsys.readouterr()
    assert re.search(r"^1 written, 1 skipped \(the same output.*\), 1 failed\n\Z", out, re.MULTILINE)
    assert err == "degrain: in/c.png: the file is empty\n"


def test_work_that_is_done_and_pictures_that_are_passed_over_are_mentioned(capsys):
    save(Path("in/a.png"))
    save(Path("in/soft/mine.png"))
    assert main(["in/a.png", "-o", "in/clean"]) == main(["in/a.png", "-o", "in/clean"]) == 0
    assert "1 skipped (the same output exists" in capsys.readouterr().out
    assert main(["in", "-o", "in/soft"]) == 0
    assert capsys.readouterr().out.splitlines()[1:] == [
        "Passed over (denoised already): in/clean/a.png",
        "Passed over (in the output folder): in/soft/mine.png",
        "1 written",
    ]


def test_json_is_one_line_a_file_and_nothing_else(capsys):
    save(Path("in/a.png"))
    Path("in/b.png").touch()
    assert main(["in", "--json", "--sigma", "10"]) == 1
    first, second = map(json.loads, capsys.readouterr().out.splitlines())
    assert (first["target"], first["status"], first["noise"]) == ("in/a.denoised.png", "written", 10)
    assert (second["status"], second["error"]) == ("failed", "in/b.png: the file is empty")


def test_a_name_stays_text(capsys):
    save(Path("[bold]\x1b[2J\n.png"))
    assert main(["."]) == 0
    assert capsys.readouterr().out.startswith(r"[bold]\x1b[2J\n.png -> ")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "name an image"),
        (["b.png"], "No such file"),
        (["a.png", "--sigma", "nan"], "sigma"),
        (["a.png", "--sigma=-1"], "sigma"),
        (["a.png", "--chroma", "2"], "chroma"),
        (["a.png", "--model", "fastest"], "fastest"),
        (["a.png", "--device", "tpu"], "tpu"),
        (["a.png", "--dtype", "half"], "one of uint8"),
        (["a.png", "--axes", "ZZ"], "Y and X"),
        (["a.png", "--quality", "0"], "from 1 to 100"),
        (["a.png", "--threads", "5000"], "threads must be"),
        (["a.png", "--scheduler", ""], "address is empty"),
        ([""], "is empty"),
        (["a.png", "-o", ""], "is empty"),
        (["a.png", "--output=-"], "pipe"),
        (["a.png", "-o", "a.gif"], "must end in"),
        (["a.png", "-o", "a.png/b.png"], "cannot be written"),
    ],
)
def test_bad_input_gets_one_line(capsys, arguments, cause):
    save(Path("a.png"))
    assert main(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert files_under(Path()) == ["a.png"]


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
def test_a_file_too_large_for_a_memory_limit_gets_one_line_and_the_rest_finish():
    names = [save(Path(f"in/{name}")).name for name in ("a.jpg", "c.png", "d.tif", "e.webp", "f.avif")]
    pyvips.Image.black(15_000, 15_000, bands=3).jpegsave("in/b.jpg")
    limited = ["bash", "-c", 'ulimit -v 900000 && exec "$@"', "-"]
    run = subprocess.run(
        [*limited, *COMMAND, "in", "-o", "out", "--threads", "8"], capture_output=True, text=True
    )
    assert (run.returncode, run.stderr) == (1, "degrain: in/b.jpg: there is not enough memory for it\n")
    assert files_under(Path("out")) == names


def test_a_photo_loads_no_library_that_it_does_not_need():
    save(Path("a.jpg"))
    heavy = {"tifffile", "imagecodecs", "PIL", "torch", "rawpy", "distributed", "rich.progress"}
    code = f"import sys; from degrain.cli import main; main(['a.jpg']); print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_long_work_shows_the_time_left_and_can_be_stopped_without_a_trace(stop):
    plane = noisy(512, 512, 1)
    tifffile.imwrite("a.tif", np.broadcast_to(plane, (400, 512, 512)))
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [*COMMAND, "a.tif", "--threads", "1"], stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(theirs)
        screen = b""
        while b" left" not in screen:
            screen += os.read(ours, 4096)
        process.send_signal(stop)
    os.close(ours)
    assert process.returncode == (130 if stop == signal.SIGINT else -stop)
    # Where a file cannot be nameless, a kill leaves a hidden draft for the next run to clear.
    assert [name for name in files_under(Path()) if stop == signal.SIGINT or name[0] != "."] == ["a.tif"]
