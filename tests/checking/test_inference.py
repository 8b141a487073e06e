import numpy as np
import pytest

import fracpool_cli as fp

KINDS = [
    {"scheme": "paddle"},
    {"scheme": "paddle", "kernel_size": (2, 3)},
    {"scheme": "paddle", "overlap": True},
    {"scheme": "torch", "kernel_size": (3, 2)},
    {"scheme": "paddle-docs"},
    {"scheme": "pseudorandom"},
    {"scheme": "pseudorandom", "overlap": True},
    {"scheme": "random"},
    {"scheme": "random", "overlap": True},
    {"scheme": "random", "kernel_size": (2, 2)},
]


def noise(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def holds(ranges, u):
    return any(low <= u <= high for low, high in ranges)


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_every_scheme_is_recovered(kind, seed):
    rng = np.random.default_rng(seed)
    size = tuple(rng.integers(20, 60, 2).tolist())
    grid = fp.make_grid(size, ratio=rng.uniform(1.2, 3.5), seed=seed, **kind)
    x = noise((4, 8, *size), seed)
    found = fp.check(x, *fp.pool(x, grid, return_mask=True)[: 1 + seed % 2])
    assert (found.agree, found.grid, found.unsettled) == (True, grid, 0)
    fit = next(fit for fit in found.fits if fit.scheme == kind["scheme"])
    assert (fit.kernel_size, fit.overlap) == (kind.get("kernel_size"), "overlap" in kind)
    for ranges, u in zip(fit.u_ranges or (), grid.random_u or (), strict=True):
        assert holds(ranges, u)
    for end in (0, 1) if fit.u_ranges else ():
        us = [ranges[0][end] for ranges in fit.u_ranges]
        assert fp.make_grid(size, grid.output_size, random_u=us, **kind) == grid


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize(
    ("dtype", "reduce"), [("u1", "max"), ("f4", "mean"), ("u1", "mean"), ("f2", "min")]
)
def test_repeated_values_and_means(kind, dtype, reduce):
    x = np.random.default_rng(1).uniform(0, 255, (48, 61, 3)).astype(dtype)
    grid = fp.make_grid((48, 61), seed=3, **kind)
    found = fp.check(
        x, fp.pool(x, grid, reduce=reduce, data_format="HWC"), reduce=reduce, data_format="HWC"
    )
    assert (found.agree, found.grid) == (True, grid)


@pytest.mark.parametrize("layout", ["NCL", "NCDHW", "NHWC"])
def test_other_numbers_of_axes(layout):
    x = noise([13 if letter in "LDHW" else 6 for letter in layout])
    grid = fp.make_grid([13] * (x.ndim - 2), 9, seed=1)
    assert fp.check(x, fp.pool(x, grid, data_format=layout), data_format=layout).grid == grid


@pytest.mark.parametrize("dtype", ["f4", "f2", "u1"])
def test_a_grid_for_each_plane(dtype):
    x, us = (noise((2, 3, 30, 40)) * 30 + 128).clip(0, 255).astype(dtype), noise((2, 3, 2), 1) % 1
    theirs = fp.fractional_max_pool2d(x, (21, 25), 2, us, scheme="torch")
    found = fp.check(x, theirs)
    assert found.agree
    assert "plane by plane" in str(found)
    assert found.fits[0][:2] == ("torch", (2, 2))
    for ranges, own in zip(found.fits[0].u_ranges, us.reshape(6, 2), strict=True):
        assert all(map(holds, ranges, own))
    assert found.grid[1, 2] == fp.make_grid(
        (30, 40), (21, 25), kernel_size=2, scheme="torch", random_u=us[1, 2]
    )
    np.testing.assert_array_equal(fp.pool(x, found.grid), theirs)


def test_boundaries_of_no_scheme_differ():
    x, grid = noise((3, 9, 20, 20)), fp.Grid.from_boundaries([[0, 1, 2, 9, 20], [0, 7, 8, 20]])
    found = fp.check(x, fp.pool(x, grid))
    assert (found.agree, found.causes) == (False, ["window"])
    assert "height 0:1 1:2 2:9 9:20; width 0:7 7:8 8:20" in str(found)


def one_late(x):
    """A 2 by 2 kernel whose windows all lie one element too far on."""
    return fp.fractional_max_pool2d(x[..., 1:, 1:], x.shape[-1] * 2 // 3, 2, 0.4)


def nearest(x, place):
    picks = place(x.shape[-1], x.shape[-1] * 2 // 3).astype(int)
    return x[..., picks[:, None], picks]


NOT_POOLING = {
    "a crop": (lambda x: x[..., :-3, :-3], "a crop"),
    "a central crop": (lambda x: x[..., 2:-2, 2:-2], "a crop"),
    "nearest": (lambda x: nearest(x, lambda n, m: np.arange(m) * n / m), "nearest-neighbour"),
    "corners": (lambda x: nearest(x, lambda n, m: np.linspace(0, n - 1, m)), "nearest-neighbour"),
    "every other": (lambda x: x[..., ::2, ::2], "nearest-neighbour"),
    "one late": (one_late, "has their windows: height 1:3 3:5 4:6"),
}


@pytest.mark.parametrize("name", NOT_POOLING)
@pytest.mark.parametrize(("shape", "dtype"), [((1, 1, 16, 16), "f4"), ((2, 3, 40, 40), "u1")])
def test_what_no_scheme_gives_differs(name, shape, dtype):
    x, (kernel, words) = (noise(shape) * 40 + 128).clip(0, 255).astype(dtype), NOT_POOLING[name]
    found = fp.check(x, kernel(x))
    assert (found.agree, found.causes) == (False, ["window"])
    assert words in found.explanations["window"]


def test_a_kernel_of_1_and_an_overlap_agree_where_they_are_meant():
    x = noise((2, 3, 30, 30))
    assert fp.check(x, fp.fractional_max_pool2d(x, 20, 1, 0.3), kernel_size=1)
    overlapping = fp.fractional_max_pool2d(x, 21, random_u=0.6, overlap=True)
    assert "off by one can look like these" in str(fp.check(x, overlapping))
    named = fp.check(x, overlapping, scheme="paddle", overlap=True)
    assert named and "off by one" not in str(named)
    assert fp.check(x, overlapping, scheme="paddle").causes == ["window"]


@pytest.mark.parametrize(
    ("scheme", "reduce"),
    [("adaptive", "max"), ("adaptive", "mean"), ("area", "mean"), ("area", "sum")],
)
@pytest.mark.parametrize("layout", ["NCL", "NCHW", "NCDHW"])
def test_even_grids_are_known_and_inferred(layout, scheme, reduce):
    size = (22, 15, 9)[: len(layout) - 2]
    x, grid = noise((2, 3, *size)), fp.make_grid(size, 6, scheme=scheme)
    options = {"reduce": reduce, "data_format": layout}
    theirs = fp.pool(x, grid, **options)
    assert fp.check(x, theirs, scheme=scheme, **options)
    found = fp.check(x, theirs, **options)
    assert (found.agree, found.grid, found.fits[0].scheme) == (True, grid, scheme)
    assert scheme != "area" or found.unsettled == 0


@pytest.mark.parametrize("nan_policy", ["propagate", "omit"])
def test_a_mean_with_nan(nan_policy):
    x, grid = noise((2, 3, 30, 34)), fp.make_grid((30, 34), seed=2)
    x[x > 1.8] = np.nan
    options = {"reduce": "mean", "nan_policy": nan_policy}
    found = fp.check(x, fp.pool(x, grid, **options), **options)
    assert (found.agree, found.grid) == (True, grid)


def test_only_the_wrong_values_are_shown():
    x = noise((2, 3, 30, 34))
    right = fp.fractional_max_pool2d(x, 20, seed=3)
    for part in (np.s_[..., -6:], np.s_[0, 1, 4, 5], np.s_[1]):
        theirs = right.copy()
        theirs[part] = 77
        np.testing.assert_array_equal(fp.check(x, theirs).wrong_values, theirs != right)


def test_a_mask_of_few_classes_is_refused_rather_than_misjudged():
    x = np.zeros((60, 60), np.uint8)
    x[20:40, 25:45] = 1
    theirs = fp.fractional_max_pool2d(x, 40, seed=1, data_format="HW")
    theirs[12, 12] = 1
    with pytest.raises(fp.FracpoolError, match="too few different values"):
        fp.check(x, theirs, data_format="HW")
    assert not fp.check(x, theirs, scheme="paddle", data_format="HW")
    assert not fp.check(x, theirs * 7, data_format="HW")


def test_a_scheme_with_a_u_is_preferred_where_shuffled_steps_fit_too():
    x = np.kron(np.random.default_rng(0).integers(0, 3, (6, 6)), np.ones((8, 8), np.uint8))
    for seed in range(5):
        theirs = fp.fractional_max_pool2d(x, 34, seed=seed, data_format="HW")
        assert fp.check(x, theirs, data_format="HW").fits[0].scheme == "paddle"


def test_flat_data_cannot_tell():
    found = fp.check(np.ones((1, 1, 9, 9)), np.ones((1, 1, 6, 6)))
    assert (found.agree, found.unsettled) == (True, 12)
    assert "cannot tell" in str(found)


def test_blank_planes_do_not_mislead():
    x, grid = np.zeros((40, 1, 200, 200), np.float32), fp.make_grid((200, 200), seed=1)
    x[3] = noise((200, 200))
    found = fp.check(x, fp.pool(x, grid))
    assert (found.grid, found.unsettled) == (grid, 0)


def test_a_grid_of_another_kind_than_was_named_does_not_agree():
    x = noise((2, 4, 30, 30))
    theirs = fp.fractional_max_pool2d(x, 20, 3, seed=1)
    assert fp.check(x, theirs, kernel_size=3)
    assert fp.check(x, theirs, like="paddle")
    for named in (
        {"kernel_size": 2},
        {"scheme": "random", "overlap": True},
        {"like": "tensorflow"},
    ):
        found = fp.check(x, theirs, **named)
        assert (found.agree, found.causes) == (False, ["window"])
    assert not fp.check(x, theirs, output_size=19)


def test_causes_are_named_without_a_seed_too():
    x = noise((2, 3, 30, 34))
    values, mask = fp.fractional_max_pool2d(x, 20, None, 0.4, True)
    assert fp.check(x, np.maximum(values, 0)).causes == ["zero-start"]
    assert fp.check(x, values, mask + 1).causes == ["mask-base"]
    assert fp.check(x, values.transpose(0, 2, 3, 1)).causes == ["layout"]
    assert fp.check(x, values.astype(np.float16)).causes == ["rounding"]
