import re

import numpy as np
import pytest

import fracpool_cli as fp
from tests.checking.kernels import boundaries, pool, windows

H, W, U = 17, 23, (0.3, 0.8)
SIZE = (12, 15)
NOISE = np.random.default_rng(0).standard_normal((2, 3, H, W)).astype(np.float32)
TIED = np.rint(NOISE)
HOLED = np.where(np.random.default_rng(1).random(NOISE.shape) < 0.1, np.nan, NOISE)
ROWS, COLUMNS = (windows(boundaries(n, m, u)) for n, m, u in zip((H, W), SIZE, U, strict=True))


def one_boundary_late(x):
    cuts = boundaries(H, SIZE[0], U[0])
    cuts[next(i for i in range(3, 11) if cuts[i + 1] - cuts[i] == 2)] += 1
    return pool(x, windows(cuts), COLUMNS)


def documented_formula(x):
    axes = zip((H, W), SIZE, U, strict=True)
    cuts = [[min(n, int(np.ceil(n / m * (i + u) - 1))) for i in range(m + 1)] for n, m, u in axes]
    return pool(x, *map(windows, cuts))


def swapped_u(x):
    return pool(x, windows(boundaries(H, SIZE[0], U[1])), windows(boundaries(W, SIZE[1], U[0])))


def channels_last(x):
    """Takes the buffers of an NCHW program for NHWC."""
    results = pool(x.reshape(2, H, W, 3).transpose(0, 3, 1, 2), ROWS, COLUMNS)
    return [each.transpose(0, 2, 3, 1).reshape(each.shape) for each in results]


def with_options(**options):
    return lambda x: pool(x, ROWS, COLUMNS, **options)


WRONG = {
    "inclusive ends": (
        NOISE,
        lambda x: pool(x, *([(a, b + 1) for a, b in axis] for axis in (ROWS, COLUMNS))),
        r"window: height: every start is off by \+0, and every end by \+1; width: every",
    ),
    "all one late": (
        NOISE,
        lambda x: pool(x, ROWS, [(a + 1, b + 1) for a, b in COLUMNS]),
        r"window: width: every start is off by \+1, and every end by \+1$",
    ),
    "one boundary": (
        NOISE,
        one_boundary_late,
        "window: height: window 2 is .:5, not .:4, window 3 is 5:6, not 4:6$",
    ),
    "last window early": (
        NOISE,
        lambda x: pool(x, ROWS, [*COLUMNS[:-1], (COLUMNS[-1][0] - 1, W - 1)]),
        "window: width: window 14 is 20:22, not 21:23$",
    ),
    ">=": (TIED, with_options(wins=lambda new, best: new >= best), "ties: .*last element"),
    "skips NaN": (HOLED, with_options(wins=lambda new, best: new > best), "nan: NaN is passed"),
    "first NaN sticks": (
        HOLED,
        with_options(start=None, wins=lambda new, best: new > best),
        "nan: .*first element",
    ),
    "min for max": (
        NOISE,
        with_options(start=None, wins=lambda new, best: new < best),
        "reduce: .*minimum, not its maximum",
    ),
    "last NaN": (
        HOLED,
        with_options(wins=lambda new, best: new > best or new != new),
        "nan: .*names the last",
    ),
    "starts at 0": (NOISE, with_options(start=0), "zero-start"),
    "starts at -1": (NOISE - 1, with_options(start=-1), "zero-start: .*at -1"),
    "starts at FLT_MIN": (NOISE, with_options(start=2.0**-126), "zero-start: .*FLT_MIN"),
    "column-major result": (
        NOISE,
        lambda x: [each.mT.reshape(each.shape) for each in pool(x, ROWS, COLUMNS)],
        "swapped-axes: their result is laid out as NCWH",
    ),
    "the documentation": (NOISE, documented_formula, "scheme: .*paddle-docs"),
    "u swapped": (NOISE, swapped_u, "draw: .*0.7648 to 0.8235 .height., 0.2728 to 0.3181"),
    "mask by columns": (
        NOISE,
        with_options(index=lambda n, c, y, x, *_: x * H + y),
        "swapped-axes: .*column by column",
    ),
    "NHWC buffers": (NOISE, channels_last, "layout: .*read as NHWC"),
    "NHWC result": (
        NOISE,
        lambda x: [each.transpose(0, 2, 3, 1) for each in pool(x, ROWS, COLUMNS)],
        "layout: .*laid out as NHWC",
    ),
    "mask in the tensor": (
        NOISE,
        with_options(index=lambda n, c, y, x, *_: ((n * 3 + c) * H + y) * W + x),
        "mask-base: .*whole tensor",
    ),
    "mask from 1": (NOISE, with_options(index=lambda n, c, y, x, *_: y * W + x + 1), "mask-base"),
    "mask in the window": (
        NOISE,
        with_options(index=lambda n, c, y, x, top, left: (y - top) * 2 + x - left),
        "mask-base: .*within each window",
    ),
    "half precision": (
        NOISE,
        lambda x: pool(x.astype(np.float16).astype(np.float32), ROWS, COLUMNS),
        "rounding: .*float16",
    ),
}


