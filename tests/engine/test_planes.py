import numpy as np
import pytest

import fracpool_cli as fp
from fracpool_cli.engine.grid import PlaneGrids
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
    missing, reduce = cases.missing(rng, x), cases.pick(rng, ["max", "min", "mode"])
    layer = PlaneGrids(size, tuple(starts), tuple(ends))
    if cases.only_copies(grids):
        missing = cases.NOTHING
    found = cases.pool(x, layer, layout, missing, reduce=reduce, return_mask=True)
    alone = cases.pool(x, layer, layout, missing, reduce=reduce)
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


@pytest.mark.parametrize(("reduce", "expected"), [("mean", [150, 225]), ("sum", [300, 450])])
def test_each_plane_has_its_own_mean_and_sum(reduce, expected):
    x, starts = np.array([[100, 200, 250]] * 2, np.uint8), np.array([[0], [1]])
    layer = PlaneGrids((3,), (starts,), (starts + 2,))
    assert fp.pool(x, layer, reduce=reduce, data_format="CL").ravel().tolist() == expected


def test_windows_out_of_range_are_refused():
    layer = PlaneGrids((3,), (np.array([[0], [2]]),), (np.array([[2], [4]]),))
    with pytest.raises(fp.FracpoolError, match="0 to 3"):
        fp.pool(np.ones((2, 3)), layer, data_format="CL")
