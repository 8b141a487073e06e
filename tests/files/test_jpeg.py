"""The two ways in which a JPEG gets a second core."""

import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fracpool_cli as fp
from fracpool_cli.engine.threads import thread_limit
from fracpool_cli.files import head_start
from tests.files.makers import noise, pillow, profile


@pytest.mark.parametrize("shape", [(2001, 2403, 3), (9, 65500, 3), (66000 // 8, 70, 1)])
def test_bands_join_to_the_pixels_of_a_single_pass(shape):
    frame, icc, tags = (
        noise(shape).squeeze(),
        profile(b"RGB " if shape[2] == 3 else b"GRAY", 140_000),
        Image.Exif(),
    )
    tags[315] = "Author"
    Image.fromarray(frame).save(
        "x.png", icc_profile=icc, exif=tags, dpi=(300, 200), compress_level=0
    )
    result = fp.pool_file("x.png", ratio=1)
    result.save("y.jpg")
    with thread_limit(1):
        result.save("z.jpg")
    single = pillow(frame, "jpeg", quality=95, subsampling=0)
    with Image.open("y.jpg") as joined:
        assert (joined.info["icc_profile"], joined.info["dpi"]) == (icc, (300, 200))
        assert joined.getexif()[315] == "Author"
        np.testing.assert_array_equal(joined, Image.open(io.BytesIO(single)))
    data = Path("y.jpg").read_bytes()
    assert b"\xff\xd0" in data and Path("z.jpg").read_bytes() == data


def test_a_head_start_changes_no_result(fracpool):
    first, second = (pillow(x, "jpeg") for x in (noise((400, 500, 3)), 255 - noise((400, 500, 3))))
    Path("x.jpg").write_bytes(first)
    fracpool("pool x.jpg -r 1 -o y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), Image.open("x.jpg"))
    head_start.start_decoding("x.jpg")
    Path("x.jpg").write_bytes(second)
    np.testing.assert_array_equal(fp.pool_file("x.jpg", ratio=1).values, Image.open("x.jpg"))
    Path("x.jpg").write_bytes(first[:-2000])
    assert "cut off" in fracpool("pool x.jpg -o y.npy", status=1).err


def test_no_head_start_on_a_file_that_claims_too_many_pixels(monkeypatch):
    data = bytearray(pillow(noise((400, 500, 3)), "jpeg"))
    size = data.index(b"\xff\xc0") + 5
    data[size : size + 4] = b"\xf0\x00\xf0\x00"
    Path("x.jpg").write_bytes(data)
    monkeypatch.setattr("threading.Thread", lambda **_: pytest.fail("it would be decoded"))
    head_start.start_decoding("x.jpg")


def test_a_jpeg_may_be_the_photo_of_a_pair_but_not_its_labels(fracpool):
    Path("x.jpg").write_bytes(pillow(noise((8, 8, 3)), "jpeg"))
    for name, status in (("png", 0), ("jpeg", 1)):
        Path(f"{name}/").mkdir()
        Path(f"{name}/x.{name}").write_bytes(pillow(noise((8, 8), top=2), name))
        error = fracpool(f"pool x.jpg --labels-from {name} -o out-{name}", status=status).err
    assert "x.jpeg" in error and "PNG" in error