def check(x, *theirs, **options):
    return fp.check(x, *theirs, **{"output_size": SIZE, "random_u": U} | options)


def best_cause(found):
    return next((f"{cause}: {how}" for cause, how in found.explanations.items()), "")


@pytest.mark.parametrize("x", [NOISE, TIED, HOLED])
def test_a_right_kernel_agrees(x):
    found = check(x, *pool(x, ROWS, COLUMNS))
    assert found
    assert (found.causes, found.first, found.wrong_values.sum()) == ([], None, 0)


@pytest.mark.parametrize("name", WRONG)
def test_each_wrong_kernel_gets_its_cause(name):
    x, kernel, expected = WRONG[name]
    values, mask = kernel(x)
    found = check(x, values, mask)
    assert not found
    assert re.match(expected, best_cause(found)), found
    cause = expected.split(":")[0]
    assert set(found.causes) <= ({"window", "scheme"} if cause in ("window", "scheme") else {cause})
    if not (alone := check(x, values)):
        assert alone.causes[0] == found.causes[0]


@pytest.mark.parametrize(
    "name",
    [
        *("NHWC buffers", "NHWC result", "column-major result", "skips NaN", "starts at FLT_MIN"),
        *("min for max", "mask from 1", ">=", "half precision"),
    ],
)
def test_a_mistake_does_not_hide_the_grid(name):
    x, kernel, expected = WRONG[name]
    assert re.match(expected, best_cause(fp.check(x, *kernel(x))))


def test_ties_among_minima():
    theirs = pool(TIED, ROWS, COLUMNS, start=np.inf, wins=lambda new, best: new <= best)
    assert re.match("ties: .*last element, as", best_cause(check(TIED, *theirs, reduce="min")))


def test_a_miscounted_mask_does_not_hide_another_mistake():
    theirs = pool(NOISE, ROWS, COLUMNS, start=None, index=lambda n, c, y, x, *_: y * W + x + 1)
    wrong = documented_formula(NOISE)
    assert check(NOISE, wrong[0], wrong[1] + 1).causes == ["scheme", "mask-base"]
    assert check(NOISE, *theirs).causes == ["mask-base"]


def test_boundaries_in_float64_are_those_of_a_neighbouring_u():
    x = np.random.default_rng(2).random((2, 2, 5, 30), np.float32)
    u = next(
        u for u in np.arange(1, 100) / 100 if boundaries(30, 18, u) != boundaries(30, 18, u, float)
    )
    theirs = pool(x, windows(range(6)), windows(boundaries(30, 18, u, float)))
    found = check(x, *theirs, output_size=(5, 18), random_u=u)
    assert found.causes == ["draw"]
    ends = map(float, re.findall(r"0\.\d+", found.explanations["draw"]))
    assert min(abs(end - u) for end in ends) < 1e-3


@pytest.mark.parametrize("x", [NOISE, TIED, HOLED])
def test_noise_has_no_cause(x):
    rng, right = np.random.default_rng(3), pool(x, ROWS, COLUMNS)[0]
    spoilt = right.copy()
    spoilt[1, 2, 3, 4] = 77
    for theirs in (rng.standard_normal(right.shape), rng.permuted(right), right + 1e-3, spoilt):
        for found in (check(x, theirs), fp.check(x, theirs)):
            assert (found.agree, found.causes) == (False, [])
            assert "none fits" in str(found)


