import io

import numpy as np
import pytest
from PIL import Image

from fracpool_cli.engine.threads import thread_limit
from fracpool_cli.files.codecs.jpeg import pixels
from tests.cases import assert_same

pytestmark = pytest.mark.parametrize("channels", [1, 3])


def frame_of(channels):
    return np.random.default_rng(0).integers(0, 256, (37, 53, channels), np.uint8)


def by_pillow(frame, **options):
    file = io.BytesIO()
    Image.fromarray(frame.squeeze()).save(file, "JPEG", **options)
    return file.getvalue()


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"keep_rgb": True}], ids=str)
def test_pixels_are_pillows_and_a_cut_off_file_has_none(channels, options):
    data = by_pillow(frame_of(channels), comment=b"\xff\xd9", **options)
    scan, expected = data.index(b"\xff\xda"), np.asarray(Image.open(io.BytesIO(data)))
    assert_same(pixels.decode(data + b"trailer", scan), expected.reshape(1, 37, 53, channels))
    assert pixels.decode(data[:-40], scan) is None


def test_a_file_keeps_a_long_profile_and_its_resolution(channels):
    frame, icc = frame_of(channels), bytes(range(256)) * 600
    ours = Image.open(io.BytesIO(pixels.encode(frame, icc, (300, 72))))
    theirs = Image.open(io.BytesIO(by_pillow(frame, quality=95, subsampling=0)))
    assert (ours.info["icc_profile"], ours.info["dpi"]) == (icc, (300, 72))
    assert_same(np.asarray(ours), np.asarray(theirs))


@pytest.mark.parametrize("shape", [(2500, 2101), (1025, 512), (17, 65500), (65500, 9)])
def test_bands_join_to_the_pixels_of_a_single_pass(shape, channels):
    frame = np.random.default_rng(0).integers(0, 256, (*shape, channels), np.uint8)
    single = io.BytesIO(by_pillow(frame, quality=95, subsampling=0))
    data = pixels.encode(frame, b"profile", (300, 200))
    with Image.open(io.BytesIO(data)) as joined:
        assert (joined.info["icc_profile"], joined.info["dpi"]) == (b"profile", (300, 200))
        np.testing.assert_array_equal(joined, Image.open(single))
    assert b"\xff\xd0" in data
    with thread_limit(1):
        assert pixels.encode(frame, b"profile", (300, 200)) == data
