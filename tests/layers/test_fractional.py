import copy
import json
import pickle

import numpy as np
import pytest

import fracpool_cli as fp
from tests.layers import paddle_cases
from tests.layers.conftest import framework

torch = framework("torch")
layers = framework("fracpool_cli.torch")

OPTIONS = [
    {"output_size": 5},
    {"output_size": 5, "kernel_size": 3},
    {"ratio": 1.5, "overlap": True},
    {"ratio": 0.7, "scheme": "torch", "kernel_size": 2},
    {"ratio": 1.3, "scheme": "random"},
    {"output_size": 4, "scheme": "pseudorandom", "random_u": 0.3},
    {"output_size": 3, "scheme": "paddle-docs"},
    {},
]


def layer_for(axes, *arguments, **options):
    return getattr(layers, f"FractionalMaxPool{axes}d")(*arguments, **options)


def tied(*shape, dtype=torch.float32):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randint(-3, 4, shape, generator=generator).to(dtype)


def forward_and_back(layer, x, grad=None):
    x = x.clone().requires_grad_()
    values, mask = layer(x)
    values.backward(tied(*values.shape, dtype=x.dtype) if grad is None else grad)
    return values.detach(), mask, x.grad


def assert_all_equal(ours, right):
    for our, expected in zip(ours, right, strict=True):
        np.testing.assert_array_equal(np.asarray(our), np.asarray(expected))


def assert_as_paddle(case, answer):
    """Both from the engine's winners, and from the plain operations of other devices."""
    x, grad = map(torch.from_numpy, paddle_cases.arrays_of(case))
    layer = layer_for(x.ndim - 2, *case["arguments"], True)
    assert_all_equal(forward_and_back(layer, x, grad), answer)
    function = getattr(layers, f"fractional_max_pool{x.ndim - 2}d")
    found = forward_and_back(lambda x: function(x, *case["arguments"], True, "name"), x, grad)
    assert_all_equal(found, answer)
    values, mask, gradient = forward_and_back(layers.freeze(layer, x), x, grad)
    assert_all_equal((values, mask), answer[:2])
    # Axis by axis, an element that wins several windows adds their gradients in another order.
    np.testing.assert_allclose(gradient, answer[2], atol=50 * torch.finfo(x.dtype).eps, rtol=0)


def test_values_masks_and_gradients_are_paddles_recorded_ones():
    records = [json.loads(line) for line in paddle_cases.RECORDED.read_text().splitlines()]
    kinds = {(len(r["case"]["arguments"][0]), r["case"]["arguments"][1] is None) for r in records}
    assert len(kinds) == 4
    for record in records:
        assert_as_paddle(record["case"], record["answer"])


@pytest.mark.live
def test_values_masks_and_gradients_are_paddles_live_ones():
    rng = np.random.default_rng(2)
    for _ in range(1000):
        case = paddle_cases.make_case(rng, 60)
        assert_as_paddle(case, paddle_cases.paddle_answer(case))


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("axes", [1, 2, 3])
def test_eval_is_the_library_on_the_grid_of_eval_seed(axes, options):
    size, layout = (13, 9, 11)[:axes], "NC" + "DHW"[-axes:]
    x = tied(2, 3, *size)
    x[x == -3] = np.nan
    layer = layer_for(axes, return_mask=True, eval_seed=5, **options).eval()
    grid = fp.make_grid(size, **options, seed=None if "random_u" in options else 5)
    assert layer.grid(size) == grid
    values, mask = fp.pool(x, grid, return_mask=True, data_format=layout)
    gradient = fp.pool_backward(tied(*values.shape), mask, size, data_format=layout)
    for each in (layer, layers.freeze(layer, x)):
        assert_all_equal(forward_and_back(each, x), (values, mask, gradient))


@pytest.mark.parametrize("options", [each for each in OPTIONS if "random_u" not in each], ids=str)
def test_eval_takes_the_grid_nearest_to_the_mean_of_64(options):
    grids = [fp.make_grid((23, 17), **options, seed=seed) for seed in range(64)]
    bounds = np.array([np.concatenate([*grid.starts, *grid.ends]) for grid in grids])
    central = grids[np.square(bounds - bounds.mean(0)).sum(1).argmin()]
    layer, x = layers.FractionalMaxPool2d(**options).eval(), tied(2, 3, 23, 17)
    assert layer.grid((23, 17)) == central
    assert_all_equal([layer(x), layers.freeze(layer, x)(x)], [fp.pool(x, central)] * 2)


def test_the_central_grids_never_change():
    """Trained models depend on them."""
    seeds = [layers.FractionalMaxPool2d(**options).grid((28, 37)).seed for options in OPTIONS]
    assert seeds == [4, 2, 11, 28, 50, None, 19, 6]


def draws(layer, calls=12):
    x = torch.arange(23.0 * 23).reshape(1, 1, 23, 23)
    return [tuple(layer(x).flatten().tolist()) for _ in range(calls)]


