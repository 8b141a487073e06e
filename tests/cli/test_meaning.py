"""Missing values and alpha, from the shell."""

import os

import numpy as np
import pytest
from PIL import Image

from tests.conftest import files_in
from tests.files.makers import noise


def pooled(fracpool, words):
    fracpool(f"{words} -o y.npy")
    return np.load("y.npy").tolist()


@pytest.mark.parametrize(("reduce", "value"), [("max", 15), ("min", 11), ("mean", 13)])
def test_a_missing_value_does_not_count(fracpool, reduce, value):
    np.save("x.npy", np.array([[65535, 11], [14, 15]], np.uint16))
    assert pooled(fracpool, f"pool x.npy -s 1 --nodata 65535 --reduce {reduce}") == [[value]]


@pytest.mark.parametrize("nodata", ["-9999", "nan", "-inf"])
def test_a_window_of_nothing_else_stays_missing(fracpool, nodata):
    np.save("x.npy", np.array([nodata, nodata, nodata, 3], np.float32))
    words = f"pool x.npy -s 2 --nodata {nodata} --reduce min --nan-policy raise --mask --weldon-k 1"
    np.testing.assert_array_equal(pooled(fracpool, words), [float(nodata), 3])
    assert np.load("y.mask.npy").tolist() == [-1, 3]
    assert np.load("y.weldon.npy").tolist() == [[3, 3]]
    assert pooled(fracpool, f"weldon x.npy -k 1 --nodata {nodata}") == [[3, 3]]
    (record,) = fracpool(f"info x.npy --nodata {nodata} --json").records
    assert (record["missing_count"], record["min"], record["nan_count"]) == (3, 3, 0)


def test_a_value_that_cannot_occur_is_refused(fracpool):
    np.save("x.npy", noise((4, 4)))
    assert "--nodata -1" in fracpool("pool x.npy --nodata -1", status=1).err


def test_stretching_leaves_missing_values_out(fracpool):
    np.save("x.npy", np.array([[-9999, 10], [20, 30]], np.int16))
    fracpool("pool x.npy -r 1 --nodata -9999 --stretch -o y.png")
    assert np.asarray(Image.open("y.png")).tolist() == [[0, 0], [128, 255]]


def test_opaque_black_beside_transparent_white(fracpool):
    x = np.array([[[0, 0, 0, 255], [255, 255, 255, 0]]], np.uint8)
    Image.fromarray(x).save("x.png")
    assert pooled(fracpool, "pool x.png -s 1") == [[[0, 0, 0, 255]]]
    assert pooled(fracpool, "pool x.png -s 1 --reduce mean") == [[[0, 0, 0, 128]]]
    assert pooled(fracpool, "pool x.png -s 1 --nodata none") == [[[255] * 4]]
    assert pooled(fracpool, "weldon x.png -k 1 --k-low 0") == [[0, 0, 0, 255]]
    for reduce in ("max", "min", "mean", "mode"):
        assert pooled(fracpool, f"pool x.png -r 1 --reduce {reduce}") == x.tolist()
    np.save("x.npy", x)
    assert pooled(fracpool, "pool x.npy -s 1 --layout HWC") == [[[255] * 4]]


@pytest.mark.parametrize(
    "options",
    ["--reduce mean", "--reduce mode --mask", "--labels --priority rare --mask", "--variants 2"],
)
@pytest.mark.parametrize("shape", [(5, 30, 40), (30, 40, 3)])
def test_strips_give_what_memory_gives(fracpool, memory_budget, options, shape):
    np.save("x.npy", noise(shape, top=3))
    words = f"pool x.npy --seed 1 -r 2.3 --layers 2 --nodata 2 {options} --json -o"
    whole = fracpool(words, "whole").records[0]
    memory_budget(64 * 200)
    assert fracpool(words, "strips").records[0]["warnings"] == whole["warnings"]
    assert files_in("strips") == files_in("whole")


def test_the_terminal_tells_of_conversions(fracpool):
    os.mkdir("in")
    for name in "ab":
        Image.new("CMYK", (8, 8), (10, 20, 30, 40)).save(f"in/{name}.jpg")
    Image.new("RGB", (8, 8)).save("in/c.jpg")
    assert "on reading: CMYK converted to RGB\n" in fracpool("pool in/a.jpg -o a.png").err
    assert "on reading: CMYK converted to RGB (2)\n" in fracpool("pool in -o out").err
    assert "on reading" not in fracpool("pool in/c.jpg -o c.png").err
    assert fracpool("pool in -o again -q").err == ""
