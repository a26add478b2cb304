"""MRC comes back as itself: valid, with its header, and with true statistics."""

import io

import mrcfile
import numpy as np
import pytest
from image_files import convert, refusal, rms, scene
from microscope_files import stack

from degrain.batch import denoise_files
from degrain.io import open_image, read_planes, read_record

pytestmark = pytest.mark.usefixtures("blur")


def write_mrc(path, data, labels=1, **header):
    with mrcfile.new(path, data, compression="gzip" if path.suffix == ".gz" else None) as mrc:
        mrc.voxel_size = (2, 3, 5)
        mrc.set_extended_header(np.frombuffer(b"angles..", "V8"))
        for number in range(1, labels):
            mrc.add_label(f"step {number}")
        for name, value in {"exttyp": b"SERI", "origin": (1, 2, 3), **header}.items():
            mrc.header[name] = value
    return path


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", ["a.mrc", "a.rec", "a.map.gz"])
@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f2", "<u2"])
def test_a_volume_is_denoised_and_stays_valid(tmp_path, name, dtype):
    source = write_mrc(tmp_path / name, stack(4, dtype=dtype))
    result = convert(source)
    assert (result.target.name, result.notes) == (name.replace("a", "a.denoised", 1), ())
    assert dtype == "<f2" or mrcfile.validate(result.target, report := io.StringIO()), report.getvalue()
    with mrcfile.open(source) as before, mrcfile.open(result.target) as after:
        changed = {
            name for name in before.header.dtype.names if np.any(before.header[name] != after.header[name])
        }
        assert changed <= {"dmin", "dmax", "dmean", "rms", "nlabl", "label"}
        assert after.extended_header.tobytes() == b"angles.."
        assert after.get_labels()[0] == before.get_labels()[0]
        assert after.get_labels()[1].startswith("Denoised by degrain")
        values = after.data[:, 1:-1, 1:-1] / (65535 if dtype == "<u2" else 1)
        assert rms(values, scene(24, 32, 1)[1:-1, 1:-1]) < 0.025
    assert [result.status for result in denoise_files(tmp_path)] == ["skipped"]


@pytest.mark.parametrize(
    ("shape", "ispg", "axes"), [((), 0, ""), ((3,), 0, "I"), ((3,), 1, "Z"), ((2, 3), 401, "IZ")]
)
def test_axes_and_scale(tmp_path, shape, ispg, axes):
    source = write_mrc(tmp_path / "a.mrc", stack(*shape), ispg=ispg, mapc=2, mapr=1)
    with open_image(source) as file:
        assert file.series[0].axes == axes
        assert file.series[0].pixel_size == pytest.approx({"X": 3e-4, "Y": 2e-4, "Z": 5e-4})
    np.testing.assert_array_equal(mrcfile.read(convert(source, strength=0).target), stack(*shape))


def test_imods_bytes_are_unsigned(tmp_path):
    planes = stack(2, dtype=np.uint8)
    data = bytearray(write_mrc(source := tmp_path / "a.mrc", planes.view(np.int8)).read_bytes())
    data[152:156] = b"IMOD"
    source.write_bytes(data)
    np.testing.assert_array_equal(list(read_planes(convert(source, strength=0).target)), planes)


@pytest.mark.filterwarnings("ignore:MRC file is")
def test_no_label_is_lost_to_make_room(tmp_path):
    target = convert(source := write_mrc(tmp_path / "a.mrc", stack(2), labels=10)).target
    with mrcfile.open(source) as before, mrcfile.open(target) as after:
        assert after.get_labels() == before.get_labels()
    assert read_record(target)


@pytest.mark.parametrize("values", [2, 12])
def test_masks_and_labels_stay_exact(tmp_path, values):
    cells = np.random.default_rng(0).integers(0, values, (3, 6, 8), np.int16).repeat(8, 1).repeat(8, 2)
    np.testing.assert_array_equal(mrcfile.read(convert(write_mrc(tmp_path / "a.mrc", cells)).target), cells)


def test_what_cannot_be_denoised_is_refused(tmp_path):
    assert "mode (4)" in refusal(write_mrc(tmp_path / "a.mrc", stack(2).astype(np.complex64)))
    source = write_mrc(tmp_path / "b.mrc", stack(2))
    source.write_bytes(source.read_bytes()[:-1])
    assert "cut short" in refusal(source)
