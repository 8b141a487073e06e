"""Means and sums, with and without weights, against exact fractions."""

import math

import numpy as np
import pytest

import fracpool_cli as fp
from fracpool_cli.engine.arrays.missing import Missing
from tests import cases, reference
from tests.cases import assert_same, assert_same_bits

FLOAT_SUMS = {"float16": "float32", "bfloat16": "float32"}


def sum_dtype(dtype, grid):
    if dtype.kind not in "biu":
        return np.dtype(FLOAT_SUMS.get(dtype.name, dtype.name))
    if grid.weights is not None:
        return np.dtype("float64")
    return np.dtype("uint64" if dtype.kind == "u" else "int64")


def sum_nodata(nodata, dtype, result):
    if nodata is None:
        return None
    if result.kind != "f":
        return {"uint64": 2**63, "int64": -(2**63)}[result.name]
    return nodata if dtype.kind not in "biu" and nodata < 0 else math.nan


@pytest.fixture
def check(each_backend):
    """Hold each backend to the reference."""

    def check(x, grid, layout, reduce, missing, nan_policy="propagate"):
        exact = reference.totals(x, grid, layout, reduce == "mean", nan_policy, *missing)
        for _ in each_backend():
            assert_near(exact, x, grid, layout, reduce, missing, nan_policy)

    return check


