"""Tensors, masked arrays, missing values and ragged bags."""

import ml_dtypes
import numpy as np
import pytest

import fracpool_cli as fp


class TorchTensor:
    """Gives NumPy nothing while it needs a gradient, nor ever a bfloat16."""

    def __init__(self, values, dtype, needs_gradient=True):
        self.values, self.name, self.needs_gradient = values, dtype, needs_gradient
        self.dtype = f"framework.{dtype}"

    def detach(self):
        return type(self)(self.values, self.name, False)

    def cpu(self):
        return self

    def float(self):
        return type(self)(self.values, "float32", self.needs_gradient)

    def numpy(self):
        if self.needs_gradient or self.name == "bfloat16":
            raise RuntimeError("not for NumPy")
        return np.array(self.values, self.name)

    def __array__(self, dtype=None, copy=None):
        return self.numpy()


class PaddleTensor(TorchTensor):
    """Gives NumPy a bfloat16's bits."""

    def astype(self, dtype):
        return PaddleTensor(self.values, dtype)

    def numpy(self):
        values = np.array(self.values, getattr(ml_dtypes, self.name, self.name))
        return values.view(np.uint16) if self.name == "bfloat16" else values


@pytest.mark.parametrize("tensor", [TorchTensor, PaddleTensor])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_tensors(tensor, dtype):
    bag = tensor([-1, 2, -3], dtype)
    assert fp.weldon_score(bag, 1, data_format="L").tolist() == [[-0.5]]
    assert fp.weldon_score([bag, bag], 1, data_format="NL").tolist() == [[-0.5], [-0.5]]
    assert fp.k_max_pool(bag, 1, data_format="L").dtype.name == dtype
    for u in (0.25, [0.25], [[[0.25]]]):
        pooled = fp.fractional_max_pool1d([[range(7)]], 5, random_u=tensor(u, dtype))
        assert pooled.tolist() == [[[0, 2, 3, 4, 6]]]


SQUARE = np.array([[65535, 11], [14, 15]], np.uint16)
ONE_WINDOW = fp.Grid.from_boundaries([[0, 2], [0, 2]])


@pytest.mark.parametrize(("reduce", "expected"), [("max", 15), ("min", 11), ("mean", 13)])
def test_a_missing_value_takes_no_part(reduce, expected):
    plain = fp.pool(SQUARE, ONE_WINDOW, reduce=reduce, nodata=65535, data_format="HW")
    assert (type(plain), plain.tolist()) == (np.ndarray, [[expected]])
    masked = np.ma.masked_equal(SQUARE, 65535)
    for given in (masked, list(masked), [[np.ma.masked, 11], [14, 15]]):
        result = fp.pool(given, ONE_WINDOW, reduce=reduce, data_format="HW")
        assert np.ma.isMaskedArray(result)
        assert round(result[0, 0]) == expected


@pytest.mark.parametrize(
    "how", [{"seed": 1}, {"random_u": [[[0.5]]]}, {"seed": 1, "like": "paddle"}]
)
@pytest.mark.filterwarnings("ignore:Paddle has no 1-D")
def test_a_window_of_nothing_else_is_missing(how):
    x = np.ma.masked_array([[[9, 8, 1, 7]]], [[[1, 1, 0, 1]]], fill_value=-5)
    values, mask = fp.fractional_max_pool1d(x, 2, return_mask=True, **how)
    assert (values.filled().tolist(), mask.tolist()) == ([[[-5, 1]]], [[[-1, 2]]])
    assert fp.check(x, values, mask, data_format="NCL", **how)
    assert fp.unpool(values, mask, 4, data_format="NCL").tolist() == [[[None, None, 1, None]]]
    assert fp.fractional_max_pool1d(x.filled(), 2, nodata=-5, **how).tolist() == [[[-5, 1]]]


def test_a_large_nodata_is_not_rounded():
    x = np.array([2**63 - 1, 2**63 - 2])
    assert fp.k_max_pool(x, 1, nodata=2**63 - 1, data_format="L").tolist() == [[2**63 - 2]]


def test_masked_bags():
    x = np.ma.masked_array([[5, 9, 1], [4, 4, 4]], [[0, 1, 0], [1, 1, 1]])
    options = {"data_format": "NL", "pad_short": True}
    assert fp.weldon_pool(x, 3, k_low=1, **options).tolist() == [[5, 1, None, 1], [None] * 4]
    assert fp.weldon_score(x, 1, **options).tolist() == [[3], [None]]
    assert fp.k_min_pool([x[0], [7]], 1, **options).tolist() == [[1], [7]]