def test_the_report_shows_where_and_the_first_window():
    x = np.array([[1, 2, 3], [-4, -5, 6], [7, 8, 9]])
    grid = fp.Grid.from_boundaries([[0, 1, 2, 3], [0, 2, 3]])
    found = fp.check(
        x, [[2, 3], [0, 6], [8, 9]], [[1, 2], [-1, 5], [7, 8]], grid=grid, data_format="HW"
    )
    assert str(found).splitlines() == [
        "differ: 1 of 6 values (by up to 4) and 1 mask entries",
        "where: all in row 1; all in column 0",
        "first: at [1, 0], whose window is rows 1:2, columns 0:2",
        "  [[-4  -5]]",
        "  ours   -4, mask 3 = (1, 0)",
        "  theirs 0, mask -1",
        "cause: zero-start: the running maximum began at 0",
    ]


def test_tolerance_is_for_values_alone():
    values, mask = pool(NOISE, ROWS, COLUMNS)
    assert not check(NOISE, values * 1.001, rtol=1e-4)
    assert check(NOISE, values * 1.001, mask, rtol=2e-3)
    assert check(NOISE, values + 0.5, atol=0.51)
    assert not check(NOISE, values, mask + 1, atol=9)
    assert not fp.check([np.inf], [1e300], rtol=1, atol=1, seed=0, data_format="L")
    assert not fp.check([2**62 + 1], [2**62], seed=0, data_format="L")


def test_means_that_are_rounded_otherwise():
    x = (NOISE * 50).astype(np.int32)
    sums = [[x[..., a:b, c:d].mean((2, 3)) for c, d in COLUMNS] for a, b in ROWS]
    means = np.transpose(sums, (2, 3, 0, 1))
    assert check(x, np.rint(means), reduce="mean")
    assert (
        best_cause(check(x, means.astype(int), reduce="mean")) == "rounding: the mean was truncated"
    )


def test_another_frameworks_seed_or_size():
    x = NOISE[..., :18]
    theirs = fp.fractional_max_pool2d(x, 9, 2, like="torch", seed=5)
    found = fp.check(x, theirs, kernel_size=2, seed=5)
    assert re.match("scheme: .*scheme torch", best_cause(found))
    theirs = fp.fractional_max_pool2d(x, 11, like="tensorflow", seed=5)
    assert re.match("scheme: .*scheme random", best_cause(fp.check(x, theirs, seed=5)))
    larger = fp.fractional_max_pool2d(x, (12, 13), random_u=0.3)
    assert fp.check(x, larger, ratio=1.44, random_u=0.3).causes == ["rounding"]


def ranked(x, k, reverse_ties=False):
    """Each side's values and indices as `[N, C, k]`."""
    series, last = x.transpose(0, 2, 1), x.shape[1] - 1
    keys = series[..., ::-1] if reverse_ties else series
    orders = [np.argsort(sign * keys, kind="stable")[..., :k] for sign in (-1, 1)]
    orders = [last - order if reverse_ties else order for order in orders]
    return [(np.take_along_axis(series, order, 2), order) for order in orders]


def rows(*sides):
    return [np.hstack([side[part].reshape(2, -1) for side in sides]) for part in (0, 1)]


BAGS = NOISE[:, :, 0].transpose(0, 2, 1).copy()
HIGH, LOW = ranked(BAGS, 4)


