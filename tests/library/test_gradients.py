import ml_dtypes
import numpy as np
import pytest

import fracpool_cli as fp


def numeric_gradient(function, x, grad):
    """Exact, as the functions are linear between the ties that whole numbers keep apart."""
    result = np.zeros(x.shape)
    for at in np.ndindex(x.shape):
        moved = x.copy()
        moved[at] += 0.25
        result[at] = ((function(moved) - function(x)) * grad).sum() * 4
    return result


def distinct(*shape):
    return np.random.default_rng(0).permutation(np.prod(shape)).reshape(shape).astype(float)


@pytest.mark.parametrize("layout", ["NCHW", "NHWC", "CHWN"])
def test_overlapping_windows_add_up_through_layers(layout):
    x = distinct(*(2 if letter in "NC" else 7 for letter in layout))
    grids = [fp.make_grid((n, n), n - 2, kernel_size=3, seed=1) for n in (7, 5)]
    values, mask = fp.pool(x, grids, return_mask=True, data_format=layout)
    grad = distinct(*values.shape)
    expected = numeric_gradient(lambda x: fp.pool(x, grids, data_format=layout), x, grad)
    for size in (7, x.shape):
        np.testing.assert_array_equal(
            fp.pool_backward(grad, mask, size, data_format=layout), expected
        )
    assert (fp.unpool(grad, mask, 7, data_format=layout) != expected).any()


@pytest.mark.parametrize(("k", "k_low"), [(2, 2), (4, 3), (0, 2), (1, 0)])
@pytest.mark.parametrize(("layout", "shape"), [("NLC", (2, 5, 3)), ("CHW", (2, 2, 3))])
def test_weldon_values_and_scores(k, k_low, layout, shape):
    x, options = distinct(*shape), {"k_low": k_low, "data_format": layout}
    _, mask = fp.weldon_pool(x, k, return_mask=True, **options)
    for alpha, function in (
        (None, lambda x: fp.weldon_pool(x, k, **options)),
        (0.6, lambda x: fp.weldon_score(x, k, alpha=0.6, **options)),
    ):
        grad = distinct(*function(x).shape)
        found = fp.weldon_backward(grad, mask, shape, k=k, alpha=alpha, data_format=layout)
        np.testing.assert_allclose(found, numeric_gradient(function, x, grad), atol=1e-9)


def test_sums_keep_their_dtype_and_never_wrap():
    ones, mask = np.ones(600, ml_dtypes.bfloat16), np.zeros(600, int)
    total = fp.pool_backward(ones, mask, 600, data_format="L")
    assert (total.dtype, float(total[0])) == (ones.dtype, 600)
    with pytest.raises(fp.FracpoolError, match="uint8"):
        fp.pool_backward(np.uint8([200, 56]), [0, 0], 2, data_format="L")


def test_what_is_masked_or_has_no_winner_gets_nothing():
    grad = np.ma.masked_array([1.0, 2.0, 4.0], [0, 1, 0])
    assert fp.pool_backward(grad, [0, 0, -1], 3, data_format="L").tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 2]], [[0, 1]], 3), r"NLC.*\(3,\)"),
        (([[1, 2, 3]], [[0, 1, 2]], (1, 3, 1)), "with k"),
        (([[1, 2]], [[0, 3]], (1, 3, 1)), "index 3"),
        (([[1]], [[0, 1]], (1, 3, 1)), "alpha"),
        (([[1, 2]], [[0, 1]], (2, 3, 1)), r"\(1, 2\).*\(2, 1"),
        (([[1, 2]] * 2, [[0, 1]] * 2, [(3, 1), (4, 2)]), "input_shape.*channels"),
        (([[1, 2]], [[0, 1]], [(3, 1), (4, 1)]), r"\(1, 2\).*\(2, 1"),
    ],
)
def test_weldon_gradients_that_cannot_work(arguments, message):
    with pytest.raises(fp.FracpoolError, match=message):
        fp.weldon_backward(*arguments)


def test_a_k_max_mask_of_several_channels_needs_its_k():
    x = np.arange(8.0).reshape(1, 4, 2)
    values, mask = fp.k_max_pool(x, return_mask=True)
    with pytest.raises(fp.FracpoolError, match="with k"):
        fp.weldon_backward(np.ones_like(values), mask, x.shape)
    assert fp.weldon_backward([[1.0, 2.0]], mask, x.shape, k=1)[0, 3].tolist() == [1, 2]


@pytest.mark.parametrize("k", [2, 0.3])
def test_scores_of_ragged_bags(k):
    rng = np.random.default_rng(0)
    bags, weights = [rng.standard_normal((n, 2)) for n in (10, 4, 7)], rng.standard_normal((3, 2))
    scores, mask = fp.weldon_score(bags, k, alpha=0.6, return_mask=True)
    grads = fp.weldon_backward(weights, mask, [bag.shape for bag in bags], k=k, alpha=0.6)
    for number, bag in enumerate(bags):
        for place in np.ndindex(bag.shape):
            moved = [each.copy() for each in bags]
            moved[number][place] += 1e-6
            change = ((fp.weldon_score(moved, k, alpha=0.6) - scores) * weights).sum()
            assert grads[number][place] == pytest.approx(change / 1e-6, abs=1e-6)


@pytest.mark.parametrize("counts", [{"k": 5}, {"k": -1}, {"k": 0.5}, {"k": 1, "k_low": 1}], ids=str)
def test_counts_that_do_not_give_the_mask_are_refused(counts):
    with pytest.raises(fp.FracpoolError, match=f"k = {counts['k']}"):
        fp.weldon_backward([[1.0] * 4], [[0, 1, 2, 3]], (1, 10, 1), **counts)