@pytest.mark.parametrize("k", [1, 2, 4, 0.5])
def test_ragged_bags_are_bags_padded_with_nan(k):
    bags = [np.random.default_rng(n).random((n, 2), np.float32) for n in (3, 8, 2)]
    padded = [np.pad(bag, [(0, 8 - len(bag)), (0, 0)], constant_values=np.nan) for bag in bags]
    for function, options in ((fp.weldon_pool, {"return_mask": True}), (fp.weldon_score, {})):
        expected = function(padded, k, pad_short=True, nan_policy="omit", **options)
        np.testing.assert_equal(function(bags, k, pad_short=True, **options), expected)


def test_ragged_bags_keep_integers_and_nan():
    assert fp.weldon_pool([[3, 1], [2**62 + 1]], 1, data_format="NL").tolist() == [
        [3, 1],
        [2**62 + 1] * 2,
    ]
    assert np.isnan(fp.k_max_pool([[1, np.nan], [2]], 1, data_format="NL")[0, 0])


@pytest.mark.parametrize(
    ("bags", "k", "message"),
    [
        ([np.ones((3, 2)), np.ones((1, 2))], 2, "bag 1: k = 2"),
        ([np.ones((3, 2)), np.ones((4, 1))], 1, "bag 1: it has 1 channels"),
        ([np.ones((3, 2)), np.ones((0, 2))], 1, "bag 1: .*no elements"),
        ([np.ones(3), np.ones(4)], 1, "bag 0: layout LC names 2 axes"),
        ([np.ones((2, 1)), np.ones((9, 1))], 0.5, "pad_short"),
    ],
)
def test_ragged_bags_that_cannot_work(bags, k, message):
    with pytest.raises(fp.FracpoolError, match=message):
        fp.weldon_pool(bags, k)


def test_the_score_of_the_largest_floats_is_finite():
    largest = np.finfo(float).max
    assert fp.weldon_score(np.full((1, 3, 1), largest), 3).tolist() == [[largest]]


def test_modes_and_priorities():
    grid, options = fp.Grid.from_boundaries([[0, 4, 6]]), {"data_format": "L"}
    x = [4, 1, 2, 2, 4, 4]
    assert fp.pool(x, grid, reduce="mode", **options).tolist() == [2, 4]
    assert fp.pool(x, grid, priority="rare", **options).tolist() == [1, 4]
    assert fp.pool(x, grid, priority=[2, 1], **options).tolist() == [2, 4]


@pytest.fixture(params=["netCDF4", "CCDData", "Masked", "Quantity", "Dask"])
def masked_square(request):
    """`SQUARE` with its largest value masked, as another library holds it."""
    where = SQUARE == 65535
    if request.param == "netCDF4":
        import netCDF4

        with netCDF4.Dataset("x.nc", "w") as file:
            axes = [file.createDimension(name, 2) for name in "yx"]
            file.createVariable("v", "u2", axes, fill_value=65535)[:] = SQUARE
            yield file["v"]
    elif request.param == "Dask":
        import dask.array as da

        yield da.ma.masked_equal(da.from_array(SQUARE, 1), 65535)
    else:
        from astropy import units
        from astropy.nddata import CCDData
        from astropy.utils.masked import Masked

        if request.param == "CCDData":
            yield CCDData(SQUARE, mask=where, unit="adu")
        else:
            yield Masked(SQUARE if request.param == "Masked" else SQUARE * units.m, where)


def test_another_librarys_mask_is_kept(masked_square):
    assert np.asarray(fp.pool(masked_square, ONE_WINDOW, data_format="HW")).item() == 15
    assert np.asarray(fp.k_max_pool(masked_square, data_format="HW")).item() == 15
    assert fp.pool([masked_square] * 2, ONE_WINDOW, data_format="NHW").ravel().tolist() == [15, 15]
    assert fp.check(masked_square, [[15]], grid=ONE_WINDOW, data_format="HW").agree


def test_a_sparse_tensor_is_refused_before_it_is_touched():
    class SparseTensor(PaddleTensor):
        def is_sparse(self):
            return True

        def numpy(self):
            pytest.fail("Paddle crashes here")

    with pytest.raises(fp.FracpoolError, match="to_dense"):
        fp.k_max_pool(SparseTensor([1.0], "float32"), data_format="L")


def test_masked_float16_warns_of_nothing():
    x = np.ma.masked_equal(np.float16([[5, 1], [2, 3]]), 5)
    assert fp.pool(x, ONE_WINDOW, data_format="HW").item() == 3
    assert fp.k_max_pool(x, data_format="HW").item() == 3


def test_short_bags_of_floats_are_padded_with_nan_whatever_the_nodata():
    values = fp.k_max_pool([5.0, 1.0], 2, nodata=5, pad_short=True, data_format="L")
    np.testing.assert_array_equal(values, [[1, np.nan]])