@pytest.mark.parametrize(
    ("x", "theirs", "cause"),
    [
        (BAGS, rows(HIGH, LOW), None),
        (BAGS, rows(LOW, HIGH), "order"),
        (BAGS, rows(HIGH, [each[..., ::-1] for each in LOW]), "order"),
        (BAGS, [np.dstack(pair) for pair in zip(HIGH, LOW, strict=True)], "order"),
        (BAGS, rows(*([each.mT for each in side] for side in (HIGH, LOW))), "order"),
        (BAGS.round(), rows(*ranked(BAGS.round(), 4, reverse_ties=True)), "ties"),
        (BAGS, rows(*ranked(BAGS.reshape(2, 3, -1).mT, 4)), "layout"),
        (BAGS, [rows(HIGH, LOW)[0], rows(HIGH, LOW)[1] + 1], "mask-base"),
        (BAGS + 9, rows(ranked(BAGS + 9, 4)[0], (0 * LOW[0], 0 * LOW[1] - 1)), "zero-start"),
        (
            np.where(BAGS > 1, np.nan, BAGS),
            rows(*ranked(np.where(BAGS > 1, np.nan, BAGS), 4)),
            "nan",
        ),
        (BAGS, [rows(HIGH, LOW)[0].astype(np.float16)], "rounding"),
        (BAGS, rows(HIGH, (-LOW[0], LOW[1])), "negated"),
        (BAGS, [rows(HIGH, LOW)[0] * [[1], [0]]], "unwritten"),
    ],
)
def test_weldon_causes(x, theirs, cause):
    found = fp.check(x, *theirs, k=4)
    assert (found.agree, found.causes) == (cause is None, [cause] if cause else [])


def test_weldon_scores_and_noise():
    scores = (HIGH[0].mean(2) + 0.5 * LOW[0].mean(2)) / 2
    assert fp.check(BAGS, scores, k=4, alpha=0.5, atol=1e-6)
    for found in (fp.check(BAGS, scores + 1, k=4, alpha=0.5), fp.check(BAGS, BAGS[:, :8], k=4)):
        assert (found.agree, found.causes) == (False, [])


def test_weldon_scores_that_are_not_halved_or_have_negated_minima():
    high, low = HIGH[0].mean(2), LOW[0].mean(2)
    assert fp.check(BAGS, high + 0.6 * low, k=4, alpha=0.6).causes == ["not-halved"]
    assert fp.check(BAGS, (high - 0.6 * low) / 2, k=4, alpha=0.6).causes == ["negated"]


def means_in_float32(x):
    means = [
        [x[..., a:b, c:d].sum((2, 3)) / ((b - a) * (d - c)) for c, d in COLUMNS] for a, b in ROWS
    ]
    return np.transpose(means, (2, 3, 0, 1))


@pytest.mark.parametrize("options", [{"random_u": U}, {}], ids=["given", "inferred"])
def test_a_mean_for_a_maximum_and_the_reverse(options):
    pixels = (NOISE * 40 + 128).clip(0, 255).astype(np.uint8)
    for x, means in [
        (NOISE, means_in_float32(NOISE)),
        (pixels, means_in_float32(pixels).astype(np.float32)),
        (pixels, means_in_float32(pixels).round().astype(np.uint8)),
    ]:
        assert best_cause(fp.check(x, means, **options)) == (
            "reduce: they keep each window's mean, not its maximum"
        )
    maxima = pool(NOISE, ROWS, COLUMNS)[0]
    assert fp.check(NOISE, maxima, reduce="mean", **options).causes == ["reduce"]


@pytest.mark.parametrize("options", [{"random_u": U}, {}], ids=["given", "inferred"])
@pytest.mark.parametrize(
    "x", [NOISE, (NOISE * 99 + 99).clip(0, 255).astype(np.uint8)], ids=["f4", "u1"]
)
@pytest.mark.parametrize(
    "part", [np.s_[..., -6:], np.s_[1], np.s_[..., -1, :], np.s_[1, 2, 8:, 9:]], ids=str
)
def test_an_unwritten_part_is_all_that_is_shown(part, x, options):
    right, mask = pool(x, ROWS, COLUMNS)
    theirs = right.copy()
    theirs[part] = mask[part] = 0
    for found in (fp.check(x, theirs, **options), fp.check(x, theirs, mask, **options)):
        assert found.causes == ["unwritten"]
        np.testing.assert_array_equal(found.wrong_values, theirs != right)
        assert theirs[found.first] == 0
        assert "all over" not in str(found)


