"""Which outputs count as done, which are passed over, and what may be replaced."""

import os
import shutil
from pathlib import Path

import pytest
from image_files import files_under, noisy, save

from degrain.batch import denoise_files, record
from degrain.models.catalog import find_models

pytestmark = pytest.mark.usefixtures("blur", "in_tmp_path")


def photo(name, seed=0):
    """As TIFFs they all have one size, and with one time too only their content tells them apart."""
    path = save(Path(name), noisy(seed=seed))
    os.utime(path, (1e9, 1e9))
    return path


def statuses(*arguments, **options):
    return [result.status for result in denoise_files(*arguments, **options)]


def refusal(*arguments, **options):
    """The one error of a run that must change nothing."""
    before = {name: Path(name).read_bytes() for name in files_under(Path())}
    (result,) = denoise_files(*arguments, **options)
    assert (result.status, result.target) == ("failed", None)
    assert {name: Path(name).read_bytes() for name in files_under(Path())} == before
    return result.error


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif", "heic"])
def test_an_output_stays_done_when_its_folder_is_copied(suffix, blur):
    assert statuses(photo("shoot/a.tif"), f"shoot/b.{suffix}") == ["written"]
    shutil.copytree("shoot", "moved", copy_function=shutil.copyfile)
    blur.calls.clear()
    assert statuses("moved/a.tif", f"moved/b.{suffix}", threads=3, device="cpu", luma=1) == ["skipped"]
    assert not blur.calls


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda out: photo("in/a.tif", seed=1), {}, "another picture"),
        (lambda out: None, {"strength": 0.5}, "other settings"),
        (lambda out: None, {"sigma": 10}, "other settings"),
        (lambda out: None, {"model": "hdcnn"}, "another model"),
        (lambda out: out.write_bytes(b""), {}, "is empty"),
        (lambda out: os.truncate(out, 5000), {}, "has changed"),
        (lambda out: save(out), {}, "earlier release"),
    ],
)
def test_any_other_file_is_named_and_replaced_only_on_request(change, options, cause):
    photo("in/a.tif")
    assert statuses("in", "out") == ["written"]
    change(Path("out/a.tif"))
    error = refusal("in", "out", **options)
    assert error.startswith("in/a.tif: out/a.tif exists")
    assert cause in error
    assert statuses("in", "out", overwrite=True, **options) == ["written"]
    assert statuses("in", "out", **options) == ["skipped"]


def test_a_model_is_known_by_its_weights():
    shipped = find_models("hdcnn-grey")[0]
    assert statuses(photo("a.tif"), model="hdcnn-grey") == ["written"]
    shutil.copytree(shipped.folder, "mine")
    assert statuses("a.tif", model="mine") == ["skipped"]
    Path("mine", shipped.card.weights).write_bytes(b"retrained")
    assert "another model" in refusal("a.tif", model="mine")


@pytest.mark.parametrize("target", ["n/sub", "n/.hidden", "link", "n/sub/../sub"])
@pytest.mark.parametrize("denoised_in_place", [False, True])
def test_an_original_under_a_source_is_never_replaced(target, denoised_in_place):
    photo("n/x.tif")
    Path("link").symlink_to("n/sub")
    original = photo("n/.hidden/x.tif" if "hidden" in target else "n/sub/x.tif", seed=1)
    if denoised_in_place:
        assert statuses(original, original, overwrite=True) == ["written"]
    assert "never replaced" in refusal("n", target, overwrite=True)


def test_nor_is_one_that_a_source_links_to():
    photo("n/x.tif"), photo("archive/x.tif", seed=1)
    Path("n/old").symlink_to("../archive")
    assert "never replaced" in refusal("n", "archive", overwrite=True)


@pytest.mark.parametrize("target", [None, "n/sub"])
def test_outputs_under_a_source_are_replaced_on_request(target):
    photo("n/x.tif")
    assert statuses("n", target) == ["written"]
    photo("n/x.tif", seed=1)
    assert statuses("n", target, overwrite=True) == ["written"]


def test_an_output_without_a_record_beside_its_source_is_replaced_only_on_request():
    photo("n/x.tif"), photo("n/x.denoised.tif")
    assert "earlier release" in refusal("n")
    assert statuses("n", overwrite=True) == ["written"]


def test_outputs_are_not_denoised_again_wherever_they_lie():
    photo("sh/a.tif")
    assert statuses("sh", "sh/clean") == ["written"]
    passed = []
    assert statuses("sh", "sh/soft", luma=0.5, passed_over=lambda *both: passed.append(both)) == ["written"]
    assert passed == [(Path("sh/clean/a.tif"), "denoised already")]
    assert statuses(sorted(Path("sh").rglob("*.tif")), "out") == ["written"]
    assert files_under(Path("out")) == ["a.tif"]
    assert "only outputs" in refusal("sh/clean", "twice")
    assert statuses(["sh/clean/a.tif", "sh/soft/a.tif"], "twice") == ["written"] * 2


def test_a_rerun_in_place_does_not_denoise_twice():
    source = photo("a.tif")
    assert statuses(source, source, overwrite=True) == ["written"]
    once = source.read_bytes()
    assert statuses(source, "./a.tif", overwrite=True) == ["skipped"]
    assert source.read_bytes() == once
    assert statuses(source, source, overwrite=True, strength=0.5) == ["written"]


def test_an_output_of_a_later_release_is_known_but_not_done(monkeypatch):
    photo("n/a.tif")
    with monkeypatch.context() as later:
        later.setattr(record, "VERSION", 2)
        assert statuses("n", "n/out") == ["written"]
    assert "later release" in refusal("n", "n/out")
    assert statuses("n", "elsewhere") == ["written"]


def meanwhile(action):
    """A progress callback that acts once, when the work has begun."""
    actions = [action]
    return lambda share: share > 0 and actions and actions.pop()()


@pytest.mark.parametrize(("name", "target"), [("b.tif", "b.tif"), ("a.tif", "a.tif"), ("a.tif", "b.tif")])
def test_a_file_that_is_saved_during_the_work_is_not_lost_or_mixed_up(name, target):
    progress = meanwhile(lambda: Path(name).write_bytes(b"new"))
    assert statuses(photo("a.tif"), target, overwrite=True, progress=progress) == ["failed"]
    assert files_under(Path()) == sorted({"a.tif", name})
    assert Path(name).read_bytes() == b"new"


@pytest.mark.parametrize(("options", "status"), [({}, "skipped"), ({"luma": 0.5}, "failed")])
def test_a_run_that_is_overtaken_is_done_only_if_the_other_did_the_same(options, status):
    assert statuses(photo("a.tif"), "other.tif", **options) == ["written"]
    assert statuses("a.tif", "b.tif", progress=meanwhile(lambda: Path("other.tif").rename("b.tif"))) == [
        status
    ]