def test_training_draws_from_pytorchs_generator():
    layer = layers.FractionalMaxPool2d(16)
    torch.manual_seed(1)
    first = draws(layer)
    torch.manual_seed(1)
    assert draws(layer) == first != draws(layer)
    assert len(set(first)) > 4


def test_a_function_draws_as_a_layer_does():
    torch.manual_seed(1)
    right = draws(layers.FractionalMaxPool2d(16))
    torch.manual_seed(1)
    assert draws(lambda x: layers.fractional_max_pool2d(x, 16)) == right
    row = torch.tensor([[[2.0, 4, 3, 1, 5, 2, 3]]])
    assert layers.fractional_max_pool1d(row, 5, random_u=0.3).tolist() == [[[2, 4, 1, 5, 3]]]


def test_eval_and_a_given_u_draw_nothing_unless_asked_to():
    before = torch.get_rng_state()
    assert len(set(draws(layers.FractionalMaxPool2d(16).eval()))) == 1
    assert len(set(draws(layers.FractionalMaxPool2d(16, random_u=0.3)))) == 1
    assert torch.equal(torch.get_rng_state(), before)
    torch.manual_seed(1)
    assert len(set(draws(layers.FractionalMaxPool2d(16, draw_in_eval=True).eval()))) > 4


def test_the_adaptive_scheme_is_pytorchs_layer():
    x = tied(2, 3, 12, 13)
    ours = layers.FractionalMaxPool2d((7, 5), return_mask=True, scheme="adaptive")
    theirs = torch.nn.AdaptiveMaxPool2d((7, 5), return_indices=True)
    assert_all_equal(forward_and_back(ours, x), forward_and_back(theirs, x))


def test_checkpointing_draws_the_same_grid_again():
    from torch.utils.checkpoint import checkpoint

    layer, x = layers.FractionalMaxPool2d(16, return_mask=True), torch.randn(2, 2, 23, 23)
    torch.manual_seed(3)
    right = forward_and_back(layer, x)
    torch.manual_seed(3)
    again = forward_and_back(lambda x: checkpoint(layer, x, use_reentrant=False), x)
    assert_all_equal(again, right)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64], ids=str)
def test_every_float_dtype_has_the_same_winners(dtype):
    layer, x = layers.FractionalMaxPool2d(7, 3, 0.3, True), tied(2, 3, 12, 13)
    values, mask, gradient = forward_and_back(layer, x.to(dtype))
    assert (values.dtype, mask.dtype, gradient.dtype) == (dtype, torch.int64, dtype)
    assert_all_equal((values.float(), mask, gradient.float()), forward_and_back(layer, x))


def test_any_memory_order_and_any_batch():
    layer, x = layers.FractionalMaxPool2d((None, 7), random_u=0.3), tied(2, 3, 12, 13)
    right = layer(x)
    assert right.shape == (2, 3, 12, 7)
    assert torch.equal(layer(x.contiguous(memory_format=torch.channels_last)), right)
    assert torch.equal(layer(x.mT.contiguous().mT), right)
    assert torch.equal(layer(x[:1].expand(2, -1, -1, -1))[1], right[0])
    assert torch.equal(layer(x[1]), right[1])
    assert layer(x[:0]).shape == (0, 3, 12, 7)
    assert layer(x.to("meta")).shape == right.shape


@pytest.mark.parametrize("axes", [2, 3])
def test_channels_last_input_gives_channels_last_output(axes):
    order = torch.channels_last if axes == 2 else torch.channels_last_3d
    layer, x = layer_for(axes, 5, 3, 0.3, True), tied(2, 3, *(9, 8, 11)[:axes])
    right = forward_and_back(layer, x)
    for each in (layer, layers.freeze(layer, x)):
        found = forward_and_back(each, x.contiguous(memory_format=order))
        assert_all_equal(found, right)
        assert found[0].is_contiguous(memory_format=order)
        assert each(x)[0].is_contiguous()
    no_images = x.contiguous(memory_format=order)[:0]
    assert layer(no_images)[0].shape == (0, *right[0].shape[1:])


def test_pytorchs_unpooling_takes_the_mask():
    x = torch.randn(2, 3, 12, 12)
    values, mask = layers.FractionalMaxPool2d(6, return_mask=True)(x)
    assert_all_equal(
        [torch.nn.functional.max_unpool2d(values, mask, 2)], [fp.unpool(values, mask, 12)]
    )


def test_autocast_keeps_the_dtype_and_the_gradient():
    conv, layer = torch.nn.Conv2d(3, 4, 3), layers.FractionalMaxPool2d(7, random_u=0.3)
    with torch.autocast("cpu", torch.bfloat16):
        maps = conv(torch.randn(2, 3, 14, 14))
        values = layer(maps)
    assert values.dtype == torch.bfloat16
    assert torch.equal(values.float(), layer(maps.float()))
    values.sum().backward()
    assert conv.bias.grad.tolist() == [2 * 7 * 7] * 4


