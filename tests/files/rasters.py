"""Files as GDAL and netCDF4 write them, and pooling as a plain loop over a saved grid."""

import itertools
import json
from pathlib import Path

import netCDF4
import numpy as np
import rasterio
from rasterio.transform import Affine

NORTH_UP = Affine(30, 0, 500_000, 0, -20, 4_000_000)


def geotiff(bands, name="x.tif", then=None, **options):
    """`then` is given the open dataset."""
    options = {"driver": "GTiff", "crs": "EPSG:32633", "transform": NORTH_UP} | options
    count, height, width = bands.shape
    size = {"count": count, "height": height, "width": width, "dtype": bands.dtype}
    with rasterio.open(name, "w", **size, **options) as dataset:
        dataset.write(bands)
        if then:
            then(dataset)


def netcdf(format="NETCDF4", name="x.nc", options=None, **variables):
    """Each variable is its dimensions, its stored numbers, and perhaps its attributes."""
    with netCDF4.Dataset(name, "w", format=format) as file:
        for key, (dimensions, values, *told) in variables.items():
            values, told = np.asarray(values), dict(*told)
            for dimension, size in zip(dimensions, values.shape, strict=True):
                if dimension not in file.dimensions:
                    is_record = dimension == "time" == dimensions[0]
                    file.createDimension(dimension, None if is_record else size)
            fill = told.pop("_FillValue", None)
            variable = file.createVariable(
                key, values.dtype, dimensions, fill_value=fill, **options or {}
            )
            variable.set_auto_maskandscale(False)
            variable.setncatts(told)
            variable[...] = values


def windows(path="grid.json"):
    axes = json.loads(Path(path).read_text())["layers"][0]
    return [list(map(slice, axis["starts"], axis["ends"])) for axis in axes]


def pooled(values, axes, reduce=np.ma.max):
    """Over the last axes of a masked array."""
    values, kept = np.ma.asarray(values), values.ndim - len(axes)
    result = np.ma.masked_all((*values.shape[:kept], *map(len, axes)), values.dtype)
    if values.dtype.kind == "u" and values.itemsize < 8:  # NumPy 2.1's masked max fails on these.
        values = values.astype(np.int64)
    for place in itertools.product(*(range(len(axis)) for axis in axes)):
        window = values[(..., *(axis[at] for axis, at in zip(axes, place, strict=True)))]
        result[(..., *place)] = reduce(window.reshape(*values.shape[:kept], -1), axis=-1)
    return result


def assert_same_masked(actual, expected):
    np.testing.assert_array_equal(np.ma.getmaskarray(actual), np.ma.getmaskarray(expected))
    np.testing.assert_array_equal(np.ma.filled(actual, 0), np.ma.filled(expected, 0))