@pytest.mark.parametrize("options", [{"random_u": U}, {}], ids=["given", "inferred"])
def test_the_suggested_tolerance_is_enough(options):
    maxima = pool(NOISE, ROWS, COLUMNS)[0]
    for reduce, theirs in [("mean", means_in_float32(NOISE)), ("max", np.nextafter(maxima, 9))]:
        found = fp.check(NOISE, theirs, reduce=reduce, **options)
        assert found.causes == ["rounding"]
        name, size = re.search(r"last bits; they agree with (.tol) (\S+)", str(found)).groups()
        assert float(size) <= 1e-5
        assert fp.check(NOISE, theirs, reduce=reduce, **options, **{name: float(size)})


def test_last_bits_in_a_few_means_are_no_other_draw():
    x, options = NOISE[:1, :1, :7, :7], {"reduce": "mean", "seed": 1}
    means = fp.pool(x, fp.make_grid((7, 7), 5, seed=1), reduce="mean")
    assert fp.check(x, np.nextafter(means, 9), **options).causes == ["rounding"]


DRAWN = [
    {},
    {"like": "paddle"},
    {"like": "torch", "kernel_size": 2},
    {"like": "tensorflow"},
    {"scheme": "pseudorandom", "overlap": True},
    {"scheme": "random", "kernel_size": 2},
]


@pytest.mark.parametrize("kind", DRAWN, ids=str)
def test_another_seed_on_a_small_input_is_only_another_draw(kind):
    rng, differing = np.random.default_rng(4), 0
    for seed in range(1, 16):
        x = rng.standard_normal((1, rng.integers(1, 3), *[rng.integers(6, 13)] * 2), np.float32)
        x = np.rint(3 * x) if seed % 3 == 0 else x
        theirs = fp.fractional_max_pool2d(x, None, ratio=1.5, seed=seed + 100, **kind)
        if not (found := fp.check(x, theirs, seed=seed, **kind)):
            differing += 1
            assert found.causes == ["draw"]
            assert "skip" not in str(found)
    assert differing >= 3


def test_a_rarer_cause_follows_the_draw_where_chance_cannot_explain_it():
    us = np.random.default_rng(5).random((2, 3, 2), np.float32)
    theirs = fp.fractional_max_pool2d(NOISE, SIZE, 2, us[..., ::-1], like="torch")
    found = fp.check(NOISE, theirs, kernel_size=2, random_u=us, like="torch")
    assert found.causes == ["draw", "swapped-axes"]


def test_an_even_grid_for_a_drawn_one_and_the_reverse():
    def pooled(reduce, **kind):
        return fp.pool(NOISE, fp.make_grid((H, W), SIZE, **kind), reduce=reduce)

    assert "adaptive" in best_cause(check(NOISE, pooled("max", scheme="adaptive")))
    found = fp.check(NOISE, pooled("max", seed=1), scheme="adaptive")
    assert "scheme paddle" in found.explanations["scheme"]
    found = fp.check(NOISE, pooled("mean", scheme="area"), scheme="adaptive", reduce="mean")
    assert best_cause(found) == "scheme: their windows are those of scheme area"


def test_a_mistake_that_cannot_be_pooled_does_not_end_the_check():
    x = np.uint64([1, 2**64 - 1, 2**64 - 1, 2**64 - 1, 3, 4])
    options = {"reduce": "sum", "nodata": 2**64 - 1, "data_format": "L", "scheme": "adaptive"}
    assert fp.check(x, np.uint64([1, 7]), **options)
    assert fp.check(x, np.uint64([1, 8]), **options).first == (1,)


def test_a_pixel_size_is_the_only_size():
    x = NOISE[0, 0]
    theirs = fp.pool(x, fp.make_grid(x.shape, pixel_size=2.5), reduce="sum", data_format="HW")
    assert fp.check(x, theirs, pixel_size=2.5, reduce="sum", data_format="HW")


def test_a_forgotten_skip_is_found():
    theirs = fp.fractional_max_pool2d(NOISE, SIZE, 2, like="torch", seed=5, skip=1234)
    found = fp.check(NOISE, theirs, kernel_size=2, like="torch", seed=5)
    assert best_cause(found) == "draw: the seed gives their windows with skip 1234"
    assert "another draw" in best_cause(
        fp.check(NOISE, theirs, kernel_size=2, like="torch", seed=6)
    )