def assert_near(exact, x, grid, layout, reduce, missing, nan_policy):
    """Whole and in strips, the results are the same, and within the manual's precision."""
    dtype, nodata = x.dtype.newbyteorder("=") if x.dtype.kind != "V" else x.dtype, missing.value
    if reduce == "sum":
        dtype = sum_dtype(x.dtype, grid)
        nodata = sum_nodata(nodata, x.dtype, dtype)
    options = {"reduce": reduce, "nan_policy": nan_policy}
    if reduce == "sum" and dtype.kind != "f":
        sums, limits = [each for each in exact.flat if each is not None], np.iinfo(dtype)
        if any(each == nodata or not limits.min <= each <= limits.max for each in sums):
            with pytest.raises(fp.FracpoolError, match=dtype.name):
                cases.pool(x, grid, layout, missing, **options)
            return
    values, _, empty = cases.pool(x, grid, layout, missing, **options)
    assert values.dtype.name == dtype.name
    is_empty = np.equal(exact, None)
    if missing.where is not None:
        assert_same(empty, is_empty)
    if reduce == "mean" and cases.only_copies([grid]):
        assert_same(values, x)
        return
    expected = np.array(
        [
            reference.filler(dtype, nodata)
            if each is None
            else reference.rounded(each, dtype, nodata)
            for each in exact.flat
        ],
        dtype,
    ).reshape(exact.shape)
    if dtype.kind in "biu" and grid.weights is None:
        assert_same(values, expected)
    else:
        numbers = x.astype(float)
        largest = abs(numbers[np.isfinite(numbers)]).max(initial=0)
        rounding = {2: 2**-7, 4: 2**-23}.get(dtype.itemsize, 0) if dtype.kind not in "biu" else 0
        slack = 1e-15 * largest * x.size
        if dtype.kind in "biu":
            # Only a mean that is next to a half, or to the missing value, may be a unit off.
            rounding, off = 0, (values != expected) & ~is_empty
            for found, right in zip(values[off].tolist(), exact[off], strict=True):
                step = 1 if nodata is not None and abs(right - nodata) < 1 else 0.5
                assert abs(found - right) <= step + largest * (4e-6 if x.itemsize < 4 else 1e-14)
            assert_same(values[is_empty], expected[is_empty])
        else:
            np.testing.assert_allclose(
                values.astype(float), expected.astype(float), rounding, slack
            )
    streamed = cases.pool_in_strips(x, [grid], layout, missing, max(4, x.size // 7), **options)
    assert_same(streamed.values, values)


@pytest.mark.parametrize("reduce", ["mean", "sum"])
@pytest.mark.parametrize("dtype", cases.DTYPES, ids=str)
def test_small_random_cases_equal_the_reference(check, dtype, reduce):
    rng = np.random.default_rng(dtype.num)
    for number in range(30):
        x, grid, layout = cases.pooling_case(rng, dtype)
        if number % 2:
            grid = cases.area_grid(rng, grid.input_size)
        policy = cases.pick(rng, ["propagate", "omit"])
        check(x, grid, layout, reduce, cases.missing(rng, x), policy)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint32", "float32", "float64"])
@pytest.mark.parametrize("shape", [(14, 37, 1), (3, 1100, 1), (3, 400, 3), (4, 9, 17), (3, 70, 21)])
def test_long_rows_and_many_channels(check, shape, dtype):
    rng = np.random.default_rng(shape[1])
    x = cases.values(rng, shape, np.dtype(dtype))
    grid = fp.make_grid(shape[:2], ratio=cases.pick(rng, [1.4, 2.7]), scheme="area")
    check(x, grid, "HWC", "mean", cases.missing(rng, x))
    check(x, fp.make_grid(shape[:2], ratio=1.5, seed=1), "HWC", "sum", cases.missing(rng, x))


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16", "float32"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4, 5, 8, 9])
def test_halving_is_exact_at_every_width(backend, dtype, channels):
    rng = np.random.default_rng(channels)
    for width in range(1, 40):
        x = cases.values(rng, (2, 4, 2 * width, channels), np.dtype(dtype))
        for depth in (1, 2):
            grid = fp.make_grid(x.shape[:3], (depth, 2, width), scheme="area")
            with np.errstate(invalid="ignore"):
                means = x.astype(float).reshape(depth, -1, 2, 2, width, 2, channels).mean((1, 3, 5))
            expected = (means if dtype == "float32" else np.rint(means)).astype(dtype)
            np.testing.assert_array_equal(
                fp.pool(x, grid, reduce="mean", data_format="DHWC"), expected
            )


@pytest.mark.parametrize(("dtype", "side"), [("uint8", 255), ("uint16", 15), ("uint16", 17)])
def test_an_integer_mean_just_beside_a_half_goes_the_right_way(backend, dtype, side):
    top, count = np.iinfo(dtype).max, side * side
    x = np.full((2, count), top - 1, dtype)
    x[0, : count // 2], x[1, : count // 2 + 1] = top, top
    grid = fp.make_grid((side, side), 1)
    means = fp.pool(x.reshape(2, side, side), grid, reduce="mean", data_format="CHW")
    assert means.ravel().tolist() == [top - 1, top]


@pytest.mark.parametrize("out", [(1, 1), (3, 2), (701, 923)])
def test_an_area_sum_keeps_the_total(backend, out):
    x = np.random.default_rng(0).integers(0, 65535, (2500, 3001), np.uint16)
    grid = fp.make_grid(x.shape, out, scheme="area")
    sums = fp.pool(x, grid, reduce="sum", data_format="HW")
    assert sums.sum() == pytest.approx(x.sum(dtype=np.uint64), rel=1e-13)
    means = fp.pool(x, grid, reduce="mean", data_format="HW")
    assert abs(means - sums * sums.size / x.size).max() < 0.6


def test_a_huge_window_keeps_its_weights(backend):
    x = np.ones(5_000_001, np.uint8)
    x[2_500_000] = 11
    sums = fp.pool(x, fp.make_grid(len(x), 2, scheme="area"), reduce="sum", data_format="L")
    assert sums.tolist() == [2_500_005.5] * 2


def test_a_long_signals_weights_do_not_depend_on_its_tiles(backend):
    x = np.random.default_rng(0).integers(0, 99, 700_000, np.uint8)
    sums = fp.pool(x, fp.make_grid(len(x), 300_000, scheme="area"), reduce="sum", data_format="L")
    assert_same_bits(sums, x.repeat(3).reshape(-1, 7).sum(1) / 3)


def test_a_mean_of_one_huge_window_leaves_out_what_is_missing(backend):
    x = np.resize(np.array([1, 9, 3, 200], np.uint8), (2000, 2000))
    grid, missing = fp.make_grid(x.shape, 1), Missing(9, x == 200)
    assert cases.pool(x, grid, "HW", missing, reduce="mean").values == 2


@pytest.mark.parametrize("scheme", ["paddle", "area"])
def test_a_mean_of_huge_floats_does_not_overflow(backend, scheme):
    x = np.array([1.7e308, 1.7e308, -1.7e308, -1.7e308, np.inf, 1])
    result = fp.pool(x, fp.make_grid(6, 3, scheme=scheme), reduce="mean", data_format="L")
    assert result.tolist() == [1.7e308, -1.7e308, np.inf]


@pytest.mark.parametrize(
    ("dtype", "value"), [("float32", 3e38), ("float64", -1.7e308), ("int64", 2**62)]
)
def test_a_sum_that_no_dtype_of_its_kind_holds_is_refused(backend, dtype, value):
    with pytest.raises(fp.FracpoolError, match=dtype):
        fp.pool(np.full(2, value, dtype), fp.make_grid(2, 1), reduce="sum", data_format="L")


def test_a_sum_may_equal_the_inputs_missing_value_in_any_layer(backend):
    x = np.array([200, 55, 255, 255, 255, 255, 255, 255], np.uint8)
    grids = [fp.make_grid(8, 4), fp.make_grid(4, 2)]
    sums = fp.pool(x, grids, reduce="sum", nodata=255, data_format="L")
    assert sums.tolist() == [255, 2**63]


def test_tensorflows_way_to_average_gives_way_to_weights(backend):
    x, grid = np.array([[[[0.0], [6], [0]]]]), fp.make_grid((1, 3), (1, 2), scheme="area")
    means = fp.pool(x, grid, reduce="mean", data_format="NHWC", like="tensorflow")
    assert means.ravel().tolist() == [2, 2]


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"])
@pytest.mark.parametrize("end", ["min", "max"])
def test_a_mean_beside_nodata_at_the_limit_stays_in_range(backend, dtype, end):
    is_float = dtype[0] == "f"
    limit = getattr((np.finfo if is_float else np.iinfo)(dtype), end)
    value = np.nextafter(limit, limit * 0) if is_float else limit + (1 if end == "min" else -1)
    for n in (7, 10, 23):
        x, grid = np.full(n, value, dtype), fp.make_grid(n, 3, scheme="area")
        means = fp.pool(x, grid, reduce="mean", data_format="L", nodata=np.array(limit).item())
        assert (means != limit).all()
        assert np.allclose(means.astype(float) / 2, float(value) / 2, rtol=1e-15, atol=0)
