import json
from pathlib import Path

import numpy as np
import pytest

import fracpool_cli as fp

X = np.random.default_rng(0).standard_normal((3, 5, 36, 41)).astype(np.float32)


@pytest.fixture(autouse=True)
def input_file(in_scratch_folder):
    np.save("x", X)


def test_paddles_seed_gives_successive_draws(fracpool):
    (record,) = fracpool("pool x.npy --like paddle --seed 0 --layers 2 --json -o y.npy").records
    assert (
        np.float32(record["random_u"]).tolist()
        == np.float32([[0.3123346] * 2, [0.12667777] * 2]).tolist()
    )
    assert "u 0.12667777" in fracpool("pool x.npy --like paddle --seed 0 --skip 1 -o y.npy").err


def test_each_framework_has_its_size_and_mask_dtype(fracpool):
    np.save("tall", np.zeros((1, 1, 720, 36), np.float32))
    for like, size, dtype in (
        ("paddle", [504, 25], "int32"),
        ("torch", [503, 25], "int64"),
        ("tensorflow", [504, 24], "int32"),
    ):
        kernel = "--kernel-size 2" * (like == "torch")
        fracpool(f"pool tall.npy --layout NCHW --like {like} -r 0.7x1.44 {kernel} --mask -o y.npy")
        assert (list(np.load("y.npy").shape[2:]), np.load("y.mask.npy").dtype) == (size, dtype)


@pytest.mark.parametrize("layout", ["NCHW", "NHWC", "CNHW"])
@pytest.mark.parametrize("elements", [300, 4000])
def test_strips_give_what_the_whole_does(fracpool, memory_budget, layout, elements):
    x = np.where(X > 1.5, np.nan, X).transpose(["NCHW".index(letter) for letter in layout])
    np.save("x", np.ascontiguousarray(x))
    words = f"pool x.npy --layout {layout} --like torch --seed 1 --kernel-size 2 --layers 2 --mask"
    fracpool(f"{words} -o whole.npy")
    memory_budget(64 * elements)
    fracpool(f"{words} -o strips.npy")
    for kind in ("npy", "mask.npy"):
        np.testing.assert_array_equal(np.load(f"strips.{kind}"), np.load(f"whole.{kind}"))


def test_a_file_of_samples(fracpool):
    us = np.random.default_rng(1).random((3, 5, 2), np.float32)
    np.save("u", us)
    for words, samples in (("--scheme torch", us), ("--like torch", us[..., ::-1])):
        fracpool(f"pool x.npy -s 20 --kernel-size 2 {words} -u u.npy -o y.npy --save-grid g.json")
        expected = fp.fractional_max_pool2d(X, 20, 2, samples, scheme="torch")
        np.testing.assert_array_equal(np.load("y.npy"), expected)
    np.save("other", X[:2])
    assert "(2, 5, 2)" in fracpool("pool other.npy -u u.npy -o y.npy", status=1).err
    assert "3x5 planes" in fracpool("pool other.npy --load-grid g.json -o y.npy", status=1).err
    grid = json.loads(Path("g.json").read_text())
    grid["layers_by_plane"][0][1]["ends"][2][4][19] = 42
    Path("g.json").write_text(json.dumps(grid))
    assert "plane [2, 4]: window 19" in fracpool("pool x.npy --load-grid g.json", status=1).err


def test_a_frameworks_fault_is_a_warning(fracpool):
    np.save("x", np.full((1, 1, 6, 6), -np.inf, np.float32))
    assert "Paddle gives -3.4e+38" in fracpool("pool x.npy --like paddle -o y.npy").err
    assert (np.load("y.npy") == -np.inf).all()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--like torch", "kernel"),
        ("--like torch --kernel-size 2 --scheme paddle", "paddle"),
        ("--like tensorflow --seed 0", "no seed"),
        ("--like tensorflow --kernel-size 2", "kernel"),
        ("--like paddle --overlap", "no overlap"),
        ("--like paddle --seed -1", "no seed -1"),
        ("--like paddle --nan-policy propagate", "passes over NaN"),
        ("--like paddle --global-seed 1", "only TensorFlow"),
        ("--like paddle -u 0.3 --skip 2", "no effect"),
        ("--like paddle --skip 2000000000", "2000000000"),
        ("--skip 2", "like"),
        ("-u u.npy --seed 1", "only one"),
        ("--fit 9 -r 2", "only one"),
        ("--fit 0", "at least 1"),
    ],
)
def test_options_that_cannot_work(fracpool, words, message):
    assert message in fracpool(f"pool x.npy {words}", status=2).err


def test_fit(fracpool):
    for fit, size in ((20, (18, 20)), (100, (36, 41)), (1, (1, 1))):
        fracpool(f"pool x.npy --fit {fit} -o y.npy")
        assert np.load("y.npy").shape[2:] == size


def test_unpool_adds_or_overwrites(fracpool):
    np.save("g", np.float32([1, 2, 4]))
    np.save("i", [1, 1, 3])
    for flag, expected in (
        ("", [0, 2, 0, 4]),
        ("--sum", [0, 3, 0, 4]),
        ("--nodata 4", [4, 2, 4, 4]),
    ):
        fracpool(f"unpool g.npy i.npy -s 4 {flag} -o back.npy")
        assert np.load("back.npy").tolist() == expected


def test_a_frameworks_grid_keeps_its_rules(fracpool):
    np.save("x.npy", np.float32([[[[np.nan, 1], [2, 3]]]]))
    fracpool("pool x.npy --layout NCHW --like paddle -s 1 --seed 1 --save-grid g.json -o y.npy")
    assert fracpool("pool x.npy --layout NCHW --load-grid g.json -o z.npy -q").err == ""
    assert np.load("z.npy").item() == np.load("y.npy").item() == 3
