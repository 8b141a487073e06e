import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

import fracpool_cli as fp
from fracpool_cli.engine.grid import axes_of
from fracpool_cli.engine.grids.layers import receptive_fields, total_coverage
from fracpool_cli.engine.grids.schemes import AxisCut, Draw, cut_axis
from fracpool_cli.engine.grids.sizes import seed_matters
from fracpool_cli.engine.grids.windows import Windows
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.schemes import SCHEMES

RANDOM_SCHEMES = [name for name, row in SCHEMES.items() if row.is_random]


def windows(*args, **kwargs):
    grid = fp.make_grid(*args, **kwargs)
    return grid.starts[0].tolist(), grid.ends[0].tolist()


@pytest.fixture
def layers_of(fracpool):
    """The layers that the `grid` command makes."""

    def make(words):
        fracpool(f"grid {words} --save-grid grid.json")
        return fp.Grid.load("grid.json")

    return make


@pytest.mark.parametrize("scheme", ["paddle", "paddle-docs"])
def test_the_documented_example(scheme):
    assert windows(7, 5, random_u=0.3, scheme=scheme) == ([0, 1, 3, 4, 6], [1, 3, 4, 6, 7])


@pytest.mark.parametrize("scheme", RANDOM_SCHEMES)
def test_all_small_sizes_give_sound_windows(scheme):
    rng = np.random.default_rng(0)
    for n in range(2, 201):
        for m in range(1, n):
            u = [1e-9, 1 - 1e-9, 0.5, round(rng.uniform(0.001, 0.999), 3)][min(rng.integers(8), 3)]
            fixed = scheme == "torch" or (scheme in ("paddle", "random") and rng.random() < 0.5)
            kernel = int(rng.integers(1, n - m + 2)) if fixed else None
            starts, ends = cut_axis(
                SCHEMES[scheme], AxisCut(n, m, kernel, False), Draw(u, False, (n, m, 0))
            ).whole
            case = (n, m, kernel, u)
            assert len(starts) == m and starts[0] >= 0 and ends[-1] <= n, case
            assert (ends - starts).min() > 0 and (starts[1:] >= starts[:-1]).all(), case
            if kernel is None:
                assert ends[-1] == n and (starts[1:] == ends[:-1]).all(), case
            if kernel is None and scheme in ("random", "pseudorandom"):
                assert starts[0] == 0 and set((ends - starts).tolist()) <= {n // m, n // m + 1}, (
                    case
                )


def test_exact_schemes_follow_their_formula_with_the_typed_decimal():
    for n, m, u in [(10, 4, "0.2"), (32, 3, "0.9"), (100, 70, "0.7"), (30, 9, "0.3")]:
        edges = [min(n, math.ceil(Fraction(n, m) * (i + Fraction(u)) - 1)) for i in range(m + 1)]
        assert windows(n, m, random_u=float(u), scheme="paddle-docs") == (edges[:-1], edges[1:])


def test_paddles_faults_are_not_copied():
    assert windows(5, 3, random_u=0.75)[1][-1] == 5
    assert windows(11, 4, kernel_size=1, random_u=0.9)[0][-1] == 10
    (axis,) = axes_of(fp.make_grid(20_000_000, 14_000_000, random_u=0.3))
    assert (axis.widths, axis.covered) == ((1, 2), 20_000_000)


def test_one_output_with_a_kernel():
    assert windows(9, 1, kernel_size=3, seed=0) == ([0], [3])
    assert windows(9, 1, kernel_size=3, seed=0, scheme="random") == ([0], [3])
    assert windows(9, 1, kernel_size=3, seed=0, scheme="torch") == ([6], [9])


def test_overlap_extends_windows_and_copied_axes_ignore_it():
    assert windows(7, 5, random_u=0.3, overlap=True) == ([0, 1, 3, 4, 6], [2, 4, 5, 7, 7])
    for options in ({"overlap": True}, {"kernel_size": 9}):
        assert windows(3, 3, **options) == ([0, 1, 2], [1, 2, 3])


PINNED = {
    "paddle": [
        [0, 1, 3, 5, 7, 8, 10, 12, 13, 15],
        [0, 1, 3, 5, 6, 8, 10, 11],
        [0, 1, 3, 5, 6, 8],
        [0, 1, 3, 4, 6],
    ],
    "torch": [
        [0, 2, 3, 5, 7, 8, 10, 12, 13, 15],
        [0, 1, 3, 5, 6, 8, 9, 11],
        [0, 1, 3, 5, 6, 8],
        [0, 1, 3, 4, 6],
    ],
    "paddle-docs": [
        [1, 3, 5, 6, 8, 10, 11, 13, 15, 16],
        [1, 2, 4, 6, 7, 9, 11, 12],
        [1, 3, 4, 6, 8, 9],
        [0, 1, 3, 5, 6],
    ],
    "pseudorandom": [
        [0, 2, 4, 6, 8, 9, 11, 13, 14, 16],
        [0, 2, 4, 6, 7, 9, 10, 12],
        [0, 2, 4, 6, 7, 9],
        [0, 1, 3, 5, 6],
    ],
    "random": [
        [0, 2, 4, 6, 8, 10, 12, 13, 14, 16],
        [0, 1, 3, 5, 7, 8, 10, 11],
        [0, 2, 4, 5, 7, 9],
        [0, 2, 3, 4, 6],
    ],
}


