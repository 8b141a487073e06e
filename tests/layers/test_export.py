import doctest
import re

import numpy as np
import pytest

import fracpool_cli as fp
from tests.conftest import ROOT
from tests.layers.conftest import framework

torch = framework("torch")
layers = framework("fracpool_cli.torch")
onnxruntime = framework("onnxruntime")
framework("onnxscript")
nn = torch.nn


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def exported(model, inputs, dynamic):
    """A function that runs the model in onnxruntime."""
    torch.onnx.export(model, inputs, "model.onnx", dynamic_shapes=dynamic, verbose=False)
    session = onnxruntime.InferenceSession("model.onnx")
    names = [each.name for each in session.get_inputs()]
    return lambda *given: session.run(None, dict(zip(names, map(np.asarray, given), strict=True)))


def pytorchs_layers():
    """Those whose result does not depend on a draw, each with its input's shape."""
    flat, solid = torch.rand(3, 2, 2), torch.rand(3, 2, 3)
    return [
        (nn.AdaptiveMaxPool1d(5, True), (3, 2, 13)),
        (nn.AdaptiveMaxPool2d((5, None), True), (3, 2, 13, 6)),
        (nn.AdaptiveMaxPool2d((1, 9), True), (3, 2, 13, 6)),
        (nn.AdaptiveMaxPool3d(4, True), (3, 2, 7, 6, 9)),
        (nn.FractionalMaxPool2d((2, 3), (9, 5), None, True, flat), (3, 2, 13, 12)),
        (nn.FractionalMaxPool3d(2, None, 0.7, True, solid), (3, 2, 7, 11, 9)),
    ]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16], ids=str)
def test_frozen_layers_give_pytorchs_values_and_indices(dtype):
    for layer, shape in pytorchs_layers():
        layer, x = layer.to(dtype), torch.randint(5, shape).to(dtype)
        frozen = layers.freeze(layer, x[:1])
        assert type(frozen) is not type(layer)
        for batch in (x, x[:2], x[0]):
            torch.testing.assert_close(frozen(batch), layer(batch), rtol=0, atol=0)


class Everything(nn.Module):
    def __init__(self):
        super().__init__()
        self.branches = nn.ModuleList(
            [
                layers.FractionalMaxPool2d(ratio=1.5, overlap=True, draw_in_eval=True),
                nn.FractionalMaxPool2d(2, output_ratio=0.7),
                nn.FractionalMaxPool2d(3, 8, _random_samples=torch.rand(2, 3, 2)),
                nn.AdaptiveMaxPool2d(5),
                nn.Sequential(nn.Flatten(2), layers.FractionalMaxPool1d(50, 3)),
                nn.Sequential(nn.Unflatten(1, (1, 3)), layers.FractionalMaxPool3d(2)),
                nn.Sequential(nn.Unflatten(1, (1, 3)), nn.FractionalMaxPool3d(2, (1, 7, 7))),
                layers.WeldonPool(3, 2, data_format="NCHW"),
            ]
        )
        self.with_mask = layers.FractionalMaxPool2d(7, return_mask=True)

    def forward(self, x):
        return *(branch(x) for branch in self.branches), *self.with_mask(x)


def test_onnxruntime_gives_the_frozen_models_values_for_any_batch():
    example = torch.randn(2, 3, 13, 12)
    frozen = layers.freeze(Everything(), example)
    run = exported(frozen, (example,), [{0: "batch"}])
    for batch in (1, 2, 5):
        x = torch.randint(9, (batch, 3, 13, 12)).float()
        for theirs, ours in zip(run(x), frozen(x), strict=True):
            np.testing.assert_array_equal(theirs, ours)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning")
def test_a_trace_holds_only_pytorchs_own_operations():
    frozen = layers.freeze(Everything(), torch.randn(2, 3, 13, 12))
    traced, x = torch.jit.trace(frozen, torch.randn(2, 3, 13, 12)), torch.randn(5, 3, 13, 12)
    assert "fracpool::" not in str(traced.inlined_graph)
    torch.testing.assert_close(traced(x), frozen(x), rtol=0, atol=0)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize("is_frozen", [True, False])
