import shutil

import pytest
import torch
from training_data import crops, write_folder

from degrain.training.data.sources import find_sources
from degrain.training.data.split import Split


@pytest.mark.parametrize("shape", [(1, 50, 20), (3, 20, 53), (1, 1, 3)])
def test_a_lone_file_gives_up_a_strip_that_is_never_trained_on(shape, tmp_path):
    (source,) = find_sources(write_folder(tmp_path / "one", crops(1)))
    split, picture = Split.of([source], 12), torch.arange(torch.Size(shape).numel()).view(shape)
    assert split.training == split.held_out == [source]
    trained, held = (part(source, picture).flatten() for part in (split.training_part, split.held_out_part))
    assert 0 < len(held) < len(trained)
    assert torch.equal(torch.cat([trained, held]).sort().values, picture.flatten())
    assert Split.of([source], 0).training_part(source, picture) is picture


def test_the_digest_follows_every_files_content_and_not_its_place(data, tmp_path):
    folder = shutil.copytree(data, tmp_path / "moved")
    digests = [Split.of(find_sources(place), 12).digest() for place in (data, folder)]
    assert digests[0] == digests[1]
    for path in folder.rglob("*.png"):
        path.write_bytes(path.read_bytes() + b"!")
        digests.append(Split.of(find_sources(folder), 12).digest())
    assert len(set(digests)) == 1 + 12