@pytest.mark.parametrize("scheme", RANDOM_SCHEMES)
def test_a_seed_keeps_its_grid(layers_of, scheme):
    kernel = "--kernel-size 2" if scheme == "torch" else ""
    layers = layers_of(f"17x13 -r 1.6 {kernel} --scheme {scheme} --seed 7 --layers 2")
    assert [axis.tolist() for grid in layers for axis in grid.starts] == PINNED[scheme]


def test_only_paddle_shares_u_between_axes():
    assert len(set(fp.make_grid((50, 50), seed=1).random_u)) == 1
    assert len(set(fp.make_grid((50, 50), seed=1, scheme="pseudorandom").random_u)) == 2


def test_the_reported_seed_and_u_repeat_the_grid():
    grid = fp.make_grid((500, 300), scheme="pseudorandom")
    assert grid == fp.make_grid((500, 300), scheme="pseudorandom", seed=grid.seed)
    assert grid == fp.make_grid((500, 300), scheme="pseudorandom", random_u=grid.random_u)
    assert len({fp.make_grid(500).seed for _ in range(3)}) > 1


def test_random_has_no_favourite_positions_or_orders():
    grids = [fp.make_grid(8, 6, scheme="random", seed=seed) for seed in range(3000)]
    wide = np.array([grid.ends[0] - grid.starts[0] - 1 for grid in grids])
    orders = np.unique(wide, axis=0, return_counts=True)[1]
    assert len(orders) == math.comb(6, 2)
    assert stats.chisquare(orders).pvalue > 0.01
    assert stats.chisquare(wide.sum(0)).pvalue > 0.01


@pytest.mark.parametrize(
    ("n", "ratio", "m"), [(720, 0.7, 504), (10, "sqrt2", 7), (10, None, 7), (9, 1, 9), (3, 50, 1)]
)
def test_ratios(n, ratio, m):
    assert fp.make_grid(n, ratio=ratio).output_size == (m,)


def test_like_tensorflow_a_ratio_above_a_layers_length_is_refused(fracpool):
    assert fp.make_grid((5, 5), ratio=5, like="tensorflow", seed=1).output_size == (1, 1)
    assert (
        "ratio 3" in fracpool("grid 7x7 -r 3 --like tensorflow --seed 1 --layers 2", status=2).err
    )


def test_a_seed_keeps_its_u_for_each_plane():
    us = fp.make_grid((9, 9), scheme="pseudorandom", seed=7, planes=(1, 2)).random_u
    assert us.tolist() == [[[0.969614, 0.329817], [0.363974, 0.010587]]]
    assert us[0, 0, 0] == fp.make_grid(9, seed=7).random_u[0]


def test_layer_sizes(layers_of):
    assert layers_of("256x384 --layers 6")[-1].output_size == (32, 48)
    layers = layers_of("64x27 -s 8,none --layers 3")
    assert [grid.output_size for grid in layers] == [(32, 27), (16, 27), (8, 27)]


def test_coverage():
    assert fp.make_grid(100, 30, kernel_size=2, seed=0).coverage == 0.6
    assert fp.make_grid((100, 7), (30, 5), kernel_size=2, random_u=0.3).coverage == 0.6
    layers = [fp.make_grid(8, 4), fp.make_grid(4, 2, kernel_size=1, random_u=0.5)]
    assert total_coverage(layers) == 0.5
    assert receptive_fields(layers).starts[0].tolist() == [0, 6]


@pytest.mark.parametrize("scheme", RANDOM_SCHEMES)
def test_where_the_seed_is_said_not_to_matter_it_does_not(scheme):
    kernel = (2,) if scheme == "torch" else None
    for n, m in [(224, 112), (224, 158), (12, 4), (9, 1), (9, 9)]:
        options = {"kernel_size": kernel, "scheme": scheme}
        first, *others = {fp.make_grid(n, m, seed=seed, **options) for seed in range(20)}
        assert seed_matters([first], GridSettings((m,), **options)) == bool(others)


def test_a_grid_is_immutable_and_pickles():
    grid = fp.make_grid((9, 7), seed=2)
    assert pickle.loads(pickle.dumps(grid)) == grid
    with pytest.raises(AttributeError):
        grid.starts = ()
    with pytest.raises(ValueError, match="WRITEABLE"):
        grid.starts[0].flags.writeable = True


@pytest.mark.parametrize("scheme", ["paddle", "paddle-docs", "pseudorandom"])
def test_a_long_axis_knows_its_widths_without_a_survey(scheme):
    rng = np.random.default_rng(0)
    sizes = [(m * q + rest, m) for m in (40_000, 40_001) for q in (1, 3) for rest in (1, 2, m - 1)]
    sizes += [(80_000, 40_000), (55_555, 40_000), (10**12 // 16, 40_000)]
    for n, m in [*sizes * 4, (9_000_001, 9_000_000)]:
        options = {"random_u": float(rng.choice([1e-6, 0.3, 0.999999])), "scheme": scheme}
        (windows,) = axes_of(fp.make_grid(n, m, overlap=bool(rng.integers(2)), **options))
        surveyed = Windows.listed(n, *windows.whole)
        assert (windows.widths, windows.covered) == (surveyed.widths, surveyed.covered)
