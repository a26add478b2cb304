import numpy as np
import pytest
import tifffile
from stand_ins import blur_denoiser
from training_data import crops, with_noise, write_folder

from degrain.errors import TrainingError
from degrain.training.data.sources import find_sources, hold_out, read_source


def test_folders_tell_clean_pictures_pairs_and_lone_noisy_ones_apart(tmp_path):
    for name in ("a", "b/Noisy/deep", "b/Clean/deep", "c/noisy"):
        write_folder(tmp_path / name, crops(1))
    assert [(s.group, s.role) for s in find_sources(tmp_path)] == [
        ("a", "clean"),
        ("b", "pairs"),
        ("c", "noisy"),
    ]
    assert [s.role for s in find_sources(tmp_path / "c" / "noisy")] == ["noisy"]
    assert [s.role for s in find_sources(tmp_path / "a", all_noisy=True)] == ["noisy"]


def test_a_pair_must_be_whole_and_of_one_size(tmp_path):
    write_folder(tmp_path / "noisy", crops(2))
    write_folder(tmp_path / "clean", crops(1, side=80))
    with pytest.raises(TrainingError, match=r"1\.png has no clean partner"):
        find_sources(tmp_path)
    (tmp_path / "noisy" / "1.png").unlink()
    with pytest.raises(TrainingError, match="differ in size"):
        list(read_source(find_sources(tmp_path)[0]))


def test_the_held_out_files_are_never_trained_on_and_do_not_depend_on_order(data):
    sources = find_sources(data)
    training, held = hold_out(sources, 12)
    assert sorted(source.role for source in held) == ["clean", "pairs"]
    assert set(training) == set(sources) - set(held)
    assert set(hold_out(sources[::-1], 12)[1]) == set(held)


def test_both_halves_of_a_12_bit_stack_share_one_scale_that_fills_the_range(tmp_path):
    clean = np.stack([picture[..., 1] for picture in crops(5)])
    for name, stack in (("clean", clean), ("noisy", np.stack(with_noise(clean, 5)))):
        (tmp_path / name).mkdir()
        tifffile.imwrite(tmp_path / name / "stack.tif", stack.astype(np.uint16) * 16 + 2000)
    planes = np.array(list(read_source(find_sources(tmp_path)[0])))
    assert planes.shape == (5, 2, 1, 96, 96)
    assert 0.8 < np.ptp(planes[:, 1]) < 1.3
    assert abs(np.mean(planes[:, 0] - planes[:, 1])) < 0.005


def test_each_channel_is_scaled_as_it_is_for_denoising(tmp_path):
    clean = np.stack([picture[..., 1] for picture in crops(3)]).astype(np.uint16)
    stack = np.stack([clean * 4 + 100, clean * 12 + 100], axis=1)
    tifffile.imwrite(tmp_path / "stack.tif", stack, imagej=True, metadata={"axes": "ZCYX"})
    denoiser, backend = blur_denoiser()
    denoiser(stack, axes="ZCYX")
    planes = [plane for (plane,) in read_source(find_sources(tmp_path)[0])]
    np.testing.assert_array_equal(planes, [batch[0] for batch, _ in backend.calls])
