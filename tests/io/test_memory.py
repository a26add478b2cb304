"""Running out of memory is never called damage."""

import errno
import mmap

import pytest
from image_files import noisy, save

from degrain.errors import FileError
from degrain.io import Picture, read_image, vips, write_pictures


def raising(error):
    def fail(*args, **options):
        raise error

    return fail


@pytest.mark.parametrize(
    "error",
    [
        RuntimeError("VipsJpeg: Insufficient memory (case 4)"),
        RuntimeError("vips_tracked: out of memory --- size == 72MB"),
        RuntimeError("Memory allocation error: Unspecified"),
        RuntimeError("can't start new thread"),
        ImportError("libavif.so: failed to map segment from shared object"),
        OSError(errno.ENOMEM, "?"),
    ],
)
def test_a_codec_that_names_memory(tmp_path, monkeypatch, error):
    monkeypatch.setattr(vips, "to_array", raising(error))
    monkeypatch.setattr(vips, "to_image", raising(error))
    with pytest.raises(MemoryError):
        read_image(save(tmp_path / "a.png"))
    with pytest.raises(MemoryError):
        write_pictures(tmp_path / "b.png", [Picture(noisy(), "rgb")], source=tmp_path)


def test_a_codec_that_gives_no_reason_is_judged_by_the_memory_left(tmp_path, monkeypatch):
    monkeypatch.setattr(vips, "to_array", raising(RuntimeError("libpng read error")))
    with pytest.raises(FileError, match="damaged"):
        read_image(save(tmp_path / "a.png"))
    monkeypatch.setattr(mmap, "mmap", raising(OSError(errno.ENOMEM, "Cannot allocate memory")))
    with pytest.raises(MemoryError):
        read_image(tmp_path / "a.png")
    with pytest.raises(FileError, match="No such file"):
        read_image(tmp_path / "out of memory.png")
