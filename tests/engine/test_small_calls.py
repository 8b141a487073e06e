"""Small, plain calls take a short cut, which must give what the usual way gives."""

import numpy as np
import pytest

import fracpool_cli as fp
from fracpool_cli.library.small_calls import pool_if_small
from tests import cases, reference
from tests.cases import assert_same, assert_same_bits

pytestmark = pytest.mark.usefixtures("backend")


def outcome(call, x, *arguments, **options):
    try:
        values, mask = call(x, *arguments, return_mask=True, **options)
    except fp.FracpoolError as error:
        return str(error)
    return values.dtype, values.tolist(), mask.dtype, mask.tolist()


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float16", "float32", "float64", "longdouble"])
def test_the_short_cut_equals_the_reference(dtype):
    rng = np.random.default_rng(0)
    for _ in range(30):
        x, grid, layout = cases.pooling_case(rng, np.dtype(dtype))
        x, reduce = x.astype(dtype, order="C"), cases.pick(rng, ["max", "min"])
        values, mask = pool_if_small(x, grid, layout, True, {"reduce": reduce})
        expected = reference.pool(x, grid, layout, reduce)
        assert_same_bits(values, expected[0])
        assert_same(mask, expected[1])


def test_any_call_has_the_same_result_or_refusal_both_ways():
    rng = np.random.default_rng(0)
    choices = {
        "kernel_size": [2, 3, (2, 1), 9, 2.0, True, 0],
        "random_u": [0.3, 0.999999, 0.0, 1.0, 1, (0.2, 0.7), float("nan")],
        "scheme": ["torch", "paddle-docs", "pseudorandom", "random", "adaptive", "other"],
        "overlap": [True, False],
        "ratio": [1.5, "sqrt2", -1],
        "like": ["paddle"],
        "skip": [0, 1],
        "nodata": [1],
        "data_format": ["NHWC", "HW", "nchw"],
    }
    results = 0
    for _ in range(400):
        x = rng.integers(0, 9, (2, 7, 9, 11)).astype(
            cases.pick(rng, ["float32", "float64", "int8"])
        )
        options = {n: cases.pick(rng, each) for n, each in choices.items() if rng.random() < 0.2}
        if "random_u" not in options or rng.random() < 0.1:
            options["seed"] = cases.pick(rng, [0, 5, 2**70, 7, -1, True])
        size = cases.pick(rng, [5, 5, (4, 6), (4, 6), (4.0, 6), 9, 12, None, (None, 3)])
        # An array that is not contiguous takes the usual way.
        quick, usual = (
            outcome(fp.fractional_max_pool2d, each, size, **options)
            for each in (x, np.asfortranarray(x))
        )
        assert quick == usual, (size, options)
        results += not isinstance(quick, str)
    assert results > 50


def test_a_grid_that_does_not_fit_is_refused():
    for size in ((8, 9), (9,), (9, 9, 9)):
        with pytest.raises(fp.FracpoolError, match="x".join(map(str, size))):
            fp.pool(np.ones((1, 1, 9, 9)), fp.make_grid(size, 3))


def test_each_call_without_a_seed_draws_a_new_grid():
    x = np.arange(50.0).reshape(1, 1, 50)
    assert len({fp.fractional_max_pool1d(x, 37).tobytes() for _ in range(40)}) > 5
