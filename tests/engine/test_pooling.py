import tracemalloc

import numpy as np
import pytest

import fracpool_cli as fp
from fracpool_cli.engine import means, pooling, tiles
from fracpool_cli.engine.arrays.indices import Cutout
from fracpool_cli.engine.backends import passes, plans
from fracpool_cli.engine.strips import plan_strips
from fracpool_cli.settings.operators import PoolSettings
from tests import cases, reference
from tests.cases import assert_same


def pool_strips(x, layers, layout, settings, masks, budget):
    order, whole_pixels = tiles.memory_order(x), settings.rank_by is not None
    for box, source, parts, cutout in plan_strips(
        x.shape, order, layers, layout, whole_pixels, budget
    ):
        yield box, pooling.pool_block(x[source], parts, layout, settings, masks, cutout)


@pytest.fixture(autouse=True)
def fresh_plans():
    yield
    plans.plan_for.cache_clear()


@pytest.mark.parametrize("dtype", cases.DTYPES, ids=str)
@pytest.mark.parametrize("method", ["_by_offsets", "_by_tables", "_by_windows", None])
def test_every_method_equals_the_reference(dtype, method, monkeypatch):
    rng = np.random.default_rng([dtype.num, len(method or "")])
    if method:
        monkeypatch.setattr(plans, "cheapest_method", lambda *_: getattr(passes, method))
    for _ in range(25):
        monkeypatch.setattr(plans, "_TILE_ELEMENTS", cases.pick(rng, [8, 60, 10**6]))
        monkeypatch.setattr(tiles, "_LARGEST_RUN", cases.pick(rng, [1, 10**6]))
        monkeypatch.setattr(pooling, "_LARGEST_WINDOW", cases.pick(rng, [5, 10**6, 10**6]))
        x, grid, layout = cases.pooling_case(rng, dtype)
        reduce, policy = cases.pick(rng, ["max", "min"]), cases.pick(rng, ["propagate", "omit"])
        options = {"reduce": reduce, "nan_policy": policy, "data_format": layout}
        expected, expected_mask = reference.pool(x, grid, layout, reduce, policy)
        values, mask = fp.pool(x, grid, return_mask=True, **options)
        assert_same(mask, expected_mask)
        assert_same(values, expected)
        assert_same(fp.pool(x, grid, **options), expected)
        assert not np.shares_memory(values, x)


@pytest.mark.parametrize("dtype", cases.DTYPES, ids=str)
def test_means_equal_the_reference(dtype, monkeypatch):
    rng = np.random.default_rng(dtype.num)
    for _ in range(25):
        monkeypatch.setattr(means, "_TILE_ELEMENTS", cases.pick(rng, [8, 10**6]))
        monkeypatch.setattr(means, "_LARGEST_BLOCK", cases.pick(rng, [3, 10**6]))
        x, grid, layout = cases.pooling_case(rng, dtype)
        policy = cases.pick(rng, ["propagate", "omit"])
        actual = fp.pool(x, grid, reduce="mean", nan_policy=policy, data_format=layout)
        expected, _ = reference.pool(x, grid, layout, "mean", policy)
        assert actual.dtype.name == dtype.name
        if dtype.kind in "biu":
            assert_same(actual, expected)
        else:
            np.testing.assert_allclose(actual.astype(float), expected.astype(float), 1e-14, 1e-15)


def test_a_mean_of_huge_floats_does_not_overflow():
    x = np.array([1.7e308, 1.7e308, -1.7e308, -1.7e308, np.inf, 1])
    result = fp.pool(x, fp.make_grid(6, 3), reduce="mean", data_format="L")
    assert result.tolist() == [1.7e308, -1.7e308, np.inf]


