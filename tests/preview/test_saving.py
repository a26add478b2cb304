"""Save writes what the command that it shows writes."""

import os
import shlex
import shutil
import subprocess
import threading
from dataclasses import fields
from inspect import signature
from pathlib import Path

import pytest
from PIL import Image
from previewing import act, ask, choose, last_save, save, until, write_photo

from degrain.batch import denoise_files
from degrain.cli import main
from degrain.cli.denoise import denoise
from degrain.models.catalog import find_models
from degrain.preview.command import Options, command_for
from degrain.preview.server import serve
from degrain.preview.session import Session


def files_under(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def write_shoot(folder, *names):
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_photo(folder / name, 24, 32, seed)
    return folder


@pytest.mark.parametrize(
    ("name", "output", "place"),
    [
        ("photo.jpg", {}, "photo.denoised.jpg"),
        ("-it's a $photo.png", {"folder": "v1.0"}, "v1.0/-it's a $photo.png"),
        ("photo.png", {"format": "TIFF"}, "photo.denoised.tif"),
        ("photo.jpg", {"dtype": "uint16"}, "photo.denoised.tif"),
        ("photo.png", {"format": "WebP", "quality": 50}, "photo.denoised.webp"),
    ],
)
def test_the_command_writes_the_same_bytes(start, tmp_path, monkeypatch, name, output, place):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(find_models("fast")[0].folder, "my model")
    addresses = start(write_photo(Path(name)), model="my model", sigma=12.5, threads=1)
    command = choose(addresses, luma=0.35, **output)["next"]["command"]
    options = "".join(f" --{name} {output[name]}" for name in ("dtype", "quality") if name in output)
    assert command.endswith(f"--sigma 12.5 --luma 0.35{options} --threads 1")
    assert save(addresses)["place"] == place
    written = (tmp_path / place).read_bytes()

    monkeypatch.chdir(tmp_path.parent)
    (tmp_path / place).write_text("in the way")
    assert main(shlex.split(ask(addresses, "state")["next"]["command"])[1:]) == 0
    assert (tmp_path / place).read_bytes() == written


def test_the_defaults_that_the_command_leaves_out_are_the_real_ones():
    for function in (denoise, denoise_files):
        for option in fields(Options):
            assert signature(function).parameters[option.name].default == option.default


@pytest.mark.skipif(os.name == "nt", reason="Windows gets quoting for PowerShell")
@pytest.mark.parametrize(
    "name", ["a b", "it's", '"$(echo x)`echo y`;*', "写真", "a\nb\t'1\\", os.fsdecode(b"caf\xe9")]
)
def test_a_shell_reads_the_name_back(name):
    command = command_for(Path("/photos", name), None, Options())
    assert command.isprintable()
    echoed = subprocess.check_output(["bash", "-c", f'degrain() {{ printf "%s|" "$@"; }}; {command}'])
    assert echoed == os.fsencode(f"/photos/{name}|")


def test_a_whole_shoot_keeps_its_tree_and_no_two_outputs_share_a_name(start, tmp_path):
    shoot = write_shoot(tmp_path / "shoot", "a.jpg", "a.png", "a.tif", "day 2/a.png")
    (shoot / "b.png").write_text("not a picture")
    addresses = start(shoot, output=tmp_path / "clean")
    choose(addresses, folder="tiffs", format="TIFF")

    result = save(addresses, all=True)

    assert (result["written"], result["files"]) == (4, 5)
    assert [error.partition(":")[0] for error in result["errors"]] == ["b.png"]
    names = {"a.jpg.tif", "a.png.tif", "a.tif", "day 2/a.tif"}
    assert files_under(tmp_path / "clean" / "tiffs") == names
    assert {Image.open(tmp_path / "clean" / "tiffs" / name).format for name in names} == {"TIFF"}
    assert len(files_under(shoot)) == 5
    assert save(addresses, all=True)["skipped"] == 4


def test_only_what_is_in_the_way_is_replaced_and_never_an_original(start, tmp_path):
    write_shoot(tmp_path, "a.png", "b.png", "best/a.png")
    original = (tmp_path / "best" / "a.png").read_bytes()
    addresses = start(tmp_path)
    (tmp_path / "best" / "b.png").write_text("earlier work")
    choose(addresses, folder="best")

    result = save(addresses, all=True)
    [obstacle] = result["inTheWay"]
    assert obstacle.startswith("b.png: best/b.png exists, and has no record of degrain's")
    assert (tmp_path / "best" / "b.png").read_text() == "earlier work"
    choose(addresses, strength=0.5, folder="")
    act(addresses, "replace", number=result["number"])

    assert last_save(addresses) == result | {"written": 3, "inTheWay": []}
    assert files_under(tmp_path / "best") == {"a.png", "a-2.png", "b.png", "best/a.png"}
    assert (tmp_path / "best" / "a.png").read_bytes() == original


@pytest.mark.skipif(os.name == "nt", reason="makes links")
@pytest.mark.parametrize("output", [None, "clean"])
def test_nothing_is_written_outside_the_allowed_folder(start, tmp_path, output):
    shoot, allowed = write_shoot(tmp_path / "shoot", "a.png"), tmp_path / (output or "shoot")
    for folder in (allowed, tmp_path / "elsewhere"):
        folder.mkdir(exist_ok=True)
    (allowed / "link").symlink_to(tmp_path / "elsewhere")
    addresses = start(shoot, output=output and allowed)

    for folder in ("..", "new/../../elsewhere", str(tmp_path / "elsewhere"), "link", "link/deeper", "a\0b"):
        assert choose(addresses, folder=folder)["next"]["error"] == act(addresses, "save")["error"]
    assert ask(addresses, "state")["saves"] == []
    assert files_under(tmp_path) == {"shoot/a.png"}


@pytest.mark.skipif(os.name == "nt", reason="makes links")
def test_a_link_among_the_outputs_does_not_lead_a_shoot_outside(start, tmp_path):
    shoot = write_shoot(tmp_path / "shoot", "a.png", "day/b.png")
    for name in ("clean", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "clean" / "day").symlink_to(tmp_path / "elsewhere")
    [error] = save(start(shoot, output=tmp_path / "clean"), all=True)["errors"]
    assert "may be written to" in error
    assert files_under(tmp_path) == {"shoot/a.png", "shoot/day/b.png", "clean/a.png"}


def test_cancelling_leaves_nothing_and_the_queue_goes_on(start, tmp_path, slow_saves):
    addresses = start(write_shoot(tmp_path, "1.png", "2.png", "3.png"))
    for file in range(3):
        choose(addresses, file=file)
        act(addresses, "save")
    until(lambda: slow_saves.waiting)
    for number in (0, 1):
        act(addresses, "cancel", number=number)
    slow_saves.open()
    last_save(addresses)
    assert [each["left"] for each in ask(addresses, "state")["saves"]] == [1, 1, 0]
    assert files_under(tmp_path) == {"1.png", "2.png", "3.png", "3.denoised.png"}


def test_stopping_abandons_the_saves_and_counts_them(tmp_path, slow_saves):
    session = Session(write_shoot(tmp_path, "1.png", "2.png"), Options())
    with serve(session) as addresses:
        act(addresses, "save", all=True)
        until(lambda: slow_saves.waiting)
        threading.Thread(target=lambda: session.stopped.wait() and slow_saves.open()).start()
    assert session.saves.abandoned == 2
    assert files_under(tmp_path) == {"1.png", "2.png"}
