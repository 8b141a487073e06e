import itertools
import tracemalloc

import numpy as np
import pytest

import fracpool_cli as fp
from fracpool_cli.engine.arrays.indices import Cutout
from fracpool_cli.engine.arrays.layouts import pooled_size
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.fractional.regions import plan_strips
from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.settings.memory import strip_elements
from fracpool_cli.settings.operators import PoolSettings
from tests import cases, reference
from tests.cases import assert_same, assert_same_bits


def random_options(rng, reduce=None):
    reduce = reduce or cases.pick(rng, ["max", "min", "mode"])
    return {"reduce": reduce, "nan_policy": cases.pick(rng, ["propagate", "omit"])}


@pytest.fixture
def check_winners(each_backend):
    """On each backend, with and without a mask, the winners are those of the reference."""

    def check(x, layers, layout, options, missing):
        right, right_mask = reference.pool_layers(x, layers, layout, *options.values(), *missing)
        if cases.only_copies(layers):
            right = x
        for _ in each_backend():
            for masks in (True, False):
                found = cases.pool(x, layers, layout, missing, return_mask=masks, **options)
                if masks:
                    assert_same(found.mask, right_mask)
                assert_same_bits(found.values, right)
                assert not np.shares_memory(found.values, x)
                if missing.where is not None:
                    assert_same(found.empty, right_mask < 0)

    return check


@pytest.mark.parametrize("dtype", cases.DTYPES, ids=str)
def test_winners_equal_the_reference(check_winners, dtype):
    rng = np.random.default_rng(dtype.num)
    for _ in range(60):
        x, grid, layout = cases.pooling_case(rng, dtype)
        layers = [grid, cases.grid(rng, grid.output_size)][: cases.pick(rng, [1, 1, 2])]
        check_winners(x, layers, layout, random_options(rng), cases.missing(rng, x))


@pytest.mark.parametrize("layout", ["NNCHW", "NDNHW"])
def test_a_files_layout_may_keep_several_axes(backend, layout):
    rng = np.random.default_rng(0)
    for dtype in cases.DTYPES:
        x, grid, _ = cases.pooling_case(rng, dtype, [layout])
        options = random_options(rng)
        found = cases.pool_in_strips(x, [grid], layout, Missing(), x.size, True, **options)
        values, mask = reference.pool(x, grid, layout, *options.values())
        assert_same(found.values, values)
        assert_same(found.mask, mask)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float16", "float32", "int64"])
def test_every_width_around_a_vectors(check_winners, dtype):
    rng = np.random.default_rng(np.dtype(dtype).num)
    for n in range(2, 70):
        for shape in ((6, n, cases.pick(rng, [1, 1, 3])), (3, 3, n)):
            size = shape[0] * 5 // 7, shape[1] * 5 // 7
            x = cases.values(rng, shape, np.dtype(dtype))
            grid = fp.make_grid(shape[:2], size, seed=n, overlap=n % 3 == 0)
            check_winners(x, [grid], "HWC", random_options(rng), cases.missing(rng, x))


@pytest.mark.parametrize("nans", [0, 1, 60])
@pytest.mark.parametrize("layouts", [("CHW", "NCL", "DHW"), ("NHWC", "NLC", "HWC", "LC")], ids=str)
def test_float32_windows_of_at_most_2_by_2_at_every_width(check_winners, layouts, nans):
    rng = np.random.default_rng(nans)
    choices = np.array([-np.inf, -1, -1e-45, -0.0, 0.0, 1e-45, 1, np.inf], np.float32)
    for n in range(3, 70):
        layout = cases.pick(rng, layouts)
        x = rng.choice(choices[rng.integers(4) :][:5], (*rng.integers(2, 6, len(layout) - 1), n))
        odd = rng.choice(np.array([0x7FC0_0000, 0xFFC0_0001, 0x7FC0_0002], np.uint32), nans)
        x.view(np.uint32).flat[rng.integers(x.size, size=nans)] = odd
        size = pooled_size(x.shape, layout)
        kernel, ratio = cases.pick(rng, [(None, 1.41), (None, 1.1), (2, 1.41), (2, 4), (1, 3)])
        out = [max(1, min(int(m / ratio), m - 1)) for m in size]
        grid = fp.make_grid(size, out, kernel_size=kernel, seed=n)
        for reduce in ("max", "min"):
            check_winners(x, [grid], layout, random_options(rng, reduce), Missing())


