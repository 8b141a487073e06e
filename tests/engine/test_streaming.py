"""A file that is pooled in strips gives what its array gives whole, which other tests check."""

import numpy as np
import pytest
import rasterio
import tifffile

import fracpool_cli as fp
from tests import cases
from tests.cases import assert_same

pytestmark = pytest.mark.usefixtures("backend")

OPTIONS = [{"reduce": name} for name in ("max", "min", "mean", "mode", "sum")]


@pytest.mark.parametrize("options", [*OPTIONS, {"labels": True}], ids=str)
@pytest.mark.parametrize("order", ["C", "F"])
def test_an_array_file_in_strips(memory_budget, options, order):
    rng = np.random.default_rng(0)
    memory_budget(64 * 100)
    for number in range(12):
        dtype = cases.pick(rng, ["uint8", ">i2", "uint32", "float32"])
        layout, shape = cases.pick(rng, [("HW", (37, 41)), ("DHW", (9, 11, 13)), ("L", (1500,))])
        x, nodata = rng.integers(0, 9, shape).astype(dtype, order), cases.pick(rng, [None, 3])
        grids = [cases.area_grid(rng, shape) if number % 2 else cases.grid(rng, shape)]
        if number % 3 == 0:
            grids.append(cases.area_grid(rng, grids[0].output_size))
        np.save(path := f"{number}.npy", x)
        found = fp.pool_file(path, grid=grids, layout=layout, nodata=nodata, **options)
        assert_same(found.values, fp.pool(x, grids, data_format=layout, nodata=nodata, **options))


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("size", [{"output_size": (17, 23)}, {"pixel_size": 2.7}], ids=str)
def test_a_picture_with_alpha_in_strips(memory_budget, options, size):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 256, (60, 70, 4), np.uint8)
    x[..., 3] = rng.choice([0, 90, 255], x.shape[:2])
    x[:25, :, 3], x[50:, :, 3] = 255, 0
    tifffile.imwrite("x.tif", x, photometric="rgb", extrasamples=["unassalpha"], rowsperstrip=2)
    whole = fp.pool_file("x.tif", scheme="area", **size, **options).values
    memory_budget(64 * 1000)
    streamed = fp.pool_file("x.tif", scheme="area", **size, **options).values
    assert not streamed.flags.writeable, "only a result that was made in strips is a map of a file"
    assert_same(streamed, whole)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
@pytest.mark.parametrize("scheme", ["adaptive", "area"])
def test_a_rasters_sum_may_equal_its_old_nodata(dtype, scheme):
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 0, 0, -30, 0), "nodata": 99}
    with rasterio.open("x.tif", "w", "GTiff", 4, 2, 1, dtype=dtype, **place) as file:
        file.write(np.array([[90, 9, 99, 99], [99, 0, 99, 99]], dtype), 1)
    fp.pool_file("x.tif", ratio=2, scheme=scheme, reduce="sum").save("sum.tif")
    with rasterio.open("sum.tif") as file:
        assert file.nodata is not None
        assert file.read(1, masked=True).tolist() == [[99, None]]
