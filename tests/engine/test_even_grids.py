"""The adaptive and area grids: their windows, their weights, and what they refuse."""

import math
import pickle
import re
from fractions import Fraction

import numpy as np
import pytest

import fracpool_cli as fp
from fracpool_cli.engine.grids.layers import plane_layers
from fracpool_cli.settings.grids import GridSettings
from tests import reference


def stepped(size, *steps):
    return plane_layers(size, GridSettings(pixel_step=tuple(map(Fraction, steps)))).grids[0]


@pytest.mark.parametrize("scheme", ["adaptive", "area"])
def test_windows_follow_the_formula(scheme):
    for n in range(1, 50):
        for m in range(1, n + 1):
            grid = fp.make_grid(n, m, scheme=scheme)
            assert grid.starts[0].tolist() == [j * n // m for j in range(m)]
            assert grid.ends[0].tolist() == [math.ceil(Fraction(j * n, m)) for j in range(1, m + 1)]
            assert (grid.seed, grid.random_u, grid.steps) == (None, None, (Fraction(n, m),))


@pytest.mark.parametrize("step", [1, 2, "5/2", "10/3", "1.01", 10, 200, 2**0.5, "1." + "7" * 30])
def test_weights_are_each_elements_share(step):
    grid, step = stepped([103], step), Fraction(step)
    assert grid.output_size == (math.ceil(103 / step),)
    (weights,), totals = grid.weights, np.zeros(103)
    for window, (start, end) in enumerate(zip(grid.starts[0], grid.ends[0], strict=True)):
        shares = [float(reference.share(i, window, step)) for i in range(start, end)]
        assert min(shares) > 0
        np.testing.assert_allclose(weights[window, : end - start], shares, 1e-15)
        assert not weights[window, end - start :].any()
        totals[start:end] += shares
    np.testing.assert_allclose(totals, 1, 1e-15)


def test_only_an_area_grid_has_weights():
    assert fp.make_grid(7, 3, scheme="adaptive").weights is None
    assert (fp.make_grid(7, 3).weights, fp.make_grid(7, 3).steps) == (None, None)
    assert fp.make_grid((2, 4), 2, scheme="area").weights[0].tolist() == [[1], [1]]


def test_weights_count_in_equality_and_survive_pickling():
    grids = [
        fp.make_grid(5, 2, scheme="adaptive"),
        fp.make_grid(5, 2, scheme="area"),
        stepped([5], "2.6"),
    ]
    assert len({(grid.starts[0].tobytes(), grid.ends[0].tobytes()) for grid in grids}) == 1
    assert len(set(grids)) == 3
    assert stepped([5], "2.5") == grids[1]
    for grid in grids:
        copy = pickle.loads(pickle.dumps(grid))
        assert (copy, copy.steps) == (grid, grid.steps)


def test_each_layer_of_an_area_stack_has_weights(fracpool):
    said = fracpool("grid 40 -s 7 --scheme area --layers 2 --save-grid grid.json").out
    layers = fp.Grid.load("grid.json")
    assert [grid.steps for grid in layers] == [(Fraction(40, 16),), (Fraction(16, 7),)]
    assert all(grid.weights for grid in layers)
    assert "area" in said and "2 layers" in said


def test_a_pixel_size_counts_input_pixels_where_it_has_no_unit():
    grid = fp.make_grid((103, 30), pixel_size=(10, 10 / 3))
    assert (grid.output_size, grid.steps) == ((11, 9), (10, Fraction(10, 3)))
    with pytest.raises(fp.FracpoolError, match=r"width.*0\.5"):
        fp.make_grid((9, 9), pixel_size=(2, 0.5))


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--scheme area --seed 1", "area seed"),
        ("--scheme adaptive -u 0.5", "adaptive u"),
        ("--scheme adaptive --kernel-size 2", "adaptive kernel"),
        ("--scheme area --overlap", "area overlap"),
        ("--scheme adaptive --like paddle", "adaptive like"),
        ("--pixel-size 2 --seed 1", "area seed"),
        ("--pixel-size 2 --scheme adaptive", "pixel adaptive"),
        ("--pixel-size 2 -r 2", "pixel ratio"),
        ("--pixel-size 2 --like paddle", "pixel framework"),
        ("--pixel-size 2 --layers 2", "pixel layer"),
        ("--pixel-size 0", "pixel 0"),
    ],
)
def test_what_has_no_meaning_is_refused(fracpool, flags, named):
    error = fracpool(f"grid 9x9 {flags}", status=2).err
    assert set(named.split()) <= set(re.findall(r"\w+", error))
