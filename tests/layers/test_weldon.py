from fractions import Fraction

import numpy as np
import pytest

import fracpool_cli as fp
from tests.layers.conftest import framework

torch = framework("torch")
layers = framework("fracpool_cli.torch")
weldon = framework("fracpool_cli.torch.weldon")

LENGTHS = [9, 20, 4, 15]


def tied(*shape):
    return np.random.default_rng(sum(shape)).integers(-3, 4, shape).astype(np.float64)


def forward_and_back(layer, x, *lengths):
    x = torch.tensor(x, requires_grad=True)
    result = layer(x, *lengths)
    result.backward(torch.tensor(tied(*result.shape), dtype=x.dtype))
    return result.detach().numpy(), x.grad.numpy()


def padded(x, fill):
    return np.where(np.arange(x.shape[1])[:, None] < np.reshape(LENGTHS, (-1, 1, 1)), x, fill)


@pytest.mark.parametrize("layout", ["NLC", "NCL", "NCHW", "NHWC", "LC", "NL", "L", "CLN"])
@pytest.mark.parametrize(("k", "k_low"), [(1, None), (3, 2), (2, 0), (0, 2), (0.3, 0.1)])
def test_values_and_gradients_are_the_librarys(layout, k, k_low):
    x = tied(*[{"N": 2, "C": 3}.get(letter, 7) for letter in layout])
    options = {"k_low": k_low, "data_format": layout}
    right, mask = fp.weldon_pool(x, k, return_mask=True, **options)
    highs = fp.k_max_pool(x, k, data_format=layout).shape[1] if k else 0
    back = {"k": highs // (3 if "C" in layout else 1), "data_format": layout}

    for layer in (layers.WeldonPool, layers.WeldonScore):
        found = layer(k, return_mask=True, **options)(torch.tensor(x))[1]
        assert (found.dtype, found.tolist()) == (torch.int64, mask.tolist())

    values, gradient = forward_and_back(layers.WeldonPool(k, **options), x)
    np.testing.assert_array_equal(values, right)
    np.testing.assert_array_equal(
        gradient, fp.weldon_backward(tied(*right.shape), mask, x.shape, **back)
    )

    scores, gradient = forward_and_back(layers.WeldonScore(k, 0.6, **options), x)
    np.testing.assert_allclose(scores, fp.weldon_score(x, k, alpha=0.6, **options), atol=1e-12)
    right = fp.weldon_backward(tied(*scores.shape), mask, x.shape, alpha=0.6, **back)
    np.testing.assert_allclose(gradient, right, atol=1e-12)


@pytest.mark.parametrize("fill", [0, 99, np.nan, -np.inf])
@pytest.mark.parametrize(
    "layer", [layers.WeldonPool(4, 2), layers.WeldonScore(3), layers.WeldonScore(0.3, 0.5)], ids=str
)
def test_padding_is_never_read(layer, fill):
    x = torch.tensor(padded(tied(4, 20, 3), fill), requires_grad=True)
    together = layer(x, torch.tensor(LENGTHS))
    one_by_one = torch.cat([layer(x[[bag], :n]) for bag, n in enumerate(LENGTHS)])
    torch.testing.assert_close(together, one_by_one)
    torch.testing.assert_close(
        *(torch.autograd.grad(each.square().sum(), x) for each in (together, one_by_one))
    )
    assert torch.equal(layer(x, LENGTHS), together)


@pytest.mark.parametrize("layout", ["NLC", "NCHW", "HWNC", "CL"])
def test_valid_may_leave_out_any_instances(layout):
    x = tied(*[{"N": 2, "C": 3}.get(letter, 9) for letter in layout])
    channels = layout.index("C")
    valid = x.take(0, channels) % 3 > 0
    bags = np.ma.MaskedArray(x, np.broadcast_to(np.expand_dims(~valid, channels), x.shape))
    options = {"return_mask": True, "data_format": layout}
    for layer, function, k in (
        (layers.WeldonPool, fp.weldon_pool, 2),
        (layers.WeldonScore, fp.weldon_score, 0.3),
    ):
        values, mask = layer(k, **options)(torch.tensor(bags.filled(np.nan)), valid=valid)
        right, right_mask = function(bags, k, **options)
        np.testing.assert_allclose(values, right)
        # The layer's mask has room for a share of all places, so that its shape is known.
        np.testing.assert_array_equal(mask[mask >= 0], right_mask[right_mask >= 0])


@pytest.mark.parametrize("longest", [2, 5])
def test_a_short_bag_repeats_its_last_value_and_an_empty_one_is_0(longest):
    x = torch.full((2, longest, 1), np.nan)
    x[0, :2, 0] = torch.tensor([4.0, 7])
    x.requires_grad_()
    values, mask = layers.WeldonPool(3, return_mask=True, pad_short=True)(x, [2, 0])
    assert values.tolist() == [[7, 4, 4, 4, 7, 7], [0] * 6]
    assert mask.tolist() == [[1, 0, -1, 0, 1, -1], [-1] * 6]
    scores = layers.WeldonScore(3, 0.5, k_low=1, pad_short=True)(x, [2, 0])
    assert scores.tolist() == [[(5.5 + 0.5 * 4) / 2], [0]]
    assert scores[0] == fp.weldon_score(x[:1, :2], 3, k_low=1, alpha=0.5, pad_short=True).item()
    for result, right in ((values, [3, 3]), (scores, [0.5, 0.25])):
        (gradient,) = torch.autograd.grad(result.sum(), x)
        assert gradient.flatten().tolist() == right + [0] * (2 * longest - 2)


def test_a_whole_tensor_may_be_short():
    layer = layers.WeldonPool(3, 1, pad_short=True)
    assert layer(torch.tensor([[[4.0], [7]]])).tolist() == [[7, 4, 4, 4]]
    assert layer(torch.zeros(1, 0, 1)).tolist() == [[0, 0, 0, 0]]


def test_an_option_that_is_set_later_takes_effect():
    layer, x = layers.WeldonScore(2), tied(4, 20, 3)
    layer.k = 4
    np.testing.assert_allclose(layer(torch.tensor(x)), fp.weldon_score(x, 4))
    layer.k_low, layer.alpha = 0.5, torch.nn.Parameter(torch.tensor(0.25), requires_grad=False)
    with pytest.raises(fp.FracpoolError, match=r"1\.0"):
        layer.k = 1.0
    np.testing.assert_allclose(layer(torch.tensor(x)), fp.weldon_score(x, 4, k_low=10, alpha=0.25))


@pytest.mark.parametrize("k", ["1", "2", "0.25", Fraction(1, 4)], ids=repr)
def test_k_means_what_it_does_in_the_library(k):
    x = tied(4, 20, 3)
    np.testing.assert_array_equal(layers.WeldonPool(k)(torch.tensor(x)), fp.weldon_pool(x, k))


@pytest.mark.usefixtures("no_vmap_fallback")
@pytest.mark.parametrize("layer", [layers.WeldonPool(3, 1), layers.WeldonScore(0.3)], ids=str)
def test_vmap_gives_each_samples_result_and_gradient(layer):
    x, lengths = torch.tensor(tied(4, 20, 3), requires_grad=True), torch.tensor(LENGTHS)
    assert torch.equal(torch.vmap(layer)(x[:, None])[:, 0], layer(x))
    pair = torch.stack([x, -x], 1)
    assert torch.equal(torch.vmap(layer, (1, None))(pair, lengths)[1], layer(-x, lengths))
    gradient = torch.func.grad(lambda bag, length: layer(bag[None], length[None]).sum())
    (right,) = torch.autograd.grad(layer(x, lengths).sum(), x)
    torch.testing.assert_close(torch.vmap(gradient)(x, lengths), right)


@pytest.mark.parametrize("share", [0.1, 0.25, 0.35, 1 / 6, 5 / 6, 1e-5, np.float32(0.15)])
def test_shares_are_rounded_as_in_the_library(share):
    lengths = np.arange(1, 101)
    x = np.broadcast_to(np.arange(100.0)[:, None], (100, 100, 1)).copy()
    right = fp.weldon_score([x[0, :n] for n in lengths], share, k_low=0)
    scores = layers.WeldonScore(share, k_low=0)(torch.tensor(x), lengths)
    np.testing.assert_allclose(scores, right)


@pytest.mark.parametrize("has_padding", [False, True])
def test_other_devices_rank_as_the_engine_does(has_padding):
    x = np.choose(tied(4, 20, 3).astype(int) + 3, [-np.inf, -1, -0.0, 0, 1, np.inf, np.nan])
    x[2] = -np.inf
    valid = torch.tensor(tied(4, 20) < 1) if has_padding else None
    series = torch.tensor(x).mT
    ranks = weldon.ranks_by_sorting(series, valid[:, None] if has_padding else None, 4, 3)
    _, mask = layers.WeldonPool(4, 3, return_mask=True)(series.mT, valid=valid)
    assert torch.equal(torch.cat([side.flatten(1) for side in ranks.split([4, 3], 2)], 1), mask)


@pytest.mark.parametrize("kind", ["noise", "relu", "unusual", "nan"])
@pytest.mark.parametrize(("k", "k_low"), [(40, 40), (0, 150), (200, 0)])
def test_a_scores_gradient_goes_to_the_instances_of_its_mask(kind, k, k_low):
    """Without a mask, a large k takes a quicker way, here in several blocks."""
    x = np.random.default_rng(0).standard_normal((3, 200, 500)).astype(np.float32)
    if kind == "relu":
        x = np.maximum(x, 0)
    elif kind == "unusual":
        x = np.float32([-np.inf, -1, -0.0, 0, 1, 2, np.inf])[tied(*x.shape).astype(int) + 3]
    elif kind == "nan":
        x[2, 7, 499] = np.nan
    with_mask = layers.WeldonScore(k, 0.5, k_low=k_low, return_mask=True)
    scores, gradient = forward_and_back(layers.WeldonScore(k, 0.5, k_low=k_low), x)
    right_scores, right_gradient = forward_and_back(lambda x: with_mask(x)[0], x)
    np.testing.assert_allclose(scores, right_scores, atol=1e-6)
    np.testing.assert_array_equal(gradient, right_gradient)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32], ids=str)
