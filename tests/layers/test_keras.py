import numpy as np
import pytest

import fracpool_cli as fp
from tests.layers.conftest import framework

keras = framework("keras")
layers = framework("fracpool_cli.keras")

PAIRS = [
    (layers.KMaxPooling, fp.k_max_pool),
    (layers.KMinPooling, fp.k_min_pool),
    (layers.WeldonPooling, fp.weldon_pool),
]
as_numpy = keras.ops.convert_to_numpy


def tied(*shape):
    return np.random.default_rng(sum(shape)).integers(-3, 4, shape).astype(np.float32)


@pytest.mark.parametrize(("layer", "function"), PAIRS)
@pytest.mark.parametrize("k", [1, 3, 20])
def test_values_are_the_librarys(layer, function, k):
    x = tied(4, 20, 3)
    unusual = np.float32([-np.inf, -1, -0.0, 0, 1, np.inf, np.nan])[x.astype(int) + 3]
    for each in (x, unusual, (x + 3).astype(np.uint8)):
        np.testing.assert_array_equal(as_numpy(layer(k)(each)), function(each, k))


def test_k_is_1_unless_given():
    assert layers.KMaxPooling().k == layers.KMinPooling().k == 1


def test_training_moves_only_the_first_of_tied_extremes():
    """One step of plain descent on a table of inputs subtracts their gradient."""
    x = tied(1, 20, 3)
    table = keras.layers.Embedding(20, 3, weights=[x[0]])
    model = keras.Sequential([keras.Input((20,), dtype="int32"), table, layers.WeldonPooling(2)])
    model.compile(keras.optimizers.SGD(1.0), loss=lambda _, values: keras.ops.sum(values, 1))
    model.train_on_batch(np.arange(20)[None], np.zeros((1, 12)))
    _, mask = fp.weldon_pool(x, 2, return_mask=True)
    gradient = fp.weldon_backward(np.ones(mask.shape), mask, x.shape, k=2)
    np.testing.assert_array_equal(table.get_weights()[0], (x - gradient)[0])


def test_masked_padding_is_no_instance():
    x = tied(3, 20, 2) + 4
    x[0, 5:] = x[2, :17] = 0
    model = keras.Sequential(
        [keras.Input((None, 2)), keras.layers.Masking(), layers.WeldonPooling(3)]
    )
    right = fp.weldon_pool([x[0, :5], x[1], x[2, 17:]], 3)
    np.testing.assert_array_equal(model.predict(x, verbose=0), right)


@pytest.mark.parametrize("longest", [2, 5])
def test_a_short_bag_repeats_its_last_value_and_an_empty_one_is_0(longest):
    x = np.full((2, longest, 1), np.nan, np.float32)
    x[0, :2, 0] = 4, 7
    values = layers.WeldonPooling(3)(x, mask=keras.ops.convert_to_tensor(~np.isnan(x[..., 0])))
    assert as_numpy(values).tolist() == [[7, 4, 4, 4, 7, 7], [0] * 6]


def test_short_bags_train():
    x = tied(3, 6, 2) + 4
    x[0, 2:] = x[1] = 0
    steps = [keras.layers.Masking(), keras.layers.Dense(1), layers.WeldonPooling(3)]
    model = keras.Sequential([keras.Input((None, 2)), *steps, keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    before = model.get_weights()[0]
    model.train_on_batch(x, np.ones((3, 1)))
    assert all(np.isfinite(each).all() for each in model.get_weights())
    assert (model.get_weights()[0] != before).all()


@pytest.mark.parametrize("dtype", ["float16", "float32", "uint8", "int8", "int32"])
def test_the_ends_of_a_dtypes_range_rank_correctly(dtype):
    is_float = dtype.startswith("float")
    limits = np.finfo(dtype) if is_float else np.iinfo(dtype)
    ends = [3, limits.max, limits.min, 0] + [np.inf, -np.inf, np.nan] * is_float
    x = np.array(ends, dtype).reshape(1, -1, 1)
    values = layers.WeldonPooling(3, dtype=dtype)(x)
    np.testing.assert_array_equal(as_numpy(values), fp.weldon_pool(x, 3), strict=True)


@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_a_saved_model_loads(name):
    bags = keras.Input((None, 3))
    scores = keras.layers.Dense(2)(bags)
    pooled = keras.layers.Concatenate()([layer(k)(scores) for k, (layer, _) in enumerate(PAIRS, 2)])
    assert pooled.shape == (None, 2 * (2 + 3 + 2 * 4))
    model = keras.Model(bags, pooled)
    model.save(name)
    x = tied(4, 11, 3)
    np.testing.assert_array_equal(as_numpy(keras.saving.load_model(name)(x)), as_numpy(model(x)))


def test_mixed_precision():
    x = tied(4, 20, 3)
    values = layers.WeldonPooling(2, dtype="mixed_float16")(x)
    assert keras.ops.dtype(values) == "float16"
    np.testing.assert_array_equal(as_numpy(values), fp.weldon_pool(x, 2))


def test_refusals():
    for k in (0, 0.5, True):
        with pytest.raises(fp.FracpoolError, match=f"k = {k}"):
            layers.WeldonPooling(k)
    for x in (keras.Input((4, 3)), tied(2, 4, 3)):
        with pytest.raises(fp.FracpoolError, match=r"5.* 4 "):
            layers.KMaxPooling(5)(x)