@pytest.mark.parametrize("seed", range(60))
def test_layers_and_strips_trace_masks_to_the_input(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    budget = cases.pick(rng, [4, 30])
    monkeypatch.setattr(tiles, "_LARGEST_RUN", cases.pick(rng, [1, 10**6]))
    x, grid, layout = cases.pooling_case(rng, cases.pick(rng, cases.DTYPES))
    layers = [grid]
    for _ in range(rng.integers(3)):
        layers.append(cases.grid(rng, layers[-1].output_size))
    settings = PoolSettings(nan_policy=cases.pick(rng, ["propagate", "omit"]))
    expected = reference.pool_layers(x, layers, layout, "max", settings.nan_policy)
    joined = [np.zeros_like(part) for part in expected]
    for box, strip in pool_strips(x, layers, layout, settings, True, budget):
        joined[0][box], joined[1][box] = strip
    for result in (joined, pooling.pool_array(x, layers, layout, settings, True)):
        assert_same(result[0], expected[0])
        assert_same(result[1], expected[1])


@pytest.mark.parametrize("layout", ["HWC", "CHW"])
@pytest.mark.parametrize("rank_by", [1, "luma"])
def test_rank_by_keeps_whole_pixels(layout, rank_by, monkeypatch):
    image = np.random.default_rng(0).integers(0, 256, (11, 14, 3), np.uint8)
    grid = fp.make_grid((11, 14), (4, 9), seed=1)
    key = image[..., 1] if rank_by == 1 else image.astype(int) @ [299, 587, 114]
    winners = reference.pool(key, grid, "HW")[1]
    order = ["HWC".index(letter) for letter in layout]
    x = image.transpose(order).copy()
    expected = image.reshape(-1, 3)[winners].transpose(order)
    values, mask = fp.pool(x, grid, rank_by=rank_by, return_mask=True, data_format=layout)
    assert_same(values, expected)
    assert_same(mask, np.dstack([winners] * 3).transpose(order))
    for box, strip in pool_strips(x, [grid], layout, PoolSettings(rank_by=rank_by), False, 50):
        assert_same(strip.values, expected[box])


def test_a_window_with_no_rank_is_nan_in_every_channel():
    x = np.array([[np.nan, 1], [np.nan, 2], [5, 3], [6, np.nan]])
    options = {"rank_by": 0, "nan_policy": "omit", "data_format": "LC", "return_mask": True}
    values, mask = fp.pool(x, fp.make_grid(4, 2), **options)
    assert_same(values, np.array([[np.nan, np.nan], [6, np.nan]]))
    assert mask.tolist() == [[-1, -1], [3, 3]]


def test_masks_widen_only_where_int32_would_overflow():
    x, grid = np.array([[1, 9], [3, 4]], np.uint8), fp.make_grid((2, 2), 1)
    for side, dtype in ((40_000, np.int32), (70_000, np.int64)):
        cutout = Cutout((side, side), (side - 2, side - 2))
        mask = pooling.pool_block(x, [grid], "HW", PoolSettings(), True, cutout).mask
        assert (mask.dtype, mask.item()) == (dtype, side * (side - 1) - 1)


@pytest.mark.parametrize(("out", "kernel"), [(1, None), (224, None), (2000, 101), (2121, None)])
def test_one_bright_pixel_survives_and_unpools_to_its_place(out, kernel):
    rng = np.random.default_rng(out)
    places = [(0, 0), (2999, 3999), tuple(rng.integers((3000, 4000)))]
    for y, x in places[2:] if kernel else places:
        image = np.zeros((3000, 4000), np.uint8)
        image[y, x] = 255
        options = {"seed": 3, "data_format": "HW", "return_mask": True}
        values, mask = fp.fractional_max_pool2d(image, out, kernel, **options)
        restored = fp.unpool(values, mask, (3000, 4000), data_format="HW")
        assert np.flatnonzero(restored).tolist() == [y * 4000 + x]


@pytest.mark.parametrize(
    ("shape", "layout", "out"),
    [((8000, 8000), "HW", None), ((8000, 8000), "HW", 1), ((4000, 128, 128), "CHW", None)],
)
def test_strips_take_a_small_part_of_the_inputs_memory(shape, layout, out):
    x = np.broadcast_to(np.float64(1), shape)
    grid = fp.make_grid(shape[-2:], out, seed=0)
    tracemalloc.start()
    count = sum(
        s.mask.size for _, s in pool_strips(x, [grid], layout, PoolSettings(), True, 1 << 22)
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == np.prod(shape[:-2] + grid.output_size)
    assert peak < x.nbytes / 3
