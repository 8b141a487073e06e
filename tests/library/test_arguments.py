import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

import fracpool_cli as fp

X = np.zeros((2, 3, 32, 32), np.float32)
NAN = np.array([[[1.0], [np.nan], [2.0]]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fp.fractional_max_pool2d(X, 0), "output size 0"),
        (lambda: fp.fractional_max_pool2d(X, (3, 33)), "width: output size 33.*is 32"),
        (lambda: fp.fractional_max_pool2d(X, None), "output_size is None"),
        (lambda: fp.fractional_max_pool2d(X, 2.5), "whole number, not 2.5"),
        (lambda: fp.fractional_max_pool2d(X, True), "whole number"),
        (lambda: fp.fractional_max_pool2d(X, (2, 3, 4)), "3 output sizes.*2 pooled axes"),
        (lambda: fp.fractional_max_pool2d(X, 3, []), "kernel size"),
        (lambda: fp.fractional_max_pool2d(X, 3, 0), "kernel size 0"),
        (lambda: fp.fractional_max_pool2d(X, 3, -2), "kernel size -2"),
        (
            lambda: fp.fractional_max_pool2d(X, 3, 31),
            "height.*largest kernel size that works is 30",
        ),
        (lambda: fp.fractional_max_pool2d(X, 3, random_u=0), "u 0"),
        (lambda: fp.fractional_max_pool2d(X, 3, random_u=1.0), "u 1"),
        (lambda: fp.fractional_max_pool2d(X, 3, random_u=np.nan), "u nan"),
        (lambda: fp.fractional_max_pool2d(X, 3, random_u=np.full((3, 2, 2), 0.5)), r"\(2, 3, 2\)"),
        (lambda: fp.fractional_max_pool2d(X, 3, scheme="torch"), "kernel"),
        (lambda: fp.fractional_max_pool2d(X, 3, scheme="tf"), "tf"),
        (lambda: fp.fractional_max_pool2d(X, 3, seed=-1), "seed -1"),
        (lambda: fp.fractional_max_pool2d(X[0], 3), "NCHW"),
        (lambda: fp.fractional_max_pool2d(X[:0], 3), "no elements"),
        (lambda: fp.fractional_max_pool2d(X.astype(complex), 3), "complex"),
        (lambda: fp.fractional_max_pool2d(X.astype(ml_dtypes.float8_e5m2), 3), "float8_e5m2"),
        (lambda: fp.fractional_max_pool2d([[1], [2, 3]], 3), "cannot be made into an array"),
        (lambda: fp.fractional_max_pool3d(X, 3, data_format="NCHW"), "pools 2 axes"),
        (
            lambda: fp.fractional_max_pool1d(NAN, 2, data_format="NLC", nan_policy="raise"),
            r"\(0, 1, 0\)",
        ),
        (lambda: fp.make_grid(9, ratio=-2), "ratio -2"),
        (lambda: fp.make_grid(9, 3, ratio=2), "only one"),
        (lambda: fp.make_grid(0), "at least 1"),
        (lambda: fp.make_grid(9, kernel_size=2, overlap=True), "overlap"),
        (lambda: fp.make_grid(9, kernel_size=2, scheme="pseudorandom"), "pseudorandom"),
        (lambda: fp.make_grid(9, random_u=0.5, scheme="random"), "has no u"),
        (lambda: fp.Grid.from_boundaries([[0, 2, 2, 4]]), "rise"),
        (lambda: fp.Grid.from_boundaries([[0, 1.5, 4]]), "whole numbers"),
        (lambda: fp.pool(X, fp.make_grid((32, 30))), "32x30.*32x32"),
        (lambda: fp.pool(X, []), "Grid"),
        (lambda: fp.pool(X, fp.make_grid((32, 32)), reduce="mean", return_mask=True), "no mask"),
        (lambda: fp.pool(X, fp.make_grid((32, 32)), rank_by=3), "no channel 3"),
        (lambda: fp.unpool([1, 2], [0, 5], 5, data_format="L"), "index 5"),
        (lambda: fp.unpool([1, 2], [0, -2], 5, data_format="L"), "index -2"),
        (lambda: fp.unpool([1, 2], [0], 5, data_format="L"), "must be equal"),
        (lambda: fp.unpool([1, 2], [0.0, 1.0], 5, data_format="L"), "integer"),
        (lambda: fp.weldon_pool(NAN, 4), "k = 4"),
        (lambda: fp.weldon_pool(NAN, 3, nan_policy="omit"), "has 2 instances"),
        (lambda: fp.weldon_pool([[[1]]], 2, pad_short=True), "int64 lacks"),
        (lambda: fp.weldon_pool(NAN, 1.0), "k = 1.0"),
        (lambda: fp.weldon_pool(NAN, 2.5), "k = 2.5"),
        (lambda: fp.weldon_pool(NAN, -1), "k = -1"),
        (lambda: fp.weldon_pool(NAN, 0), "k = 0"),
        (lambda: fp.weldon_pool(NAN, 1, data_format="NXC"), "NXC"),
    ],
)
def test_bad_arguments_say_what_is_wrong(call, message):
    with pytest.raises(fp.FracpoolError, match=message):
        call()


def test_paddles_documented_calls_port():
    assert fp.fractional_max_pool2d(X, output_size=3).shape == (2, 3, 3, 3)
    assert fp.fractional_max_pool2d(X, kernel_size=2, output_size=3, name="a").shape == (2, 3, 3, 3)
    values, mask = fp.fractional_max_pool2d(X, [2, 3], None, None, True)
    assert values.shape == mask.shape == (2, 3, 2, 3)
    assert fp.fractional_max_pool2d(X, [None, np.int64(3)]).shape == (2, 3, 32, 3)


def test_tensorflows_boundaries_by_hand():
    x = [[5, 4, 6, 7], [3, 5, 9, 6], [8, 8, 9, 5], [7, 4, 0, 0]]
    for overlap, expected in ((False, [[5, 7], [8, 9], [7, 0]]), (True, [[9, 9], [9, 9], [7, 0]])):
        grid = fp.Grid.from_boundaries([[0, 1, 3, 4], [0, 2, 4]], overlap=overlap)
        assert fp.pool(x, grid, data_format="HW").tolist() == expected


def test_unpool_passes_over_missing_winners_in_any_layout():
    values, mask = [[1.0, np.nan], [3.0, 4.0]], [[0, -1], [2, 1]]
    assert fp.unpool(values, mask, 3, data_format="LC").tolist() == [[1, 0], [0, 4], [3, 0]]


def test_the_library_imports_only_numpy():
    code = (
        "import sys, fracpool_cli as fp; assert 'numpy' not in sys.modules;"
        "[getattr(fp, name) for name in fp.__all__]; fp.weldon_pool([[[1]]], 1);"
        "print({'PIL', 'click', 'rich', 'scipy', 'ml_dtypes'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