@pytest.mark.usefixtures("no_vmap_fallback")
def test_gradients_for_each_sample():
    layer, x = layers.FractionalMaxPool2d(7, None, 0.3, True), tied(4, 3, 12, 13)
    each = torch.vmap(torch.func.grad(lambda sample: layer(sample)[0].sum()))(x)
    assert torch.equal(each, forward_and_back(layer, x, torch.ones(4, 3, 7, 7))[2])


@pytest.mark.usefixtures("no_vmap_fallback")
def test_vmap_takes_any_axis_and_draws_as_it_is_told():
    layer, x = layers.FractionalMaxPool2d(16), torch.randn(2, 23, 23, 3).movedim(3, 1)
    copies = x.expand(12, *x.shape)
    for randomness, is_varied in (("same", False), ("different", True)):
        torch.manual_seed(0)
        results = torch.vmap(layer, randomness=randomness)(copies)
        assert (len(results.unique(dim=0)) > 1) == is_varied
    assert torch.equal(torch.vmap(layer.eval())(copies)[3], layer(x))
    assert torch.equal(torch.vmap(layer, in_dims=1, out_dims=1)(x), layer(x))


@pytest.mark.parametrize(
    "layer",
    [
        layers.FractionalMaxPool2d((7, None), return_mask=True),
        layers.FractionalMaxPool2d(ratio=(1.1, 0.7), return_mask=True),
        layers.FractionalMaxPool2d(return_mask=True),
        lambda x: layers.fractional_max_pool2d(x, (x.shape[2] - 3, 7), 2, return_mask=True),
    ],
    ids=["size", "ratio", "default", "function"],
)
def test_compiles_as_one_graph_for_any_number_of_sizes(layer):
    torch.compiler.reset()
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    for shape in [(2, 3, 12, 13), *((n // 5, 3, n, n + 7) for n in range(22, 34))]:
        torch.manual_seed(shape[0])
        right = forward_and_back(layer, tied(*shape))
        torch.manual_seed(shape[0])
        assert_all_equal(forward_and_back(compiled, tied(*shape)), right)


def test_inductor_goes_on_drawing():
    layer = layers.FractionalMaxPool2d(ratio=1.4)
    compiled = torch.compile(layer, fullgraph=True)
    torch.manual_seed(1)
    first = draws(compiled)
    torch.manual_seed(1)
    assert draws(compiled) == first
    assert len(set(first)) > 4
    layer.eval()
    assert draws(compiled, 2) == draws(layer, 2)
    for n in range(10, 22):
        x = tied(2, 3, n, n + 7).contiguous(memory_format=torch.channels_last)
        assert torch.equal(compiled(x), layer(x))


def test_an_option_that_is_set_later_takes_effect():
    layer, x = layers.FractionalMaxPool2d(5).eval(), tied(2, 3, 12, 13)
    layer.output_size, layer.kernel_size, layer.eval_seed = 7, 2, 3
    assert_all_equal([layer(x)], [fp.fractional_max_pool2d(x, 7, 2, seed=3)])
    layer.ratio = 2
    with pytest.raises(fp.FracpoolError, match="ratio"):
        layer(x)


def test_layers_are_copied_and_hold_no_state():
    layer = layers.FractionalMaxPool2d(np.int64(16), random_u=np.float32(0.3))
    assert "output_size=(16, 16), random_u=(0.3, 0.3)" in repr(layer)
    assert not layer.state_dict()
    for again in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert draws(again, 1) == draws(layer, 1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"output_size": 5, "ratio": 2}, "ratio"),
        ({"output_size": (5, 5, 5)}, "output_size.* 3 "),
        ({"output_size": 0.5}, "output_size.*0.5"),
        ({"ratio": "sqrt2"}, "ratio.*sqrt2"),
        ({"random_u": 1}, "0 and 1"),
        ({"scheme": "torch"}, "kernel"),
        ({"scheme": "even"}, "even"),
        ({"eval_seed": -1}, "eval_seed.*-1"),
    ],
)
def test_bad_options_are_refused_at_once(options, words):
    with pytest.raises(fp.FracpoolError, match=words):
        layers.FractionalMaxPool2d(**options)


def test_bad_inputs_are_refused():
    with pytest.raises(fp.FracpoolError, match=r"\(9, 9\)"):
        layers.FractionalMaxPool2d(3)(torch.zeros(9, 9))
    with pytest.raises(fp.FracpoolError, match="12"):
        layers.FractionalMaxPool2d(12)(torch.zeros(1, 1, 9, 9))
    with pytest.raises(fp.FracpoolError, match="list"):
        layers.FractionalMaxPool2d(3)([torch.zeros(1, 9, 9)])
    for arguments, words in [((0.5,), "0.5"), ((3, "2"), "kernel_size"), ((3, 2, 1.5), "1.5")]:
        with pytest.raises(fp.FracpoolError, match=words):
            layers.fractional_max_pool2d(torch.zeros(1, 1, 9, 9), *arguments)
