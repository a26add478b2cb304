"""The record is a stored format: outputs that exist must stay done in every later release."""

import hashlib
import json
from dataclasses import dataclass

import numpy as np
from image_files import convert, save

from degrain.batch.jobs import Settings
from degrain.batch.record import model_digests, settings_digest
from degrain.io import read_record
from degrain.pipeline.controls import Controls


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def test_it_is_as_the_manual_says_and_holds_only_digests(tmp_path, blur):
    source = save(tmp_path / "private name.png")
    target = convert(source, sigma=10, luma=0.5).target
    settings = json.dumps({"luma": 0.5, "model": model_digests("fast"), "sigma": 10.0})
    assert json.loads(read_record(target)) == {
        "version": 1,
        "source": sha256(source.read_bytes()),
        "settings": sha256(settings.encode()),
        "in_place": False,
    }
    assert b"private" not in target.read_bytes()


def test_a_new_setting_counts_only_when_it_is_used():
    @dataclass(frozen=True)
    class Later(Settings):
        sharpen: str | None = None

    assert settings_digest(Later(), []) == settings_digest(Settings(), []) == sha256(b'{"model": []}')
    assert settings_digest(Later(sharpen="edges"), []) != settings_digest(Settings(), [])


def test_a_number_is_the_same_in_every_type():
    spellings = [Settings(sigma=kind(10), controls=Controls(kind(0))) for kind in (int, float, np.float32)]
    assert len({settings_digest(settings, []) for settings in spellings}) == 1
