"""Modes, class priorities and alpha, against loops over each window."""

import itertools
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

import fracpool_cli as fp
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.fractional.classes import count_classes
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.fractional.regions import ImageStatistics
from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.settings.operators import COLOUR, PoolSettings
from tests import cases, reference
from tests.cases import assert_same

pytestmark = pytest.mark.usefixtures("backend")


def windows(grid):
    """Each window's output position, and its places in row-major order."""
    for out in np.ndindex(grid.output_size):
        spans = [range(s[i], e[i]) for s, e, i in zip(grid.starts, grid.ends, out, strict=True)]
        yield out, list(itertools.product(*spans))


def slow(masks, grid, choose, nodata):
    """For `[N, *size, C]`, whose classes are whole pixels."""
    values = np.full((len(masks), *grid.output_size, masks.shape[-1]), nodata or 0, masks.dtype)
    index = np.full(values.shape, -1, np.int32)
    for mask, into, at in zip(masks, values, index, strict=True):
        totals = Counter(map(tuple, mask.reshape(-1, mask.shape[-1]).tolist()))
        for out, places in windows(grid):
            places = [place for place in places if set(mask[place].tolist()) != {nodata}]
            if found := [tuple(mask[place].tolist()) for place in places]:
                best = places[found.index(choose(found, totals))]
                into[out], at[out] = mask[best], np.ravel_multi_index(best, grid.input_size)
    return values, index


RULES = {
    "mode": ({"reduce": "mode"}, lambda found, _: max(found, key=Counter(found).get)),
    "rare": ({"priority": "rare"}, lambda found, totals: max(found, key=lambda c: (-totals[c], c))),
    "list": (
        {"priority": (2, 0, 3)},
        lambda found, _: max(found, key=lambda c: ({2: 3, 0: 2, 3: 1}.get(c[0], 0), c)),
    ),
}


