"""A Dask array gives lazy arrays that equal NumPy's, whatever its chunks."""

import warnings

import dask
import dask.array as da
import numpy as np
import pytest

import fracpool_cli as fp
from tests import cases
from tests.cases import pick
from tests.files.makers import noise

# Dask itself warns when it joins masked float16 chunks.
pytestmark = pytest.mark.filterwarnings("ignore:overflow:RuntimeWarning:numpy.ma.core")
DTYPES = [np.dtype(name) for name in ("bool", "uint8", "int16", "float16", "float32", "float64")]


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        yield


def chunked(rng, x):
    def cuts(length):
        inner = rng.permutation(length - 1)[: rng.integers(3)] + 1
        return tuple(np.diff([0, *sorted(inner), length]).tolist())

    return da.from_array(x, tuple(map(cuts, x.shape)), asarray=False)


def random_input(rng, dtype, layouts):
    layout = pick(rng, layouts)
    x = cases.values(rng, [rng.integers(1, 4 if a in "NC" else 12) for a in layout], dtype)
    nodata, where = cases.missing(rng, x)
    options = {"data_format": layout, "nodata": nodata}
    options["nan_policy"] = pick(rng, [None, None, "omit", "omit", "raise"])
    return x if where is None else np.ma.MaskedArray(x, where.copy()), options


def assert_agree(eager, lazy):
    """Both give the same arrays, or both refuse. True if they gave arrays."""
    try:
        expected = eager()
    except fp.FracpoolError:
        with pytest.raises(fp.FracpoolError):
            dask.compute(lazy())
        return False
    actual = lazy()
    if not isinstance(expected, tuple):
        actual, expected = [actual], [expected]
    for planned, computed, wanted in zip(actual, dask.compute(*actual), expected, strict=True):
        assert isinstance(planned, da.Array)
        assert (planned.shape, planned.dtype) == (wanted.shape, wanted.dtype)
        assert np.ma.isMaskedArray(computed) == np.ma.isMaskedArray(wanted)
        cases.assert_same(np.ma.getmaskarray(computed), np.ma.getmaskarray(wanted))
        cases.assert_same(np.ma.filled(computed, 0), np.ma.filled(wanted, 0))
    return True


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_pool(dtype):
    rng, agreed = np.random.default_rng(dtype.num), 0
    for _ in range(30):
        x, options = random_input(rng, dtype, cases.LAYOUTS)
        size = [n for n, a in zip(x.shape, options["data_format"], strict=True) if a not in "NC"]
        grids = [pick(rng, [cases.grid, cases.grid, cases.area_grid])(rng, size)]
        if rng.random() < 0.2:
            grids.append(cases.grid(rng, grids[0].output_size))
        options["reduce"] = pick(rng, ["max", "max", "min", "mean", "sum", "mode"])
        if options["reduce"] not in ("mean", "sum"):
            options["return_mask"] = rng.random() < 0.7
            options |= pick(rng, [{}, {}, {"rank_by": 0}, {"labels": True}])
        agreed += assert_agree(
            lambda: fp.pool(x, grids, **options),  # noqa: B023
            lambda: fp.pool(chunked(rng, x), grids, **options),  # noqa: B023
        )
    assert agreed > 12


@pytest.mark.parametrize("like", [None, "paddle", "torch", "tensorflow"])
def test_fractional_max_pool(like):
    rng, x = np.random.default_rng(0), noise((2, 3, 20, 24), "float32")
    options = {"kernel_size": 2} if like == "torch" else {}
    options |= {"seed": 5, "like": like, "return_mask": True}
    assert assert_agree(
        lambda: fp.fractional_max_pool2d(x, (10, 12), **options),
        lambda: fp.fractional_max_pool2d(chunked(rng, x), (10, 12), **options),
    )


