"""A DataArray's NaN and fill values are missing, as they are in its file."""

import dask
import dask.array as da
import numpy as np
import pytest
import xarray

import fracpool_cli as fp
from tests.files.makers import noise
from tests.files.rasters import netcdf

GRID = fp.make_grid((2, 4), (1, 2), scheme="area")


def never(*arguments, **keywords):
    pytest.fail("it was computed")


@pytest.mark.parametrize("reduce", ["max", "mean"])
@pytest.mark.parametrize("chunks", [None, {"lat": 3}])
@pytest.mark.parametrize("decoded", [True, False])
@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_a_data_array_gives_what_its_file_gives(dtype, decoded, chunks, reduce):
    stored = noise((8, 10), "uint8", 99).astype(dtype)
    stored[:3, :3] = 999
    netcdf(t=(("lat", "lon"), stored, {"_FillValue": 999}))
    expected = fp.pool_file("x.nc", ratio=2, reduce=reduce)
    with xarray.open_dataset("x.nc", mask_and_scale=decoded, chunks=chunks) as file:
        with dask.config.set(scheduler=never):
            pooled = fp.pool(file["t"], expected.grid, data_format="HW", reduce=reduce)
        assert isinstance(pooled, da.Array if chunks else np.ndarray)
        values, wanted = (
            np.where(x == 999, np.nan, x) for x in (np.array(pooled), expected.values)
        )
    assert np.isnan(values).sum() == 1
    np.testing.assert_allclose(values, wanted, atol=0.5 if decoded and dtype == "int16" else 0)


@pytest.mark.parametrize(
    ("nodata", "expected"), [(None, [2, 7]), (7, [2, 4]), ("none", [np.nan, 99])]
)
def test_nodata_adds_to_what_is_missing_or_switches_it_off(nodata, expected):
    told = {"_FillValue": 99.0, "missing_value": 50}
    x = xarray.DataArray([[1, np.nan, 99, 7], [2, 50, 3, 4]], attrs=told)
    np.testing.assert_array_equal(fp.pool(x, GRID, data_format="HW", nodata=nodata), [expected])


def test_a_fill_value_that_the_dtype_cannot_hold_marks_nothing():
    x = xarray.DataArray(np.zeros((2, 4), np.uint8), attrs={"_FillValue": np.nan})
    assert fp.pool(x, GRID, data_format="HW", return_mask=True)[1].tolist() == [[0, 2]]


@pytest.mark.parametrize("chunks", [None, 2])
def test_what_is_missing_is_no_weldon_instance(chunks):
    x = xarray.DataArray([[[1], [np.nan], [99], [7], [3]]], attrs={"_FillValue": 99.0})
    with dask.config.set(scheduler=never):
        ranked = fp.weldon_pool(x.chunk(chunks) if chunks else x, 1, data_format="NLC")
    assert np.array(ranked).tolist() == [[7, 1]]
