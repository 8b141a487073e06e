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


@pytest.mark.parametrize("share", [0.1, 0.25, 0.35, 1 / 6, 5 / 6, 1e-5, np.float32(0.15)])
def test_shares_are_rounded_as_in_the_library(share):
    lengths = np.arange(1, 101)
    x = np.broadcast_to(np.arange(100.0)[:, None], (100, 100, 1)).copy()
    right = fp.weldon_score([x[0, :n] for n in lengths], share, k_low=0)
    scores = layers.WeldonScore(share, k_low=0)(torch.tensor(x), lengths)
    np.testing.assert_allclose(scores, right)


@pytest.mark.parametrize("lengths", [None, LENGTHS])
def test_other_devices_rank_as_the_engine_does(lengths):
    x = np.choose(tied(4, 20, 3).astype(int) + 3, [-np.inf, -1, -0.0, 0, 1, np.inf, np.nan])
    x[2] = -np.inf
    bags = [bag[:n] for bag, n in zip(x, lengths or [20] * 4, strict=True)]
    ranks = weldon.ranks_by_sorting(torch.tensor(x).mT, 4, 3, lengths and torch.tensor(lengths))
    _, mask = fp.weldon_pool(bags, 4, k_low=3, return_mask=True)
    np.testing.assert_array_equal(torch.cat([side.flatten(1) for side in ranks], 1), mask)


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


@pytest.mark.parametrize("layer", [layers.WeldonPool(3, 1), layers.WeldonScore(0.3)], ids=str)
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
        (lambda x: layers.WeldonPool(1.0), "one instance or all"),
        (lambda x: layers.WeldonPool(0), "keeps nothing"),
        (lambda x: layers.WeldonScore(2, np.inf), "finite"),
        (lambda x: layers.WeldonPool(2, data_format="channels_last"), "letters"),
        (lambda x: layers.WeldonPool(2)(x[0]), "has 3 axes"),
        (lambda x: layers.WeldonPool(2)(x.long()), "takes floats"),
        (lambda x: layers.WeldonPool(10)(x), "has 9 instances, but k needs at least 10"),
        (lambda x: layers.WeldonPool(1, 3)(x, [9, 2]), "bag 1 has 2 instances"),
        (lambda x: layers.WeldonScore(0.5)(x, [9, 0]), "bag 1 has 0 instances"),
        (lambda x: layers.WeldonPool(2)(x, [10, 9]), "only has 9"),
        (lambda x: layers.WeldonPool(2)(x, [9]), "each of the 2 bags"),
        (lambda x: layers.WeldonPool(2)(x, [9.0, 4.5]), "integer"),
        (lambda x: layers.WeldonPool(0.5)(x, [9, 4]), "give k as a count"),
        (lambda x: layers.WeldonPool(2, data_format="NHW")(x, [9, 4]), "pools several"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(fp.FracpoolError, match=words):
        call(torch.zeros(2, 9, 3))
