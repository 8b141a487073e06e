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


def test_boundaries_of_no_scheme():
    x, grid = noise((3, 9, 20, 20)), fp.Grid.from_boundaries([[0, 1, 2, 9, 20], [0, 7, 8, 20]])
    found = fp.check(x, fp.pool(x, grid))
    assert (found.agree, found.fits) == (True, ())
    assert "height boundaries 0 1 2 9 20" in str(found)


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
