"""Save writes what the command that it shows writes."""

import os
import shlex
import shutil
import subprocess
from dataclasses import fields
from inspect import signature
from pathlib import Path

import pytest
from previewing import ask, write_photo

from degrain.batch import denoise_files
from degrain.cli import main
from degrain.cli.denoise import denoise
from degrain.errors import FileError
from degrain.models.catalog import find_models
from degrain.preview.saving import Options, Saver, command_for


@pytest.mark.parametrize("name", ["photo.jpg", "-it's a $photo.png"])
def test_the_command_writes_the_same_bytes(start, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(find_models("fast")[0].folder, "my model")
    addresses = start(write_photo(Path(name)), model="my model", sigma=12.5, threads=1)
    result = ask(addresses, "save", "POST", luma=0.35)
    target = tmp_path / result["target"]
    written = target.read_bytes()
    target.unlink()

    monkeypatch.chdir(tmp_path.parent)
    assert main(shlex.split(result["command"])[1:]) == 0
    assert target.read_bytes() == written
    assert result["command"].endswith("--sigma 12.5 --luma 0.35 --threads 1")


def test_the_defaults_that_the_command_leaves_out_are_the_real_ones():
    for function in (denoise, denoise_files):
        for option in fields(Options):
            assert signature(function).parameters[option.name].default == option.default


@pytest.mark.skipif(os.name == "nt", reason="Windows gets quoting for PowerShell")
@pytest.mark.parametrize(
    "name", ["a b", "it's", '"$(echo x)`echo y`;*', "写真", "a\nb\t'1\\", os.fsdecode(b"caf\xe9")]
)
def test_a_shell_reads_the_name_back(name):
    command = command_for(Path("/photos", name), Options())
    assert command.isprintable()
    echoed = subprocess.check_output(["bash", "-c", f'degrain() {{ printf "%s|" "$@"; }}; {command}'])
    assert echoed == os.fsencode(f"/photos/{name}|")


def test_a_failure_names_its_cause(start, tmp_path):
    addresses = start(write_photo(tmp_path / "photo.png"))
    (tmp_path / "photo.denoised.png").mkdir()
    assert "cannot be written" in ask(addresses, "save", "POST", overwrite=1)["error"]


def test_stopping_abandons_a_save_and_leaves_nothing(tmp_path):
    source = write_photo(tmp_path / "photo.png")
    with pytest.raises(FileError, match="nothing was saved"):
        Saver(stopped=True).save(source, Options())
    assert list(tmp_path.iterdir()) == [source]
