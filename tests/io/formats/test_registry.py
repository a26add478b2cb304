"""A format is an entry that names its reader and its writer."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from image_files import noisy, save

from degrain.batch import denoise_files
from degrain.errors import FileError
from degrain.io import ImageFile, Picture, Series, formats, open_image, read_image, write_pictures


def test_a_registered_reader_of_folders_streams_into_a_writer(tmp_path, monkeypatch):
    form = formats.Format("Planes", (".planes",), "planes", is_folder=True, becomes=formats.TIFF)

    def open_file(path, resources):
        series = Series([0, 1], "Z", (2,))
        return ImageFile(form, lambda index: Picture(np.load(path / f"{index}.npy"), "grey"), 3072, [series])

    monkeypatch.setitem(sys.modules, "planes", SimpleNamespace(open_file=open_file))
    monkeypatch.setattr(formats, "FORMATS", [*formats.FORMATS, form])
    source, planes = tmp_path / "a.planes", [noisy(samples=1, seed=seed) for seed in range(2)]
    source.mkdir()
    for index, plane in enumerate(planes):
        np.save(source / f"{index}.npy", plane)
    target = tmp_path / f"a{formats.output_suffix(source.suffix)}"
    with open_image(source) as file:
        write_pictures(target, map(file.read, range(2)), source=source, form=file.format.output)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "a.tif"), planes)
    with pytest.raises(FileError, match="not a regular file"):
        read_image(tmp_path)


def test_rarer_suffixes_are_found_in_a_folder(tmp_path, blur):
    kinds = {"qptiff": "TIFF", "tf2": "TIFF", "stk": "TIFF", "apng": "PNG", "jif": "JPEG"}
    for suffix, kind in kinds.items():
        save(tmp_path / f"{suffix}.{suffix}", format=kind)
    (tmp_path / "dump.raw").write_bytes(bytes(1000))
    results = {result.source.stem: result for result in denoise_files(tmp_path)}
    assert "LibRaw" in results.pop("dump").error
    assert {name: (result.target.suffix, result.notes) for name, result in results.items()} == {
        suffix: (".tif" if suffix == "stk" else f".{suffix}", ()) for suffix in kinds
    }
