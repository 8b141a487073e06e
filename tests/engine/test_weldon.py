import itertools
from functools import cache

import numpy as np
import pytest

import fracpool_cli as fp
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.threads import thread_limit
from fracpool_cli.engine.weldon.pooling import as_bags, weldon_strips
from fracpool_cli.settings.operators import WeldonSettings
from tests import cases, reference
from tests.cases import assert_same, assert_same_bits

pytestmark = pytest.mark.usefixtures("backend")


def ranked(x, k, layout="NLC", where=None, **options):
    """Values and mask, after a check that the values are the same when no mask is asked for."""
    if where is not None:
        x = np.ma.array(x, mask=where, fill_value=np.zeros((), x.dtype))
    values, mask = fp.weldon_pool(x, k, data_format=layout, return_mask=True, **options)
    alone = fp.weldon_pool(x, k, data_format=layout, **options)
    assert_same_bits(np.ma.getdata(alone), np.ma.getdata(values))
    return np.ma.getdata(values), mask


def assert_as_reference(x, k, k_low):
    values, mask = ranked(x, k, k_low=k_low)
    expected, expected_mask = reference.weldon(x, k, k_low)
    assert_same(mask, expected_mask)
    assert_same_bits(values, expected)


def assert_as_stable_sort(x, k):
    """For `[N, L, C]` without NaN that is too large for the reference."""
    series = x.swapaxes(1, 2)
    order = np.unique(series, return_inverse=True)[1].reshape(series.shape)
    sides = [np.argsort(side, kind="stable")[..., :k] for side in (-order, order)]
    values, mask = ranked(x, k)
    np.testing.assert_array_equal(mask, np.hstack([side.reshape(len(x), -1) for side in sides]))
    expected = [np.take_along_axis(series, side, 2).reshape(len(x), -1) for side in sides]
    assert_same_bits(values, np.hstack(expected))


@pytest.mark.parametrize("dtype", cases.DTYPES, ids=str)
def test_equals_the_reference(dtype):
    rng = np.random.default_rng(dtype.num)
    for _ in range(30):
        longest, widest = cases.pick(rng, [(6, 40), (60, 40), (60, 4), (400, 10), (3000, 3)])
        length = int(rng.integers(1, longest))
        x = cases.values(rng, (rng.integers(1, 3), length, rng.integers(1, widest)), dtype)
        value, where = cases.missing(rng, x)
        pads = dtype.kind not in "biu" or value is not None
        most = min(cases.pick(rng, [4, 40, 800]), length + 2 * pads)
        k, k_low = rng.permutation([rng.integers(1, most + 1), rng.integers(most + 1)]).tolist()
        policy = cases.pick(rng, ["propagate", "omit"])
        rank_by = cases.pick(rng, [None, None, x.shape[2] - 1])
        expected, expected_mask = reference.weldon(x, k, k_low, policy, rank_by, value, where)
        layout = cases.pick(rng, ["NLC", "NCL", "LCN"])
        order = ["NLC".index(letter) for letter in layout]
        given = cases.stored(rng, x.transpose(order).copy())
        marks = None if where is None else where.transpose(order)
        options = {"k_low": k_low, "rank_by": rank_by, "nan_policy": policy, "nodata": value}
        values, mask = ranked(given, k, layout, marks, pad_short=True, **options)
        assert_same(mask, expected_mask)
        assert_same_bits(values, expected)


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "float64"])
def test_every_length_and_width_around_a_vectors(dtype):
    rng = np.random.default_rng(np.dtype(dtype).num)
    shapes = [(n, 1) for n in range(3, 70)] + [(9, n) for n in range(2, 70)]
    for shape in [*shapes, (4, 6600), *((1024 + n, n) for n in (1, 3, 7, 8, 9))]:
        x = cases.values(rng, (1, *shape), np.dtype(dtype))
        assert_as_reference(cases.stored(rng, x), 3, 2)


