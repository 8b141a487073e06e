import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import fracpool_cli as fp


def with_nan():
    x = np.random.default_rng(0).random((2, 3, 9, 9), np.float32)
    x[..., ::4, ::3] = x[..., 1::4, ::3] = np.nan
    np.save("x.npy", x)
    return x


@pytest.mark.filterwarnings("ignore:Paddle gives")
@pytest.mark.parametrize(
    "flags",
    [
        "--like paddle --seed 1",
        "--like paddle --seed 1 --layers 2",
        "--like tensorflow --seed 1",
        "--like torch --seed 1 --kernel-size 2",
        "--like torch --scheme adaptive",
    ],
)
def test_a_loaded_grid_follows_the_framework_of_its_file(fracpool, flags):
    x, like = with_nan(), flags.split()[1]
    fracpool(f"pool x.npy -s 3 {flags} --mask --save-grid grid.json -o y.npy")
    loaded = fp.Grid.load("grid.json")
    for grid in (loaded, pickle.loads(pickle.dumps(loaded))):
        values, mask = fp.pool(x, grid, return_mask=True)
        np.testing.assert_array_equal(values, np.load("y.npy"), strict=True)
        np.testing.assert_array_equal(mask, np.load("y.mask.npy"), strict=True)
        np.testing.assert_array_equal(fp.pool_file("x.npy", grid=grid).values, values)
        assert fp.check(x, values, mask, grid=grid)
        (grid[0] if isinstance(grid, tuple) else grid).save("again.json")
        assert json.loads(Path("again.json").read_text())["like"] == like


def test_grids_of_two_frameworks_need_like(fracpool):
    fracpool("grid 9x9 -s 6 --like paddle --seed 1 --save-grid a.json")
    fracpool("grid 6x6 -s 3 --like tensorflow --seed 1 --save-grid b.json")
    x, grids = with_nan(), [fp.Grid.load("a.json"), fp.Grid.load("b.json")]
    with pytest.raises(fp.FracpoolError, match=r"paddle.*tensorflow"):
        fp.pool(x, grids)
    assert fp.pool(x, grids, like="torch", return_mask=True)[1].dtype == np.int64


def test_grids_for_each_plane_unpickle_from_the_module_that_they_had():
    grids = fp.make_grid((9, 9), 4, seed=1, planes=(1, 2))
    stored = pickle.dumps(grids, protocol=0)
    old = stored.replace(b"engine.grid\nPlaneGrids", b"engine.grids.planes\nPlaneGrids")
    assert old != stored and pickle.loads(old)[0, 1] == grids[0, 1]
