import numpy as np
import pytest

import fracpool_cli as fp
from fracpool_cli.engine.fractional.by_plane import pool_planes
from fracpool_cli.settings.operators import PoolSettings
from tests import cases, reference
from tests.cases import assert_same, assert_same_bits

pytestmark = pytest.mark.usefixtures("backend")


@pytest.mark.parametrize("seed", range(60))
def test_each_plane_equals_the_reference_on_its_own_grid(seed):
    rng = np.random.default_rng(seed)
    x, some, layout = cases.pooling_case(rng, cases.pick(rng, cases.DTYPES))
    size, out = some.input_size, some.output_size
    kernel = [int(rng.integers(1, n - m + 2)) for n, m in zip(size, out, strict=True)]
    kept = [layout.index(letter) for letter in "NC" if letter in layout]
    counts = [x.shape[axis] for axis in kept]
    options = {"kernel_size": cases.pick(rng, [kernel, None]), "scheme": "random"}
    grids = [fp.make_grid(size, out, seed=i, **options) for i in range(int(np.prod(counts)))]
    starts = [np.reshape([g.starts[a] for g in grids], (*counts, -1)) for a in range(len(size))]
    ends = [np.reshape([g.ends[a] for g in grids], (*counts, -1)) for a in range(len(size))]
    missing, reduce = cases.missing(rng, x), cases.pick(rng, ["max", "min"])
    found = pool_planes(x, starts, ends, layout, PoolSettings(reduce), True, missing)
    alone = pool_planes(x, starts, ends, layout, PoolSettings(reduce), False, missing)
    assert_same_bits(alone.values, found.values)
    for grid, plane in zip(grids, np.ndindex(*counts), strict=True):
        box = [slice(None)] * x.ndim
        for axis, at in zip(kept, plane, strict=True):
            box[axis] = slice(at, at + 1)
        part = missing.part(x.shape, tuple(box))
        values, mask = reference.pool(x[*box], grid, layout, reduce, "propagate", *part)
        assert_same_bits(found.values[*box], values)
        assert_same(found.mask[*box], mask)
        if missing.where is not None:
            assert_same(alone.empty[*box], mask < 0)


def test_each_plane_has_its_own_mean():
    x, starts = np.array([[1.0, 3, 8], [1, 3, 8]]), np.array([[0], [1]])
    pooled = pool_planes(x, [starts], [starts + 2], "CL", PoolSettings("mean"), False)
    assert pooled.values.tolist() == [[2], [5.5]]


def test_windows_out_of_range_are_refused():
    with pytest.raises(fp.FracpoolError, match="within 0 to 3"):
        pool_planes(np.ones(3), [np.array([2])], [np.array([4])], "L", PoolSettings(), False)
