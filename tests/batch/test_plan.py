"""Which files a batch takes, and where their outputs go."""

import os
from pathlib import Path

import pytest
from image_files import files_under, save

from degrain.batch import denoise_files
from degrain.batch.plan import plan
from degrain.errors import FileError, InputError
from degrain.io import find_images

pytestmark = pytest.mark.usefixtures("blur", "in_tmp_path")


def make(*names):
    return [save(Path(name), format="JPEG" if name.lower().endswith("jpg") else "TIFF") for name in names]


def outputs(*arguments, **options):
    results = list(denoise_files(*arguments, **options))
    assert {result.status for result in results} == {"written"}, results
    return [result.target.as_posix() for result in results]


@pytest.mark.parametrize(
    "name",
    [
        "写真.jpg",
        "été/a.jpg",
        "a[1].JPG",
        "a.jpg[Q=1].jpg",
        "my photo.jpg",
        "100%s *.tif",
        os.fsdecode(b"\xe9.jpg"),
    ],
)
def test_any_name_works(name):
    (source,) = make(name)
    expected = source.with_stem(source.stem + ".denoised")
    assert outputs(name) == [expected.as_posix()]
    assert expected.stat().st_size > 0


def test_the_tree_is_kept():
    make("shoot/a.jpg", "shoot/a.tif", "shoot/day 2/a.jpg")
    assert outputs("shoot", "clean") == ["clean/a.jpg", "clean/a.tif", "clean/day 2/a.jpg"]


def test_equal_names_from_several_folders_do_not_collide():
    make("x/a.jpg", "y/a.jpg", "y/A.jpg")
    assert outputs(["x/a.jpg", "y", "./y/a.jpg"], "out") == ["out/x/a.jpg", "out/y/A.jpg", "out/y/a-2.jpg"]


def test_a_raw_file_does_not_take_the_name_of_a_tiff():
    make("in/a.NEF", "in/a.tif", "in/b.NEF")
    assert [job.target.name for job in plan(["in"], "out", False, print)] == ["a.NEF.tif", "a.tif", "b.tif"]


def test_no_input_is_replaced_unless_it_is_named_as_the_output():
    sources = make("a/b/x.jpg", "a/b/b/x.jpg")
    before = [path.read_bytes() for path in sources]
    assert outputs("a/b/x.jpg", "a/b", overwrite=True) == ["a/b/x.denoised.jpg"]
    assert outputs("a/b", "a", overwrite=True) == ["a/b/x-2.jpg", "a/x.jpg"]
    assert next(denoise_files(sources[0], sources[0])).error.endswith(
        "the source itself; --overwrite replaces it"
    )
    assert [path.read_bytes() for path in sources] == before
    assert outputs(sources[0], sources[0], overwrite=True) == ["a/b/x.jpg"]
    assert sources[0].read_bytes() != before[0]


def test_nor_is_the_file_that_a_linked_input_stands_for():
    make("originals/a.jpg")
    Path("picks").mkdir()
    Path("picks/a.jpg").symlink_to("../originals/a.jpg")
    assert outputs("picks", "originals", overwrite=True) == ["originals/a-2.jpg"]


@pytest.mark.parametrize("target", [None, "in", "in/clean"])
def test_earlier_outputs_are_not_inputs(target):
    make("in/a.jpg", "in/b.ome.tif")
    outputs("in", target)
    assert [result.status for result in denoise_files("in", target)] == ["skipped"] * 2


def test_nor_are_they_when_a_shell_pattern_names_them():
    outputs(make("a.jpg"))
    assert [result.status for result in denoise_files(sorted(Path().glob("*.jpg")))] == ["skipped"]
    assert outputs("a.denoised.jpg") == ["a.denoised.denoised.jpg"]


