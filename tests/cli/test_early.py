"""A lone photo is decoded while the program loads. That must never show in a result."""

import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fracpool_cli.cli.head_start import head_start
from fracpool_cli.settings.files import ReadSettings
from fracpool_cli.tasks import execute
from tests.conftest import files_in

GIVEN = dict.fromkeys(("dry_run", "resume", "scheduler", "files_from", "jobs"))


def photo(name, seed=0, channels=3):
    pixels = np.random.default_rng(seed).integers(0, 256, (400, 500, channels), np.uint8)
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(pixels).save(name, quality=95, exif=exif)
    return name


@pytest.mark.parametrize(("name", "channels"), [("a.jpg", 3), ("a.png", 4), ("a.webp", 3)])
@pytest.mark.parametrize("words", ["pool --seed 1 --mask --variants 2", "weldon -k 3 --mask"])
def test_the_results_are_those_of_an_ordinary_read(fracpool, monkeypatch, name, channels, words):
    plain = fracpool(f"{words} -j 1 -o plain --json", photo(name, channels=channels)).records
    monkeypatch.setattr(execute, "open_image", None)  # So the file is not opened a second time.
    early = fracpool(f"{words} -o early --json", name).records
    assert files_in("early") == files_in("plain") != {}
    for field in ("warnings", "notes", "input_shape"):
        assert early[0][field] == plain[0][field]


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
def test_damage_and_limits_get_the_same_errors(fracpool, name):
    photo(name)
    for words in ("pool --max-pixels 1000", "pool"):
        errors = [fracpool(f"{words} {jobs}", name, status=1).err for jobs in ("-j 1", "")]
        assert errors[0] == errors[1]
        Path(name).write_bytes(Path(name).read_bytes()[:100_000])


def test_a_file_that_has_changed_since_is_opened_again():
    early = head_start({**GIVEN, "inputs": [photo("a.jpg")]}, ReadSettings())
    assert early.is_of("a.jpg", ReadSettings())
    assert not early.is_of("a.jpg", ReadSettings(nodata=0))
    os.replace(photo("b.jpg", seed=1), "a.jpg")
    assert not early.is_of("a.jpg", ReadSettings())


@pytest.mark.parametrize("option", [{"dry_run": True}, {"resume": True}, {"scheduler": "tcp://a"}])
def test_nothing_is_decoded_that_this_process_may_not_need(option):
    assert head_start({**GIVEN, **option, "inputs": [photo("a.jpg")]}, ReadSettings()) is None