@pytest.mark.parametrize("dtype", cases.FLOATS, ids=str)
@pytest.mark.parametrize(("reduce", "rest"), [("max", -1), ("max", 1), ("min", -1), ("min", 1)])
def test_the_first_of_two_zeros_wins_or_both_lose(backend, dtype, reduce, rest):
    grid = fp.make_grid((9, 3000), (3, 1000), kernel_size=3, scheme="torch", seed=0)
    for row, zeros in itertools.product((0, 7), ([-0.0, 0.0], [0.0, -0.0], [-0.0, -0.0])):
        x = np.full((9, 3000), rest, dtype)
        x[row : row + 2, 2999] = zeros
        expected = np.full((3, 1000), rest, dtype)
        if (reduce == "max") == (rest < 0):
            expected[row // 3, 999] = zeros[0]
        for masks in (False, True):
            found = cases.pool(x, grid, "HW", reduce=reduce, return_mask=masks)
            assert_same_bits(found.values, expected)


@pytest.mark.parametrize("channels", [1, 9])
def test_float32_masks_count_past_32_bits(backend, channels):
    x = np.random.default_rng(0).standard_normal((7, 30, channels), np.float32)
    x, layout = (x, "HWC") if channels > 1 else (x[..., 0], "HW")
    grid, cutout = fp.make_grid((7, 30), seed=0), Cutout((2**31, 30), (2**30, 0))
    mask = cases.pool_strip(x, [grid], layout, PoolSettings(), True, cutout).mask
    near = reference.pool_layers(x, [grid], layout, "max", "propagate")[1]
    assert_same(mask, near.astype(np.int64) + 30 * 2**30)


@pytest.mark.parametrize("seed", range(12))
def test_wide_and_overlapping_windows_equal_the_reference(check_winners, seed):
    rng = np.random.default_rng(seed)
    shape, layout = [((300,), "L"), ((150, 9), "LC"), ((24, 40), "HW")][seed % 3]
    x = cases.stored(rng, cases.values(rng, shape, cases.pick(rng, cases.DTYPES)))
    size = shape[: len(layout.strip("C"))]
    grid = fp.make_grid(size, [n // 3 for n in size], kernel_size=[n // 2 for n in size], seed=1)
    for layers in ([grid], [cases.grid(rng, size)], [fp.make_grid(size, 2, seed=1)]):
        check_winners(x, layers, layout, random_options(rng), cases.missing(rng, x))


@pytest.mark.parametrize(
    ("size", "out", "kernel"),
    [
        ((900, 1100), (5, 7), (700, 600)),
        ((900, 1100), (1, 2), None),
        ((3, 600_000), (1, 2), None),
        ((2_000_000,), (9,), (1_500_000,)),
        ((1_000_000,), (500_000,), (400_000,)),
        ((1500, 1500), (1100, 1000), (9, 40)),
    ],
)
def test_windows_larger_than_a_tile_keep_their_first_winner(backend, size, out, kernel):
    rng = np.random.default_rng(0)
    x = np.minimum(rng.standard_normal(size, np.float32), 4).round(1)
    grid, layout = fp.make_grid(size, out, kernel_size=kernel, seed=1), "HW"[: len(size)]
    values, mask, _ = cases.pool(x, grid, layout, return_mask=True)
    assert_same(cases.pool(x, grid, layout).values, values)
    for at in map(tuple, rng.integers(out, size=(20, len(out)))):
        corner = [starts[i] for starts, i in zip(grid.starts, at, strict=True)]
        window = x[*map(slice, corner, [ends[i] for ends, i in zip(grid.ends, at, strict=True)])]
        first = np.add(corner, np.unravel_index(window.argmax(), window.shape))
        assert (values[at], mask[at]) == (window.max(), np.ravel_multi_index(first, size))


@pytest.mark.parametrize("layout", ["L", "LC", "HW", "CHW"])
@pytest.mark.parametrize("absent", ["nothing", "nan", "value", "marks"])
def test_many_very_long_windows_equal_the_reference_of_each(backend, layout, absent):
    rng, n, kernel = np.random.default_rng(len(layout)), 600_000, 270_000
    shape = {"L": (n,), "LC": (n, 2), "HW": (n, 2), "CHW": (1, 2, n)}[layout]
    long = shape.index(n)
    # Ties, and slopes that put winners at a window's head, in its middle and at its tail.
    wave = np.abs(np.arange(n) % 400_000 - 200_000).reshape([m if m == n else 1 for m in shape])
    x = (wave // 3 + rng.integers(3, size=shape)).astype(np.float32)
    gone = (rng.random(shape) < 0.3) | (np.indices(shape)[long] > 300_000)
    x[gone] = {"nan": np.nan, "value": 1e9}.get(absent, x[gone])
    missing = Missing(1e9 if absent == "value" else None, gone if absent == "marks" else None)
    size = shape[-2:] if "H" in layout else (n,)
    out, kernels = ([m if each == n else 1 for each in size] for m in (140_001, kernel))
    grid = fp.make_grid(size, out, kernel_size=kernels, seed=1)
    starts, ends = grid.starts[size.index(n)], grid.ends[size.index(n)]
    options = {"reduce": cases.pick(rng, ["max", "min"]), "nan_policy": "omit"}
    values, mask, empty = cases.pool(x, grid, layout, missing, return_mask=True, **options)
    assert_same_bits(cases.pool(x, grid, layout, missing, **options).values, values)
    keys = x if options["reduce"] == "max" else -x
    keys = keys if absent == "nothing" else np.where(gone, -np.inf, keys)
    for at in map(tuple, rng.integers(values.shape, size=(60, len(shape)))):
        line = keys[*at[:long], starts[at[long]] : ends[at[long]], *at[long + 1 :]]
        winner = (*at[:long], starts[at[long]] + line.argmax(), *at[long + 1 :])
        place = np.ravel_multi_index(winner[-2:], size) if "H" in layout else winner[0]
        assert mask[at] == (place if line.max() > -np.inf else -1)
        assert mask[at] < 0 or values[at] == x[winner]
    assert absent == "nothing" or (mask < 0).any()
    assert absent != "marks" or np.array_equal(empty, mask < 0)


@pytest.mark.parametrize("seed", range(60))
def test_layers_and_strips_trace_masks_to_the_input(backend, seed):
    rng = np.random.default_rng(seed)
    budget = cases.pick(rng, [4, 30])
    x, grid, layout = cases.pooling_case(rng, cases.pick(rng, cases.DTYPES))
    layers = [grid]
    for _ in range(rng.integers(3)):
        layers.append(cases.grid(rng, layers[-1].output_size))
    options = random_options(rng)
    values, mask = reference.pool_layers(x, layers, layout, *options.values())
    whole = cases.pool(x, layers, layout, return_mask=True, **options)
    for result in (
        whole,
        cases.pool_in_strips(x, layers, layout, Missing(), budget, True, **options),
    ):
        assert_same(result.values, values)
        assert_same(result.mask, mask)


@pytest.mark.parametrize("layout", ["HWC", "CHW"])
@pytest.mark.parametrize("rank_by", [1, "luma"])
def test_rank_by_keeps_whole_pixels(backend, layout, rank_by):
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
    streamed = cases.pool_in_strips(x, [grid], layout, Missing(), 50, rank_by=rank_by)
    assert_same(streamed.values, expected)


def test_a_window_with_no_rank_is_nan_in_every_channel(backend):
    x = np.array([[np.nan, 1], [np.nan, 2], [5, 3], [6, np.nan]])
    options = {"rank_by": 0, "nan_policy": "omit", "data_format": "LC", "return_mask": True}
    values, mask = fp.pool(x, fp.make_grid(4, 2), **options)
    assert_same(values, np.array([[np.nan, np.nan], [6, np.nan]]))
    assert mask.tolist() == [[-1, -1], [3, 3]]


def test_masks_widen_only_where_int32_would_overflow(backend):
    x, grid = np.array([[1, 9], [3, 4]], np.uint8), fp.make_grid((2, 2), 1)
    for side, dtype in ((40_000, np.int32), (70_000, np.int64)):
        cutout = Cutout((side, side), (side - 2, side - 2))
        mask = cases.pool_strip(x, [grid], "HW", PoolSettings(), True, cutout).mask
        assert (mask.dtype, mask.item()) == (dtype, side * (side - 1) - 1)


@pytest.mark.parametrize(("out", "kernel"), [(1, None), (224, None), (2000, 101), (2121, None)])
def test_one_bright_pixel_survives_and_unpools_to_its_place(backend, out, kernel):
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
def test_strips_take_a_small_part_of_the_inputs_memory(backend, shape, layout, out):
    x = np.broadcast_to(np.float64(1), shape)
    grid = fp.make_grid(shape[-2:], out, seed=0)
    tracemalloc.start()
    pooler, count = Pooler(Layers((grid,)), layout, PoolSettings(), True), 0
    for strip in plan_strips(shape, range(x.ndim), [grid], layout, False, strip_elements()):
        count += pooler.pool_strip(x[strip.source], strip, None).mask.size
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == np.prod(shape[:-2] + grid.output_size)
    assert peak < x.nbytes / 3


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_values_and_mask_of_a_middling_input_are_apart(backend, dtype):
    x = np.random.default_rng(0).integers(0, 200, (3, 5, 301, 203)).astype(dtype)
    values, mask = fp.fractional_max_pool2d(x, (211, 143), seed=1, return_mask=True)
    expected = np.take_along_axis(x.reshape(3, 5, -1), mask.reshape(3, 5, -1), 2)
    mask[...] = -1
    assert_same(values, expected.reshape(values.shape))
    assert values.flags.aligned and mask.flags.aligned