@pytest.mark.parametrize("seed", range(90))
def test_classes_win_by_their_rule(seed):
    rng, rule = np.random.default_rng(seed), list(RULES)[seed % 3]
    size = tuple(rng.integers(1, [200, 25, 9][axes := seed // 3 % 3], axes + 1).tolist())
    channels = 3 if rule != "list" and rng.random() < 0.3 else 1
    dtype = cases.pick(rng, ["uint8", ">i2", "int64", "float32", "float16", "longdouble"])
    x = rng.integers(0, 2 if channels > 1 else 6, (2, *size, channels)).astype(dtype)
    grid, nodata = cases.grid(rng, size), cases.pick(rng, [None, 1])
    settings = PoolSettings(**RULES[rule][0], rank_by=COLOUR if channels > 1 else None)
    layout = f"N{['L', 'HW', 'DHW'][axes]}C"
    counts = {}
    count_classes(x, layout, settings, Missing(nodata), [0] * x.ndim, counts)
    pooler = Pooler(Layers((grid,)), layout, settings, True, ImageStatistics(counts))
    values, mask, _ = pooler.pool_whole(cases.stored(rng, x), nodata and Missing(nodata))
    expected = slow(x.astype(values.dtype), grid, RULES[rule][1], nodata)
    assert_same(values, expected[0])
    assert_same(mask, expected[1])
    alone = pooler._replace(masks=False).pool_whole(
        cases.stored(rng, x), nodata and Missing(nodata)
    )
    assert_same(alone.values, expected[0])


@pytest.mark.parametrize(
    ("dtype", "classes"),
    [
        ("uint8", 40),
        ("uint8", 200),
        ("int16", 700),
        ("uint32", 9),
        ("int64", 700),
        ("float32", 700),
    ],
)
@pytest.mark.parametrize("order", ["C", "F"])
def test_the_rarest_class_wins_in_a_large_mask_of_regions_and_noise(dtype, classes, order):
    rng = np.random.default_rng(0)
    x = rng.integers(1, classes, (30, 20)).repeat(30, 0).repeat(50, 1)
    x[400:440] = rng.integers(1, classes, (40, 1000))
    marks = rng.random(x.shape) < 0.3
    strength = x - classes * np.bincount(x[~marks], minlength=classes)[x]
    strength[marks] = -(1 << 40)
    best = strength.reshape(450, 2, 500, 2).max((1, 3))
    grid, missing = fp.make_grid(x.shape, ratio=2), Missing(where=marks)
    values, _, empty = cases.pool(x.astype(dtype, order), grid, "HW", missing, priority="rare")
    assert_same(empty, best == -(1 << 40))
    assert_same(values[~empty], (best % classes)[~empty].astype(dtype))


def test_both_zeros_are_one_class():
    x = np.array([0.0, 5, -0.0, 5, -0.0, 7], np.float32)
    assert fp.pool(x, fp.make_grid(6, 3), priority="rare", data_format="L").tolist() == [5, 5, 7]


@pytest.mark.parametrize("rule", [{"reduce": "mode"}, {"priority": "rare"}])
def test_nan_follows_its_policy_and_layers_trace_back(rule):
    x = np.array([4, 4, np.nan, 7, 3, 3, 3, 7], np.float32)
    layers = fp.make_grid(8, 2), fp.make_grid(2, 1)
    for policy, value, index in (
        ("propagate", np.nan, 2),
        ("omit", *{"reduce": (4, 0), "priority": (7, 3)}[min(rule)]),
    ):
        found = cases.pool(x, layers, "L", nan_policy=policy, return_mask=True, **rule)
        assert_same(found.values, np.array([value], np.float32))
        assert found.mask.tolist() == [index]


def with_alpha(x, grid, reduce):
    statistics = ImageStatistics(alpha=x.shape[2] - 1)
    pooler = Pooler(Layers((grid,)), "HWC", PoolSettings(reduce), False, statistics)
    return pooler.pool_whole(x).values


@pytest.mark.parametrize("reduce", ["max", "min", "mean", "sum"])
@pytest.mark.parametrize("seed", range(12))
def test_what_cannot_be_seen_does_not_count(seed, reduce):
    rng, dtype = np.random.default_rng(seed), ["uint8", "uint16"][seed % 2]
    top = np.iinfo(dtype).max
    x = rng.integers(0, cases.pick(rng, [4, top]), (11, 13, cases.pick(rng, [2, 4])), dtype)
    x[..., -1] = rng.choice([0, 0, 1, 3, top], x.shape[:2])
    grid = cases.grid(rng, x.shape[:2])
    found = with_alpha(x, grid, reduce)
    for out, places in windows(grid):
        pixels = [x[place].tolist() for place in places]
        seen = [pixel for pixel in pixels if pixel[-1]] or pixels
        if reduce == "mean":
            weights = [pixel[-1] or 1 for pixel in seen]
            sums = np.dot(weights, seen).tolist()[:-1]
            expected = [round(Fraction(total, sum(weights))) for total in sums]
            expected.append(round(Fraction(sum(pixel[-1] for pixel in pixels), len(pixels))))
        elif reduce == "sum":
            expected = np.sum([pixel if pixel[-1] else [0] * len(pixel) for pixel in pixels], 0)
            expected = expected.tolist()
        else:
            expected = getattr(np, reduce)(seen, 0).tolist()
        assert found[out].tolist() == expected


@pytest.mark.parametrize("seed", range(8))
def test_alpha_and_area_weights_multiply(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 256, (11, 13, 2), np.uint8)
    x[..., 1] = rng.choice([0, 1, 100, 255], x.shape[:2])
    grid, (grey, alpha) = cases.area_grid(rng, x.shape[:2]), np.moveaxis(x.astype(int), 2, 0)
    plain, weighted, cover, seen = (
        reference.totals(each, grid, "HW", mean).astype(float)
        for each, mean in (
            (grey, True),
            (grey * alpha, True),
            (alpha, True),
            (np.where(alpha > 0, grey, 0), False),
        )
    )
    expected = np.dstack([np.divide(weighted, cover, out=plain, where=cover > 0), cover])
    assert abs(with_alpha(x, grid, "mean") - expected).max() <= 0.501
    np.testing.assert_allclose(with_alpha(x, grid, "sum")[..., 0], seen, 1e-14)


def test_a_colour_that_alpha_weights_never_reads_as_missing():
    x = np.array([[[4, 100], [7, 200]]], np.uint8)
    statistics, layers = ImageStatistics(alpha=1), Layers((fp.make_grid((1, 2), 1),))
    pooler = Pooler(layers, "HWC", PoolSettings("mean"), False, statistics)
    assert pooler.pool_whole(x, Missing(6)).values.tolist() == [[[7, 150]]]


@pytest.mark.parametrize("classes", [2, 3, 5, 40])
@pytest.mark.parametrize("nodata", [None, 1])
def test_the_mode_of_large_windows(classes, nodata):
    x = np.random.default_rng(classes).integers(0, classes, (2, 60, 70, 1), np.uint8)
    grid = fp.make_grid((60, 70), (8, 9), seed=1)
    found = fp.pool(x, grid, reduce="mode", nodata=nodata, data_format="NHWC", return_mask=True)
    for ours, right in zip(found, slow(x, grid, RULES["mode"][1], nodata), strict=True):
        assert_same(ours, right)
