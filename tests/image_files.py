"""Pictures and files for the tests of reading, writing and batches. Pillow is the independent reader."""

from io import BytesIO

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps
from PIL.ExifTags import GPS, IFD, Base
from stand_ins import blur_denoiser

from degrain.batch import denoise_files

XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" dc:title="Café"/></rdf:RDF></x:xmpmeta>'
).encode()


@pytest.fixture
def blur(monkeypatch):
    """Puts a box blur in the model's place, for tests in which its quality does not matter."""
    denoiser, backend = blur_denoiser(radius=1, threads=2)
    monkeypatch.setattr("degrain.batch.worker.load_model", lambda *args, **options: denoiser)
    return backend


def scene(height=48, width=64, samples=3):
    """Smooth, from 0.2 to 0.8, and different under every turn and flip."""
    y, x = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    planes = [0.2 + 0.6 * (share * x + (1 - share) * y) for share in (0.8, 0.3, 0.6, 0.5)]
    return planes[0] if samples == 1 else np.dstack(planes[:samples])


def noisy(height=48, width=64, samples=3, dtype=np.uint8, sigma=0.04, seed=0):
    clean = scene(height, width, samples)
    values = clean + np.random.default_rng(seed).normal(0, sigma, clean.shape)
    return (
        values if np.dtype(dtype).kind == "f" else (values.clip(0, 1) * np.iinfo(dtype).max).round()
    ).astype(dtype)


def save(path, pixels=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(noisy() if pixels is None else pixels).save(path, **options)
    return path


def camera_exif(orientation=1):
    exif = Image.Exif()
    exif.update({Base.Make: "Lumen", Base.Model: "L-7", Base.Orientation: orientation})
    exif.get_ifd(IFD.Exif).update(
        {Base.ExposureTime: 0.004, Base.ISOSpeedRatings: 12800, Base.DateTimeOriginal: "2024:05:06 07:08:09"}
    )
    exif.get_ifd(IFD.Exif)[Base.MakerNote] = b"a note that points into its own file"
    exif.get_ifd(IFD.GPSInfo).update({GPS.GPSLatitudeRef: "N", GPS.GPSLatitude: (43.0, 28.0, 2.5)})
    return exif.tobytes()


def wide_gamut_profile():
    primaries = (0.64, 0.33, 0.21, 0.71, 0.15, 0.06)
    return imagecodecs.cms_profile("rgb", whitepoint=(0.3127, 0.329), primaries=primaries, gamma=2.2)


def shown(path):
    """What a viewer shows: upright, and in sRGB."""
    with Image.open(path) as stored:
        profile = stored.info.get("icc_profile")
        image = ImageOps.exif_transpose(stored)
    if profile:
        image = ImageCms.profileToProfile(
            image, BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
    return np.asarray(image.convert("RGB"), float)


def convert(source, name=None, **options):
    """Denoise one file, which must succeed, and return its result."""
    (result,) = denoise_files(source, name and source.with_name(name), **options)
    assert result.status == "written", result
    return result


def rms(a, b):
    return np.sqrt(np.mean(np.square(np.asarray(a, float) - b)))


def files_under(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def refusal(path, target=None, **options):
    """The error for a file that must fail, in one line, and leave its folder as it was."""
    before = files_under(path.parent), path.is_file() and path.read_bytes()
    (result,) = denoise_files(path, target, **options)
    assert result.status == "failed"
    assert result.error.startswith(f"{path}: ")
    assert "\n" not in result.error
    assert (files_under(path.parent), path.is_file() and path.read_bytes()) == before
    return result.error
