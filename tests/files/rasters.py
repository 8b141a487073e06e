"""GeoTIFFs as GDAL writes them, and pooling as a plain loop over a saved grid."""

import itertools
import json
from pathlib import Path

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