def test_hidden_files_other_files_and_link_loops_are_passed_over():
    make("in/z/a.jpg", "in/._a.jpg", "in/.cache/b.jpg", "elsewhere/c.jpg", "outside.jpg")
    Path("in/a.xmp").touch()
    for link, to in (
        ("in/z/loop", ".."),
        ("in/up", ".."),
        ("in/alias", "z"),
        ("in/more", "../elsewhere"),
        ("in/self", "self"),
    ):
        Path(link).symlink_to(to)
    assert find_images("in") == [Path("in/more/c.jpg"), Path("in/z/a.jpg")]
    assert outputs("in", "out") == ["out/more/c.jpg", "out/z/a.jpg"]


def test_an_image_of_another_format_and_an_empty_folder_are_named():
    save(Path("in/a.gif"))
    Path("empty").mkdir()
    errors = [result.error for result in denoise_files(["in", "empty"])]
    assert errors[0] == "empty: no images to denoise in this folder"
    assert errors[1].startswith("in/a.gif: not a JPEG")


@pytest.mark.parametrize("name", ["a.qptiff", "a.TF2", "a.jpg_large", "a.unheard-of", "scan"])
def test_a_readable_picture_is_taken_whatever_its_name(name):
    save(Path("in", name), format="TIFF")
    assert outputs("in", "out") == [f"out/{name}"]
    assert len(outputs("in")) == 1
    assert [result.status for result in denoise_files("in")] == ["skipped"]


def test_any_other_picture_is_named_by_its_suffix_or_its_first_bytes():
    save(Path("in/animation"), format="GIF")
    save(Path("in/bitmap.dat"), format="BMP")
    Path("in/IM0001").write_bytes(bytes(128) + b"DICM")
    Path("in/plate.zarr").mkdir()
    for name in "a.raw", "b.X3F", "c.nii.gz", "notes.txt", "plate.zarr/0", "raw":
        Path("in", name).write_text("BM is not a bitmap")
    os.mkfifo("in/pipe")
    named = [result.error.partition(":")[0].removeprefix("in/") for result in denoise_files("in")]
    assert named == ["IM0001", "a.raw", "animation", "b.X3F", "bitmap.dat", "c.nii.gz", "plate.zarr"]


def test_a_pattern_that_no_shell_expanded_is_expanded():
    make("[1]/a.jpg", "[1]/b.jpg", "[1]/c.tif", "1/d.jpg", "star*.jpg", "starry.jpg")
    assert outputs("[1]/*.jpg") == ["[1]/a.denoised.jpg", "[1]/b.denoised.jpg"]
    assert outputs(Path("?1?/?.tif").absolute(), "one.png") == ["one.png"]
    assert outputs("star*.jpg") == ["star*.denoised.jpg"]
    assert [result.error for result in denoise_files("*.gif")] == ["*.gif: No such file or directory"]


@pytest.mark.parametrize(
    ("target", "expected"), [("out", "out/a.jpg"), ("v1.2/", "v1.2/a.jpg"), ("new/b.PNG", "new/b.PNG")]
)
def test_one_file_goes_to_a_file_or_into_a_folder(target, expected):
    assert outputs(make("a.jpg"), target) == [expected]


@pytest.mark.parametrize(
    ("sources", "target", "cause"),
    [
        ([], None, "no file"),
        ([""], None, "a source is empty"),
        (["-"], None, "cannot be a pipe"),
        (["a.jpg"], "", "the output is empty"),
        (["a.jpg"], "-", "cannot be a pipe"),
        (["."], "-", "cannot be a pipe"),
        (["a.jpg"], "b.gif", "must end in"),
        (["a.jpg", "b.jpg"], "c.jpg", "must be a folder"),
    ],
)
def test_a_target_that_makes_no_sense_is_refused_before_any_work(sources, target, cause):
    make("a.jpg", "b.jpg")
    with pytest.raises((InputError, FileError), match=cause):
        list(denoise_files(sources, target))
    assert files_under(Path()) == ["a.jpg", "b.jpg"]