def test_a_trace_and_a_legacy_export_fail_at_any_other_size(is_frozen):
    model, example = layers.FractionalMaxPool2d(7).eval(), torch.randn(2, 3, 13, 12)
    model = layers.freeze(model, example) if is_frozen else model
    traced = torch.jit.trace(model, example)
    free = {"x": {0: "batch", 2: "height", 3: "width"}}
    torch.onnx.export(model, example, "a.onnx", input_names=["x"], dynamic_axes=free, dynamo=False)
    session = onnxruntime.InferenceSession("a.onnx")
    x = torch.randn(5, 3, 13, 12)
    np.testing.assert_array_equal(session.run(None, {"x": x.numpy()})[0], model(x))
    for size in [(14, 12), (13, 24), (26, 24), (12, 13), (12, 12)]:
        with pytest.raises(RuntimeError, match="shape"):
            traced(torch.randn(2, 3, *size))
        with pytest.raises(Exception, match="Reshape"):
            session.run(None, {"x": np.zeros((2, 3, *size), np.float32)})


class OwnLayers(nn.Module):
    def __init__(self):
        super().__init__()
        self.pool = layers.FractionalMaxPool2d(ratio=1.5)
        self.score = layers.WeldonScore(0.2, data_format="NCHW")

    def forward(self, x):
        return self.score(layers.fractional_max_pool2d(self.pool(x), (5, None), random_u=0.3))


def test_strict_export_in_eval():
    model, x = OwnLayers().eval(), torch.randn(2, 3, 23, 19)
    sizes = [dict.fromkeys((0, 2, 3), torch.export.Dim.AUTO)]
    for each in (model, layers.freeze(model, x)):
        program = torch.export.export(each, (x,), dynamic_shapes=sizes, strict=True)
        assert "ops.fracpool" not in program.graph_module.code
        torch.testing.assert_close(program.module()(x), model(x))
        with pytest.raises((AssertionError, RuntimeError), match="23"):
            program.module()(torch.randn(2, 3, 24, 19))


def test_a_symbolic_trace_still_follows_train_and_eval():
    model, x = OwnLayers(), torch.randn(2, 3, 23, 19)
    for each in (model, model.pool, model.score, layers.freeze(model, x)):
        traced = torch.fx.symbolic_trace(each.train())
        for is_training in (True, False):
            torch.manual_seed(1)
            found = traced.train(is_training)(x)
            torch.manual_seed(1)
            assert torch.equal(found, each.train(is_training)(x))


def test_samples_start_again_in_a_larger_batch():
    layer = nn.FractionalMaxPool2d(2, 9, _random_samples=torch.rand(2, 3, 2))
    x = torch.randn(5, 3, 13, 12)
    right = torch.cat([layer(part) for part in x.split(2)])
    assert torch.equal(layers.freeze(layer, x[:1])(x), right)


def test_pytorchs_layer_without_samples_gets_the_central_grid():
    x = torch.randn(2, 3, 20, 17)
    frozen = layers.freeze(nn.FractionalMaxPool2d(2, output_ratio=0.7), x)
    assert torch.equal(frozen(x), layers.FractionalMaxPool2d((14, 11), 2, scheme="torch").eval()(x))


@pytest.mark.parametrize(
    "make",
    [
        lambda: layers.FractionalMaxPool2d(30, scheme="random", eval_seed=0),
        lambda: nn.FractionalMaxPool2d(2, 30),
    ],
    ids=["ours", "pytorchs"],
)
def test_a_seed_fixes_one_independent_draw_for_each_layer(make):
    class Twins(nn.ModuleList):
        def forward(self, x):
            return torch.stack([layer(x) for layer in self])

    model, x = Twins([make(), make()]), torch.randn(1, 1, 47, 47)
    results = [layers.freeze(model, x, seed=seed)(x) for seed in (0, 1, 2, 0)]
    assert torch.equal(results[0], results[3])
    assert len(torch.cat(results).unique(dim=0)) == 6
    with pytest.raises(fp.FracpoolError, match=r"seed.*0\.5"):
        layers.freeze(model, x, seed=0.5)


