"""Running a batch: failures, interruption, progress and memory."""

import errno
import os
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from image_files import convert, files_under, noisy, save
from stand_ins import make_card

import degrain
from degrain.batch import denoise_files, worker
from degrain.batch.semaphore import WeightedSemaphore
from degrain.errors import FileError, InputError, ModelError
from degrain.io import atomic, read_image
from degrain.pipeline import running


@pytest.fixture
def shoot(tmp_path):
    for number in range(8):
        save(tmp_path / "in" / f"{number}.png", noisy(seed=number))
    return tmp_path / "in"


@pytest.fixture(params=["nameless", "named"])
def drafts(request, monkeypatch):
    if request.param == "named":
        monkeypatch.setattr(atomic, "_open_nameless", lambda folder, mode: None)


@pytest.mark.parametrize("options", [{}, {"sigma": 10, "strength": 0.9, "luma": 0.5, "chroma": 0.8}])
def test_a_file_gets_what_its_array_gets(shoot, tmp_path, options):
    for result in denoise_files(shoot, tmp_path / "out", **options):
        expected = degrain.denoise(read_image(result.source), **options)
        np.testing.assert_array_equal(read_image(result.target), expected)
        assert result.noise == pytest.approx(10, rel=0.3)


def test_a_bad_file_does_not_stop_the_rest_and_a_second_run_does_only_that(shoot, tmp_path, blur):
    (shoot / "3.png").write_text("notes")
    statuses = [result.status for result in denoise_files(shoot, tmp_path / "out")]
    assert statuses == ["written"] * 3 + ["failed"] + ["written"] * 4
    save(shoot / "3.png")
    statuses = [result.status for result in denoise_files(shoot, tmp_path / "out")]
    assert statuses == ["skipped"] * 3 + ["written"] + ["skipped"] * 4


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"sigma": -1}, InputError),
        ({"sigma": np.nan}, InputError),
        ({"luma": 2}, InputError),
        ({"threads": 0}, InputError),
        ({"threads": 1.5}, InputError),
        ({"model": "fastest"}, ModelError),
    ],
)
def test_a_bad_option_is_raised_once(shoot, options, error):
    with pytest.raises(error):
        list(denoise_files(shoot, **options))
    assert len(files_under(shoot)) == 8


def test_an_interrupted_batch_leaves_whole_files_and_carries_on(shoot, tmp_path, blur, drafts):
    def interrupt(share):
        if share > 0.4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(denoise_files(shoot, tmp_path / "out", progress=interrupt, threads=1))
    done = files_under(tmp_path / "out")
    assert 0 < len(done) < 8
    assert all(read_image(tmp_path / "out" / name).shape == (48, 64, 3) for name in done)
    assert sum(result.status == "skipped" for result in denoise_files(shoot, tmp_path / "out")) == len(done)
    assert files_under(tmp_path / "out") == files_under(shoot)


def test_a_full_disk_leaves_the_old_output(tmp_path, blur, drafts, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (tmp_path / "b.png").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    (result,) = denoise_files(save(tmp_path / "a.png"), tmp_path / "b.png", overwrite=True)
    assert result.error == f"{tmp_path / 'b.png'}: cannot be written: No space left on device"
    assert files_under(tmp_path) == ["a.png", "b.png"]
    assert (tmp_path / "b.png").read_bytes() == b"old"


def disguised(cause):
    error = FileError("the data is damaged")
    error.__cause__ = cause
    return error


@pytest.mark.parametrize("times", [1, 2])
@pytest.mark.parametrize(
    "shortage",
    [
        MemoryError(),
        RuntimeError("can't start new thread"),
        RuntimeError("Status Message: std::bad_alloc"),
        disguised(RuntimeError("vips_tracked: out of memory --- size == 274MB")),
        disguised(OSError(errno.ENOMEM, "")),
    ],
    ids=repr,
)
def test_a_file_that_runs_out_of_memory_is_tried_once_more(shoot, blur, monkeypatch, shortage, times):
    shortages, open_image = [shortage] * times, worker.open_image

    def open_or_fail(path):
        if path.name == "3.png" and shortages:
            raise shortages.pop()
        return open_image(path)

    monkeypatch.setattr(worker, "open_image", open_or_fail)
    errors = [result.error for result in denoise_files(shoot) if result.status != "written"]
    assert errors == [f"{shoot / '3.png'}: there is not enough memory for it"] * (times - 1)


def test_a_name_is_not_taken_for_a_shortage_of_memory(tmp_path, blur):
    (tmp_path / "out of memory.png").touch()
    assert next(denoise_files(tmp_path)).error.endswith("the file is empty")


def test_an_unwritable_target_is_found_before_the_work(tmp_path, blur):
    source = save(tmp_path / "a.png")
    (result,) = denoise_files(source, source / "b.png")
    assert "cannot be written" in result.error
    assert not blur.calls


def test_two_runs_on_one_output_leave_one_whole_file(tmp_path, drafts):
    with pytest.raises(FileError), atomic.atomic_file(tmp_path / "a", overwrite=False) as slow:
        slow.write(b"slow")
        with atomic.atomic_file(tmp_path / "a", overwrite=False) as quick:
            quick.write(b"quick")
    assert files_under(tmp_path) == ["a"]
    assert (tmp_path / "a").read_bytes() == b"quick"


def test_a_private_input_gives_a_private_output(tmp_path, blur, drafts):
    save(tmp_path / "a.png").chmod(0o400)
    assert convert(tmp_path / "a.png").target.stat().st_mode & 0o777 == 0o600


def test_progress_rises_to_one(shoot, blur):
    shares = []
    list(denoise_files(shoot, progress=shares.append))
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_large_photos_are_held_one_at_a_time_and_never_as_floats(tmp_path, monkeypatch):
    """The shape of the 100-megapixel case, which benchmarks/files.py measures at full size."""
    pixels = np.tile(noisy(100, 100), (15, 20, 1))
    first = save(tmp_path / "0.jpg", pixels, quality=50)
    for number in 1, 2:
        (tmp_path / f"{number}.jpg").write_bytes(first.read_bytes())
    halve = degrain.Denoiser.from_backend(lambda batch: batch / 2, make_card(3, takes_profile=False))
    monkeypatch.setattr(worker, "load_model", lambda *args, **options: halve)
    monkeypatch.setattr(worker, "DECODED_MEMORY", pixels.nbytes)
    monkeypatch.setattr(running, "TILE_PIXELS", 40_000)
    tracemalloc.start()
    statuses = [result.status for result in denoise_files(tmp_path, sigma=10, threads=2)]
    peak = tracemalloc.get_traced_memory()[1]  # Without the decoded input, which is libvips's memory.
    tracemalloc.stop()
    assert statuses == ["written"] * 3
    assert peak < 1.9 * pixels.nbytes


def test_a_semaphore_is_never_overdrawn_and_an_outsize_request_runs_alone():
    semaphore, held, totals, lock = WeightedSemaphore(10), [], [], threading.Lock()

    def hold(amount):
        with semaphore.share(amount):
            with lock:
                held.append(amount)
                totals.append(sum(held))
            time.sleep(0.005)
            with lock:
                held.remove(amount)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(hold, [4, 4, 4, 99, 1, 6, 5, 99, 3, 3]))
    assert all(total <= 10 or total == 99 for total in totals)
    assert any(6 < total <= 10 for total in totals)