def test_one_hot_masks_stay_one_hot():
    rng = np.random.default_rng(0)
    x = np.eye(5, dtype=np.uint8)[rng.choice(5, (20, 24), p=[0.8, 0.1, 0.05, 0.03, 0.02])]
    grid, options = fp.make_grid((20, 24), 7, seed=1), {"data_format": "HWC", "labels": True}
    assert assert_agree(
        lambda: fp.pool(x, grid, **options), lambda: fp.pool(da.from_array(x, 3), grid, **options)
    )


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_weldon(dtype):
    rng, agreed = np.random.default_rng(dtype.num), 0
    for _ in range(40):
        x, options = random_input(rng, dtype, [*cases.LAYOUTS, "NLNC"])
        layout = options["data_format"]
        ranks = rng.integers(0, 4, [n for n, a in zip(x.shape, layout, strict=True) if a != "C"])
        options["rank_by"] = pick(rng, [None, None, None, 0, ranks])
        options |= {"pad_short": rng.random() < 0.7, "return_mask": rng.random() < 0.7}
        options |= {"k": pick(rng, [1, 2, 5, 0.3]), "k_low": pick(rng, [None, None, 0, 3, 0.5])}
        function, lazy_options = pick(rng, [fp.weldon_pool, fp.weldon_score]), dict(options)
        if options["rank_by"] is ranks and rng.random() < 0.5:
            lazy_options["rank_by"] = chunked(rng, ranks)
        agreed += assert_agree(
            lambda: function(x, **options),  # noqa: B023
            lambda: function(chunked(rng, x), **lazy_options),  # noqa: B023
        )
    assert agreed > 15


def test_many_chunks_are_merged_in_rounds():
    x = noise((1, 60, 60), "uint8", 9)
    assert assert_agree(
        lambda: fp.weldon_pool(x, 7, data_format="CHW", return_mask=True),
        lambda: fp.weldon_pool(da.from_array(x, 3), 7, data_format="CHW", return_mask=True),
    )


class Store:
    """Notes each box that is read."""

    def __init__(self, values):
        self.values, self.boxes = values, []
        self.shape, self.dtype, self.ndim = values.shape, values.dtype, values.ndim

    def __getitem__(self, box):
        self.boxes.append(box)
        return self.values[box]


def test_nothing_is_read_until_asked_and_then_only_the_chunks_own_box():
    store = Store(noise((100, 100)))
    x = da.from_array(store, 10, name=False, meta=np.ndarray)
    values, _ = fp.fractional_max_pool2d(x, 40, return_mask=True, seed=1, data_format="HW")
    fp.weldon_pool(x, 3, return_mask=True, data_format="HW")
    fp.weldon_score(x, 0.1, nodata=0, data_format="HW")
    assert store.boxes == []
    values.blocks[5, 5].compute()
    assert 1 <= len(store.boxes) <= 4
    assert all(40 <= side.start < side.stop <= 70 for box in store.boxes for side in box)


def test_chunks_of_unknown_size_are_refused():
    x = da.arange(9)
    with pytest.raises(fp.FracpoolError, match="compute_chunk_sizes"):
        fp.weldon_pool(x[x > 2], 1, data_format="L")


def test_from_zarr_to_zarr_on_two_workers():
    from distributed import Client, LocalCluster

    x, grid = noise((3, 300, 410), "float32"), fp.make_grid((300, 410), ratio=2.3, seed=1)
    da.from_array(x, (1, 64, 100)).to_zarr("x.zarr")
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **local) as cluster, Client(cluster) as client:
        lazy = da.from_zarr("x.zarr")
        with dask.config.set(scheduler=client):
            fp.pool(lazy, grid, data_format="CHW").to_zarr("y.zarr")
            ranked = dask.compute(*fp.weldon_pool(lazy, 3, data_format="CHW", return_mask=True))
            classes = fp.pool(lazy > 0.9, grid, data_format="CHW", priority="rare").compute()
    cases.assert_same(da.from_zarr("y.zarr").compute(), fp.pool(x, grid, data_format="CHW"))
    cases.assert_same(classes, fp.pool(x > 0.9, grid, data_format="CHW", priority="rare"))
    expected = fp.weldon_pool(x, 3, data_format="CHW", return_mask=True)
    cases.assert_same(ranked[0], expected[0])
    cases.assert_same(ranked[1], expected[1])