def test_a_seed_keeps_its_draws():
    pool, x = layers.FractionalMaxPool1d(ratio=1.4), torch.arange(20.0).view(1, 1, 20)
    frozen = layers.freeze(nn.Sequential(pool, pool), x, seed=7)
    assert frozen(x).flatten().tolist() == [2, 3, 6, 8, 9, 12, 13, 16, 18, 19]


def test_adaptive_layers_that_export_as_they_are_stay():
    model = nn.Sequential(nn.AdaptiveMaxPool2d((4, None)), nn.AdaptiveMaxPool2d(1))
    frozen, x = layers.freeze(model, torch.randn(1, 3, 12, 7)), torch.randn(2, 3, 15, 9)
    assert torch.equal(frozen(x), model(x))


def test_hooks_are_kept():
    layer, x = nn.AdaptiveMaxPool2d(5), torch.randn(2, 3, 13, 12, requires_grad=True)
    layer.register_forward_pre_hook(lambda _, inputs: inputs[0][..., 1:])
    layer.register_forward_hook(lambda _, inputs, options, y: y[..., :2], with_kwargs=True)
    layer.register_full_backward_hook(lambda _, gradients, __: (2 * gradients[0],))
    ours, right = layers.freeze(layer, x)(x), layer(x)
    assert torch.equal(ours, right)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (ours, right)))


def test_a_model_may_hold_tensors_from_its_last_training_step():
    model = nn.Sequential(nn.Conv2d(3, 2, 1), layers.FractionalMaxPool2d(5))
    x = torch.randn(2, 3, 13, 12)
    model.features = model[0](x)
    assert torch.equal(layers.freeze(model, x)(x), model.eval()(x))
    assert model.features.grad_fn is not None


def test_the_model_and_the_generator_are_left_alone():
    model = nn.Sequential(nn.BatchNorm2d(3), nn.FractionalMaxPool2d(2, 9), nn.Dropout())
    x = torch.randn(2, 3, 13, 12)
    before = torch.get_rng_state()
    frozen = layers.freeze(model, x)
    assert torch.equal(torch.get_rng_state(), before)
    assert all(layer.training for layer in model.modules())
    assert not any(layer.training for layer in frozen.modules())
    assert isinstance(model[1], nn.FractionalMaxPool2d)
    torch.testing.assert_close(frozen.state_dict(), model.state_dict())


def test_a_shared_layer_keeps_a_grid_for_each_size():
    pool = layers.FractionalMaxPool2d(ratio=1.5)
    model, x = nn.Sequential(pool, pool, nn.Sequential(pool)).eval(), torch.randn(2, 3, 30, 25)
    frozen = layers.freeze(model, x)
    assert not any(isinstance(layer, type(pool)) for layer in frozen.modules())
    assert torch.equal(frozen(x), model(x))
    with pytest.raises(fp.FracpoolError, match=r"31x25.*30x25.*20x16"):
        frozen(torch.randn(2, 3, 31, 25))


def test_a_subclass_with_its_own_forward_is_not_replaced():
    class Doubled(nn.AdaptiveMaxPool2d):
        def forward(self, x):
            return 2 * super().forward(x)

    x = torch.randn(2, 3, 13, 12)
    with pytest.warns(UserWarning, match="Doubled"):
        assert torch.equal(layers.freeze(Doubled(5), x)(x), Doubled(5)(x))