@pytest.mark.parametrize("dtype", cases.DTYPES, ids=str)
def test_any_share_of_bags_with_nothing_missing(dtype):
    rng = np.random.default_rng(dtype.num)
    for length, share in itertools.product([50, 700], [0.1, 0.2, 0.6]):
        k, k_low = rng.permutation([int(share * length), cases.pick(rng, [0, 1, 20])]).tolist()
        assert_as_reference(cases.values(rng, (1, length, 2), dtype), k, k_low)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(
    "odd", [[0.0, -0.0], [-0.0], [np.nan], [-np.nan], [np.inf, 1e-40]], ids=str
)
def test_a_few_zeros_or_nans_keep_their_bits_and_order_at_a_large_k(dtype, odd):
    rng = np.random.default_rng(0)
    for (k, k_low), sign in itertools.product([(90, 90), (90, 0), (0, 90)], [1, -1]):
        x = (sign * (1 + rng.random((1, 600, 1)))).astype(dtype)
        x[0, rng.choice(600, 8), 0] = np.resize(odd, 8)
        assert_as_reference(x, k, k_low)


@pytest.mark.parametrize("dtype", ["float32", "int32", "uint32"])
@pytest.mark.parametrize("kind", ["noise", "relu", "few", "ends", "sorted", "unsampled", "odd"])
def test_a_large_k_of_long_series_whatever_a_sample_of_them_says(dtype, kind):
    rng = np.random.default_rng(0)
    for length, k, k_low in [(2051, 205, 205), (4096, 600, 0), (4099, 0, 99), (40_000, 1, 4000)]:
        x = rng.integers(0 if dtype == "uint32" else -(10**6), 10**6, (3, length)).astype(dtype)
        ends = np.finfo(dtype) if dtype == "float32" else np.iinfo(dtype)
        at = np.arange(length)
        x = {
            "relu": np.maximum(x, 0),
            "few": x // 400_000,
            "ends": np.array([ends.min, ends.max], dtype)[rng.integers(2, size=x.shape)],
            "sorted": np.sort(x),
            "unsampled": np.where(at % 8 == at // 64 % 8, 7, x),
        }.get(kind, x)
        if kind == "odd" and dtype == "float32":
            x[1, -1], x[2] = np.nan, np.where(x[2] > 0, 0.0, -0.0)
        values = ranked(x[None], k, "NCL", k_low=k_low)[0]
        if kind != "odd":
            expected = np.sort(x)[:, ::-1][:, :k], np.sort(x)[:, :k_low]
            assert_same(values[0], np.concatenate(expected, axis=None))


@pytest.mark.parametrize("k", [3, 200])
def test_wide_values_that_differ_only_in_their_last_bits(k):
    steps = np.random.default_rng(0).integers(0, 3000, (2, 900, 2))
    assert_as_stable_sort(1 + steps * np.finfo(float).eps, k)
    assert_as_stable_sort(2**61 + steps, k)


def test_several_batch_axes_are_bags_in_order():
    x = np.random.default_rng(0).integers(0, 9, (2, 3, 4, 5, 6))
    bags = x.transpose(0, 2, 1, 3, 4).reshape(8, 1, 3, 5, 6)
    assert_same(as_bags(x, "NDNHW"), bags)
    # Only a file's axes can give such a layout.
    settings = WeldonSettings(0.1, pad_short=True)
    strips = [strip for _, strip in weldon_strips(x, "NDNHW", settings, Missing(8, x == 0))]
    values, mask = ranked(bags, 0.1, "NCDHW", bags == 0, nodata=8, pad_short=True)
    assert_same(np.concatenate([strip.values for strip in strips]), values)
    assert_same(np.concatenate([strip.mask for strip in strips]), mask)


def test_missing_values_stay_out_of_a_bag_of_many_blocks():
    x = np.full((2000, 2500), 65535, np.uint16)
    x[0, 5], x[1000, 0], x[1999, 2499] = 7, 0, 7
    values, mask = ranked(x.T, 4, "HW", k_low=1, pad_short=True, nodata=65535)
    assert values.tolist() == [[7, 7, 0, 65535, 0]]
    assert mask.tolist() == [[10_000, x.size - 1, 1000, -1, 1000]]


@pytest.mark.parametrize("bags", [2, 3, 16, 61])
@pytest.mark.parametrize("threads", [2, 5])
def test_bags_shared_among_threads_are_each_ranked(bags, threads):
    x = np.random.default_rng(bags).standard_normal((bags, 400_000 // bags, 3), np.float32)
    with thread_limit(threads):
        values = ranked(x, 1)[0]
    assert_same(values, np.hstack([x.max(1), x.min(1)]))


def test_a_score_stores_no_padding():
    options = {"pad_short": True, "data_format": "L"}
    assert fp.weldon_score([1.0, 2.0, 6.0], 10**11, **options).tolist() == [[3]]
    mask = fp.weldon_score([1.0, 2.0], 3, k_low=1, return_mask=True, **options)[1]
    assert mask.tolist() == [[1, 0, -1, 0]]


@pytest.mark.parametrize("seed", range(12))
def test_every_position_of_an_image_is_an_instance(seed):
    rng = np.random.default_rng(seed)
    image = cases.stored(rng, rng.integers(0, 256, (90, 70, 3), np.uint8))
    values, mask = fp.weldon_pool(image, 7, return_mask=True, data_format="HWC")
    expected, expected_mask = reference.weldon(image.reshape(1, -1, 3), 7, 7)
    assert_same(values, expected)
    assert_same(mask, expected_mask)


def long_bags(kind, length, channels):
    x = np.random.default_rng(1).standard_normal((2, length, channels), np.float32)
    if kind in ("rising", "falling"):
        return np.sort(x, 1) * (1 if kind == "rising" else -1)
    return {"constant": x * 0 + 1, "few": x // 2}.get(kind, x)


@cache
def stably_sorted(kind, length, channels, k):
    x = long_bags(kind, length, channels)
    sides = [np.argsort(side, 1, kind="stable")[:, :k].transpose(0, 2, 1) for side in (-x, x)]
    return np.concatenate([side.reshape(2, -1) for side in sides], 1)


@pytest.mark.parametrize("kind", ["constant", "rising", "falling", "few", "noise"])
@pytest.mark.parametrize(
    ("length", "channels", "k"), [(700_000, 3, 10), (100_000, 1, 100), (300_000, 1, 4000)]
)
def test_long_bags_equal_a_stable_sort(kind, length, channels, k):
    x = long_bags(kind, length, channels)
    values, mask = ranked(x, k)
    np.testing.assert_array_equal(mask, stably_sorted(kind, length, channels, k))
    channel = np.tile(np.arange(channels).repeat(k), 2)
    assert_same_bits(values, x[[[0], [1]], mask, channel])


def test_a_large_k_of_a_bag_that_is_ranked_in_runs():
    x = np.random.default_rng(0).permutation(2_500_000).astype(np.float32)
    values, mask = ranked(x, 100_000, "L")
    assert_same(values[0], np.r_[2_499_999:2_399_999:-1, :100_000].astype(np.float32))
    assert_same(x[mask], values)


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint64", "float32", "float64"])
def test_ties_and_a_dtypes_own_ends_keep_their_order_in_bags_of_any_length(dtype):
    rng, ends = np.random.default_rng(0), np.finfo(dtype) if "float" in dtype else np.iinfo(dtype)
    choices = np.array([ends.min, ends.max, 1, 2, 3, 4], dtype)
    for length, channels, k in [(30, 70, 9), (500, 3, 40), (1100, 67, 2), (6000, 2, 130)]:
        for few in (choices[:1], choices[:2], choices, np.repeat(choices, [1, 1, 2, 900, 90, 2])):
            assert_as_stable_sort(rng.choice(few, (1, length, channels)), k)


def test_ties_go_to_the_lower_index_on_both_sides():
    assert fp.weldon_pool([2, 2, 2, 2], 2, return_mask=True, data_format="L")[1].tolist() == [
        [0, 1, 0, 1]
    ]


@pytest.mark.parametrize("dtype", cases.FLOATS)
def test_nan_of_either_sign_is_most_extreme_on_both_sides(dtype):
    x = np.array([1, -np.nan, 3, np.nan]).astype(dtype)
    mask = fp.weldon_pool(x, 3, return_mask=True, data_format="L")[1]
    assert mask.tolist() == [[1, 3, 2, 1, 3, 0]]


@pytest.mark.parametrize(("share", "n", "k"), [(0.25, 10, 3), (0.001, 10, 1), (0.145, 100, 15)])
def test_a_share_rounds_half_up_to_at_least_one(share, n, k):
    assert fp.k_max_pool(np.arange(n), share, data_format="L").shape == (1, k)


@pytest.mark.parametrize("alpha", [1.0, 0.6])
def test_scores_follow_weldon_and_wildcat(alpha):
    maps = np.random.default_rng(0).standard_normal((3, 4, 7, 7))
    ordered = np.sort(maps.reshape(3, 4, 49))
    top, bottom = ordered[..., -5:].sum(-1) / 5, ordered[..., :2].sum(-1) / 2
    options = {"alpha": alpha, "data_format": "NCHW"}
    np.testing.assert_allclose(
        fp.weldon_score(maps, 5, k_low=2, **options), (top + alpha * bottom) / 2
    )
    np.testing.assert_allclose(fp.weldon_score(maps, 5, k_low=0, **options), top)
    np.testing.assert_allclose(fp.weldon_score(maps, 0, k_low=2, **options), bottom)


def test_scores_leave_padding_out_and_do_not_overflow():
    padded = [[[4.0], [np.nan], [2.0]], [[np.nan]] * 3]
    scores = fp.weldon_score(padded, 3, nan_policy="omit", pad_short=True)
    assert_same(scores, np.array([[3.0], [np.nan]]))
    assert fp.weldon_score(np.full((1, 4, 1), 255, np.uint8), 3).tolist() == [[255]]
    assert fp.weldon_score(np.full((1, 4, 1), 1.5e308), 2).tolist() == [[1.5e308]]
    largest = np.finfo(float).max
    assert fp.weldon_score(np.full((1, 3, 1), largest), 3).tolist() == [[largest]]


def test_a_share_does_not_count_padding():
    bags = np.full((2, 40, 1), np.nan)
    bags[0, :10, 0], bags[1, 20:, 0] = np.arange(10) ** 2, np.arange(20)
    assert fp.weldon_score(bags, 0.2, nan_policy="omit").tolist() == [[36.5], [9.5]]
    assert fp.k_max_pool(bags[:1], 0.2, nan_policy="omit").tolist() == [[81, 64]]
    padded = fp.k_max_pool(bags, 0.2, nan_policy="omit", pad_short=True)
    assert_same(padded, np.array([[81, 64, np.nan, np.nan], [19, 18, 17, 16]]))
    with pytest.raises(fp.FracpoolError, match="pad_short"):
        fp.k_max_pool(bags, 0.2, nan_policy="omit")


def test_alpha_zero_leaves_the_low_side_out():
    assert fp.weldon_score([[[4.0], [-np.inf]]], 1, alpha=0).tolist() == [[2]]


@pytest.mark.parametrize("rank_by", [np.array(0), np.array(0.5), [[1, 2]]], ids=str)
def test_a_rank_by_that_does_not_fit_the_bags_is_refused(rank_by):
    short, long = [[1, 9], [3, 8]], [[3, 8], [2, 7], [1, 9]]
    for bags in ([short, short], [short, long]):
        with pytest.raises(fp.FracpoolError, match=r"rank.by"):
            fp.weldon_pool(bags, 1, rank_by=rank_by)
