"""Modes of labels that come in regions, and of noise. `test_pooling.py` has the small cases."""

import numpy as np
import pytest

import fracpool_cli as fp
from fracpool_cli.engine.arrays.missing import Missing
from tests import cases, reference
from tests.cases import assert_same

pytestmark = pytest.mark.usefixtures("backend")


def check(x, grid, layout, missing):
    values, mask = reference.pool(x, grid, layout, "mode", "propagate", *missing)
    assert_same(cases.pool(x, grid, layout, missing, reduce="mode").values, values)
    found = cases.pool(x, grid, layout, missing, reduce="mode", return_mask=True)
    assert_same(found.values, values)
    assert_same(found.mask, mask)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint32", "int64", "float32"])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("factors", [(2, 2, 2), (2, 2, 1), (1, 2, 2)])
def test_halving_breaks_ties_in_row_major_order(dtype, order, factors):
    rng = np.random.default_rng(0)
    shape = (2, 4, 74) if order == "C" else (74, 4, 2)
    grid = fp.make_grid(shape, np.floor_divide(shape, factors), scheme="adaptive")
    for classes, nodata in ((3, None), (6, None), (3, 1)):
        x = rng.integers(0, classes, shape).astype(dtype, order)
        check(x, grid, "DHW", Missing(nodata))


@pytest.mark.parametrize("seed", range(24))
def test_regions_with_a_few_specks(seed):
    rng = np.random.default_rng(seed)
    channels, dtype = cases.pick(rng, [1, 1, 3]), cases.pick(rng, ["uint8", "int16", "uint64"])
    x = rng.integers(0, 4, (2, 4, channels)).repeat(7, 0).repeat(45, 1).astype(dtype)
    x.flat[rng.integers(x.size, size=8)] = 9
    grid = fp.make_grid(x.shape[:2], ratio=cases.pick(rng, [1.41, 2.5, 12]), seed=seed)
    check(cases.stored(rng, x), grid, "HWC", cases.missing(rng, x))


@pytest.mark.parametrize("dtype", ["uint16", "int32", "uint64"])
def test_large_windows_with_hundreds_of_labels(dtype):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, np.iinfo(dtype).max, 700, dtype)
    x = rng.choice(labels, (50, 60))
    check(x, fp.make_grid(x.shape, 2, seed=0), "HW", Missing(int(labels[0])))
