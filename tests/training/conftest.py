import pytest
from training_data import crops, with_noise, write_folder

from degrain.training import validation
from degrain.training.data import examples, loading


@pytest.fixture(autouse=True)
def small_lots(monkeypatch):
    monkeypatch.setitem(examples.LOT_PIXELS, "cpu", 50_000)
    monkeypatch.setitem(validation.PIXELS_A_KIND, "cpu", 8_000)
    monkeypatch.setattr(loading, "SHAPES_ON_CPU", 1)


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Clean pictures in `photos`, and pairs in `pairs`."""
    folder = tmp_path_factory.mktemp("data")
    write_folder(folder / "photos", crops())
    write_folder(folder / "pairs" / "clean", crops(3))
    write_folder(folder / "pairs" / "noisy", with_noise(crops(3)))
    return folder
