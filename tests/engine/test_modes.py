"""Modes of labels that come in regions, and of noise. `test_pooling.py` has the small cases."""

from fractions import Fraction

import numpy as np
import pytest

import fracpool_cli as fp
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.grid import grid_from_steps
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


def area_grid(size, steps):
    return grid_from_steps(size, [Fraction(step) for step in steps], has_weights=True)


def test_on_an_area_grid_the_class_that_covers_most_wins():
    # The middle window has 2/3 of a 1, then two 2s, then 2/3 of a 1.
    x = np.array([0, 0, 0, 1, 2, 2, 1, 0, 0, 0], np.uint8)
    for scheme, expected, index in (("area", 2, 4), ("adaptive", 1, 3)):
        grid = fp.make_grid(10, 3, scheme=scheme)
        values, mask = fp.pool(x, grid, reduce="mode", data_format="L", return_mask=True)
        assert (values[1], mask[1]) == (expected, index)


@pytest.mark.parametrize("seed", range(40))
def test_shares_equal_the_reference(seed):
    rng = np.random.default_rng(seed)
    layout = cases.pick(rng, ["L", "HW", "HW", "HWC", "CHW", "DHW"])
    longest = {1: 400, 2: 30, 3: 11}[len(layout.replace("C", ""))]
    shape = [int(rng.integers(2, 4 if letter == "C" else longest)) for letter in layout]
    size = [n for n, letter in zip(shape, layout, strict=True) if letter != "C"]
    steps = [
        1,
        2,
        "3/2",
        "10/3",
        "9.5",
        "70.1",
        "2.158369",
        Fraction(2**0.5),
        2 + Fraction(1, 3**45),
    ]
    grid = area_grid(size, [cases.pick(rng, steps) for _ in size])
    dtype = cases.pick(rng, ["uint8", "int16", "uint32", "int64", "float32"])
    x = rng.integers(0, cases.pick(rng, [2, 3, 12]), shape).astype(dtype)
    check(cases.stored(rng, x), grid, layout, cases.missing(rng, x))


@pytest.mark.parametrize("digits", [1, 4, 9, 17, 25])
@pytest.mark.parametrize("whole", [2, 10])
def test_an_exact_tie_of_shares_goes_to_the_first_however_fine_they_are(digits, whole):
    """Two classes mirror each other about the diagonal, so they tie in each window on it."""
    step = whole + Fraction(int("3" * digits), 10**digits)
    n = int(4 * step)
    upper = np.triu(np.random.default_rng(0).integers(1, 3, (n, n)), 1)
    x = (upper + np.where(upper.T, 3 - upper.T, 0)).astype(np.uint8)
    check(x, area_grid(x.shape, [step] * 2), "HW", Missing(0))