def test_our_layer_exports_in_eval_and_refuses_while_it_draws():
    layer, x = layers.FractionalMaxPool2d(7), torch.randn(2, 3, 13, 12)
    with pytest.raises(fp.FracpoolError, match="freeze"):
        torch.export.export(layer, (x,))
    np.testing.assert_array_equal(exported(layer.eval(), (x,), None)(x)[0], layer(x))


class PaddedBags(nn.Module):
    def __init__(self):
        super().__init__()
        self.heads = nn.ModuleList(
            [layers.WeldonPool(3, 0), layers.WeldonPool(1, 2), layers.WeldonScore(0.3, 0.5)]
        )

    def forward(self, x, lengths):
        return tuple(head(x, lengths) for head in self.heads)


def test_padded_bags_export_for_any_length():
    example = torch.randn(2, 9, 4), torch.tensor([9, 4])
    frozen = layers.freeze(PaddedBags(), example)
    free = torch.export.Dim.DYNAMIC
    run = exported(frozen, example, [{0: free, 1: free}, {0: free}])
    x, lengths = torch.randn(3, 40, 4), torch.tensor([3, 40, 25])
    for theirs, ours in zip(run(x, lengths), frozen(x, lengths), strict=True):
        np.testing.assert_allclose(theirs, ours, atol=1e-6)
    for too_short in run(x, torch.tensor([0, 40, 25])):
        assert np.isnan(too_short[0]).all() and not np.isnan(too_short[1:]).any()
    assert np.isnan(run(x, torch.tensor([2, 40, 25]))[0]).any(1).tolist() == [True, False, False]


class ShortBags(nn.Module):
    def __init__(self):
        super().__init__()
        self.pool = layers.WeldonPool(4, 2, return_mask=True, pad_short=True)
        self.score = layers.WeldonScore(0.3, k_low=3, return_mask=True, pad_short=True)

    def forward(self, x, valid):
        return *self.pool(x, valid=valid), *self.score(x, valid=valid), *self.pool(x)


def test_short_bags_are_filled_in_an_exported_model_too():
    model, free = ShortBags().eval(), torch.export.Dim.DYNAMIC
    example = torch.randn(2, 9, 4), torch.ones(2, 9, dtype=torch.bool)
    run = exported(model, example, [{0: free, 1: free}] * 2)
    for longest in (1, 3, 20):
        x = torch.randn(3, longest, 4)
        valid = torch.rand(3, longest) < torch.tensor([[0], [0.3], [1]])
        for theirs, ours in zip(run(x, valid), model(x, valid), strict=True):
            np.testing.assert_allclose(theirs, ours, atol=1e-6, equal_nan=False)


def test_a_network_learns_and_its_frozen_copy_is_right():
    """Is the patch in a noisy picture bright or dark, wherever it lies?"""

    def batch(count):
        pictures, classes = torch.randn(count, 1, 24, 24), torch.randint(2, (count,))
        corners = torch.randint(20, (count, 2)).tolist()
        for picture, is_bright, (y, x) in zip(pictures, classes, corners, strict=True):
            picture[0, y : y + 4, x : x + 4] += 2 if is_bright else -2
        return pictures, classes

    pool, score = layers.FractionalMaxPool2d(ratio=1.5), layers.WeldonScore(3, data_format="NCHW")
    model = nn.Sequential(nn.Conv2d(1, 8, 3), nn.ReLU(), pool, nn.Conv2d(8, 2, 3), score)
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(150):
        pictures, classes = batch(32)
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(pictures), classes).backward()
        optimizer.step()
    pictures, classes = batch(500)
    assert (layers.freeze(model, pictures)(pictures).argmax(1) == classes).float().mean() > 0.95


def test_the_manuals_page_runs():
    framework("keras")
    text = (ROOT / "docs/training.md").read_text("utf-8")
    blocks = re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    page = doctest.DocTestParser().get_doctest("\n".join(blocks), {}, "training.md", None, 0)
    failed, attempted = doctest.DocTestRunner().run(page)
    assert attempted and not failed