def test_the_dtype_is_kept_and_a_score_does_not_overflow(dtype):
    x = torch.tensor(tied(4, 20, 3) * 16384).to(dtype)
    for layer in (layers.WeldonPool(4), layers.WeldonScore(4), layers.WeldonScore(0.5)):
        for lengths in (None, LENGTHS):
            with torch.autocast("cpu", torch.bfloat16 if dtype == torch.float32 else dtype):
                result = layer(x, lengths)
            assert result.dtype == dtype
            torch.testing.assert_close(result, layer(x.double(), lengths).to(dtype))


def test_no_bags_and_no_data():
    assert layers.WeldonPool(2)(torch.zeros(0, 9, 3)).shape == (0, 12)
    assert layers.WeldonScore(2)(torch.zeros(4, 9, 3, device="meta")).shape == (4, 3)


@pytest.mark.parametrize(
    "layer", [layers.WeldonPool(5, 1, pad_short=True), layers.WeldonScore(0.3)], ids=str
)
def test_compiles_as_one_graph(layer):
    torch.compiler.reset()
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    for longest in (20, 25, 33):
        for lengths in (None, torch.tensor(LENGTHS)):
            x = tied(4, longest, 3)
            ours, right = (forward_and_back(each, x, lengths) for each in (compiled, layer))
            np.testing.assert_allclose(ours[0], right[0])
            np.testing.assert_allclose(ours[1], right[1])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: layers.WeldonPool(1.0), r"1\.0"),
        (lambda x: layers.WeldonPool(0), "0"),
        (lambda x: layers.WeldonScore(2, np.inf), "alpha"),
        (lambda x: layers.WeldonPool(2, data_format="channels_last"), "channels_last"),
        (lambda x: layers.WeldonPool(2)(x[0]), r"\(9, 3\).*NLC"),
        (lambda x: layers.WeldonPool(2)(x.long()), "int64"),
        (lambda x: layers.WeldonPool(10)(x), "9 .*10.*pad_short"),
        (lambda x: layers.WeldonPool(1, 3)(x, [9, 2]), "bag 1 .*2"),
        (lambda x: layers.WeldonScore(0.5)(x, [9, 0]), "bag 1 .*0"),
        (lambda x: layers.WeldonPool(2)(x, [10, 9]), "10.*9"),
        (lambda x: layers.WeldonPool(2)(x, [9]), "lengths.* 2 "),
        (lambda x: layers.WeldonPool(2)(x, [9.0, 4.5]), "lengths.*float32"),
        (lambda x: layers.WeldonPool(0.5)(x, [9, 4]), "WeldonScore"),
        (lambda x: layers.WeldonPool(2, data_format="NHW")(x, [9, 4]), "NHW.*valid"),
        (lambda x: layers.WeldonPool(12, pad_short=True)(x, [10, 9]), "10.*9"),
        (lambda x: layers.WeldonPool(2, pad_short=True)(x, [9, -1]), "bag 1 .*-1"),
        (lambda x: layers.WeldonPool(2)(x, x[..., 0] == 0), "valid"),
        (lambda x: layers.WeldonPool(2)(x, valid=x[..., 0]), "valid.*float32"),
        (lambda x: layers.WeldonPool(2)(x, valid=x[..., 0].T == 0), r"\(9, 2\).*\(2, 9\)"),
        (lambda x: layers.WeldonPool(2)(x, valid=x[..., 0] > 0), "bag 0 .*0"),
        (lambda x: layers.WeldonPool(2)(x, [9, 9], x[..., 0] == 0), "lengths and valid"),
        (lambda x: layers.WeldonPool(2)(list(x)), "pad_sequence"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(fp.FracpoolError, match=words):
        call(torch.zeros(2, 9, 3))
