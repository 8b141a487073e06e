"""Even grids and sums, from a file to a file."""

import re

import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio.transform import Affine

import fracpool_cli as fp
from tests.files.makers import noise
from tests.files.rasters import geotiff, netcdf

PLACE = Affine(30, 0, 500_000, 0, -30, 4_000_000)


@pytest.mark.parametrize(("dtype", "nodata"), [("uint8", 255), ("int16", -1), ("float32", -9999)])
@pytest.mark.parametrize("size", ["100", "60"])
def test_a_sum_keeps_the_total_and_the_corner(fracpool, dtype, nodata, size):
    people = noise((1, 41, 53), "uint8", 200).astype(dtype)
    people[0, :9, :9] = nodata
    geotiff(people, transform=PLACE, nodata=nodata)
    fracpool(f"pool x.tif --pixel-size {size} --reduce sum -o y.tif")
    with rasterio.open("y.tif") as result:
        assert result.transform == Affine(int(size), 0, PLACE.c, 0, -int(size), PLACE.f)
        sums = result.read(1, masked=True)
    assert sums.mask[0, 0]
    assert sums.sum(dtype=float) == pytest.approx(people[people != nodata].sum(dtype=float))


def test_a_stored_offset_stays_right_in_a_sum(fracpool):
    def scaled(dataset):
        dataset.scales, dataset.offsets = [0.5], [10]

    geotiff(np.uint8([[[1, 2], [3, 4]]]), then=scaled)
    fracpool("pool x.tif -s 1 --scheme area --reduce sum -o y.tif")
    with rasterio.open("y.tif") as result:
        assert result.read().item() * result.scales[0] + result.offsets[0] == 45


def test_a_picture_counts_in_pixels_whatever_its_dpi(fracpool):
    Image.fromarray(noise((103, 40))).save("x.png", dpi=(300, 300))
    assert fp.pool_file("x.png", pixel_size=10).values.shape == (11, 4)
    assert fp.pool_file("x.png", pixel_size=(10, 2.5)).values.shape == (11, 16)
    [record] = fracpool("pool x.png --pixel-size 10 --reduce sum --json").records
    assert record["seed"] is None
    assert not record["outputs"][0].endswith(".png")


def test_a_finer_step_is_refused_naming_the_inputs(fracpool):
    geotiff(noise((1, 9, 9)), transform=PLACE)
    assert "30" in fracpool("pool x.tif --pixel-size 10", status=1).err


@pytest.mark.parametrize("even", ["--scheme adaptive", "--scheme area", "--pixel-size 2"])
@pytest.mark.parametrize("drawn", ["--seed 1", "-u 0.5", "--variants 2", "--seed-per-file"])
def test_even_grids_have_no_seed(fracpool, even, drawn):
    np.save("x.npy", noise((9, 9)))
    fracpool(f"pool x.npy {even} -o even")
    fracpool(f"pool x.npy {drawn} -o drawn")
    error = fracpool(f"pool x.npy {even} {drawn}", status=2).err
    assert re.search(r"\b(seed|u|variants)\b", error)


def on_axes(lat, lon, dtype="f8", lat_units="degrees_north"):
    """Write x.nc on these coordinates, and return its values."""
    x = noise((len(lat), len(lon)), "float32")
    netcdf(
        t=(("lat", "lon"), x),
        lat=(("lat",), np.asarray(lat, dtype), {"units": lat_units}),
        lon=(("lon",), np.asarray(lon, dtype), {"units": "degrees_east"}),
    )
    return x


@pytest.mark.parametrize(
    ("start", "step", "dtype", "digits"),
    [
        (280.05, 0.1, "f4", 9),
        (280.05, 0.1, "f8", 9),
        (170, 0.001, "f4", 9),
        (100, 1 / 12, "f8", 4),
        (178.125, 0.25, "f8", 9),
        (181, -0.25, "f4", 9),
    ],
)
def test_rounded_and_wrapping_coordinates_give_whole_windows(start, step, dtype, digits):
    line = step * np.arange(30)
    lon = (start + line + 180) % 360 - 180 if start < 200 else start + line
    x = on_axes((40 + line).round(digits), lon.round(digits), dtype)
    pooled = fp.pool_file("x.nc", pixel_size=5 * abs(step)).values
    np.testing.assert_array_equal(pooled, x.reshape(6, 5, 6, 5).max((1, 3)))


def test_all_pooled_axes_count_in_one_unit(fracpool):
    steps = np.arange(40) / 4
    on_axes(np.sinh(steps / 10) * 10, steps)
    assert "lat" in fracpool("pool x.nc --pixel-size 1", status=1).err
    assert "lat" in fracpool("pool x.nc --pixel-size 1 --axes lat", status=1).err
    on_axes(steps, steps, lat_units="km")
    assert "km" in fracpool("pool x.nc --pixel-size 1", status=1).err
    assert fp.pool_file("x.nc", pixel_size=(1, 2)).values.shape == (10, 5)
    netcdf(t=(("lat", "lon"), noise((8, 40))), lon=(("lon",), steps, {"units": "degrees_east"}))
    assert "pixels" in fracpool("pool x.nc --pixel-size 1x1", status=1).err


def test_a_grid_for_each_plane_from_a_seed_or_a_generator():
    grids = fp.make_grid((20, 20), 13, planes=(2, 3), scheme="torch", kernel_size=2, seed=1)
    x = noise((2, 3, 20, 20))
    pooled = fp.pool(x, grids)
    assert len({grids[n, c] for n in range(2) for c in range(3)}) > 1
    np.testing.assert_array_equal(pooled[1, 2], fp.pool(x[1, 2], grids[1, 2], data_format="HW"))
    first, again = np.random.default_rng(0), np.random.default_rng(0)
    drawn = [fp.make_grid(99, 70, seed=first) for _ in range(2)]
    assert drawn[0] != drawn[1]
    assert drawn == [fp.make_grid(99, 70, seed=again) for _ in range(2)]


def test_adaptive_pooling_like_pytorch(fracpool):
    x = np.float32([[[np.nan, np.nan, 1, 4, 2]]])
    values, mask = fp.fractional_max_pool1d(x, 2, return_mask=True, scheme="adaptive", like="torch")
    np.testing.assert_array_equal(values, [[[np.nan, 4]]])
    assert (mask.tolist(), mask.dtype) == ([[[1, 3]]], np.int64)
    np.save("x.npy", x)
    fracpool("pool x.npy -s 2 --layout NCL --scheme adaptive --like torch --mask -o y.npy")
    fracpool(
        "check x.npy y.npy --layout NCL --scheme adaptive --like torch --their-mask y.mask.npy"
    )
