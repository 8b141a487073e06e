import ml_dtypes
import numpy as np
import pytest

import fracpool_cli as fp
from fracpool_cli.engine.arrays.missing import Missing, is_missing
from fracpool_cli.engine.arrays.scanning import refuse_nan, summarize
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.settings.operators import COLOUR, PoolSettings
from tests import cases


def pool_all(x, missing, reduce="max", layout="L", rank_by=None):
    grid, options = fp.make_grid(len(x), 1), {"reduce": reduce, "rank_by": rank_by}
    if rank_by == COLOUR:  # No option names this: it is how labels with channels rank.
        return Pooler(Layers((grid,)), layout, PoolSettings(**options), True).pool_whole(x, missing)
    return cases.pool(x, grid, layout, missing, return_mask=reduce != "mean", **options)


@pytest.mark.parametrize(
    ("x", "dtype", "value", "expected"),
    [
        ([0, 255], "uint8", -1, [False, False]),
        ([0, 1], "uint8", 0.5, [False, False]),
        ([0, 1], "int16", np.nan, [False, False]),
        ([0, 1], ">i2", 1.0, [False, True]),
        ([2**63, 2**63 + 1], "uint64", 2**63 + 1, [False, True]),
        ([0.1, np.nan], "float32", 0.1, [True, False]),
        ([0.1, np.nan], ml_dtypes.bfloat16, np.nan, [False, True]),
        ([0.0, -0.0], "float16", 0, [True, True]),
    ],
)
def test_a_value_is_compared_in_the_arrays_dtype(x, dtype, value, expected):
    assert is_missing(np.array(x, dtype), Missing(value)).tolist() == expected


@pytest.mark.usefixtures("backend")
def test_a_missing_value_never_wins_or_enters_a_mean():
    x = np.array([65535, 11, 14, 15], np.uint16)
    found = [pool_all(x, Missing(65535), each).values.item() for each in ("max", "min", "mean")]
    assert found == [15, 11, 13]


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize(
    ("x", "dtype", "value", "expected"),
    [
        ([-1, 1], "int8", 0, 1),
        ([-1, -1, 1], "int8", 0, -1),
        ([4, 7, 7, 7, 4], "uint64", 6, 5),
        ([1, 1, 1 + 2**-6], ml_dtypes.bfloat16, 1 + 2**-7, 1),
        ([-1, 1], "float16", 0, 2**-24),
        ([-1, 1], "float32", 0, 2**-149),
    ],
)
def test_a_mean_never_reads_as_missing(x, dtype, value, expected):
    assert pool_all(np.array(x, dtype), Missing(value), "mean").values.item() == expected


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize(("rank_by", "winner"), [(0, 0), (-1, 1), ("luma", 2), (COLOUR, 0)])
def test_a_pixel_is_no_candidate_if_what_ranks_it_is_missing(rank_by, winner):
    x = np.array([[90, 90, 99], [80, 99, 7], [1, 1, 1], [99, 99, 99]], np.uint8)
    values, mask, _ = pool_all(x, Missing(99), layout="LC", rank_by=rank_by)
    assert (values.tolist(), mask.tolist()) == ([x[winner].tolist()], [[winner] * 3])
    empty = pool_all(x, Missing(where=x == 99), layout="LC", rank_by=rank_by).empty
    assert empty.tolist() == [((x[winner] == 99) & (rank_by != COLOUR)).tolist()]


def test_only_a_nan_that_is_not_missing_is_refused():
    x = np.array([[np.nan, 1], [2, np.nan]])
    refuse_nan(x, Missing(np.nan))
    with pytest.raises(fp.FracpoolError, match=r"\(11, 21\)"):
        refuse_nan(x, Missing(where=np.array([True, False])), corner=(10, 20))


def test_a_summary_counts_missing_values_apart():
    x = np.array([-9999, 3, np.nan, np.inf, 5, 8])
    assert summarize(x, Missing(-9999, x == 8)) == (3, 5, 1, 1, 2)
