import os
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import xarray

from fracpool_cli import FracpoolError
from tests.files.makers import load, noise, run_without
from tests.files.rasters import assert_same_masked, netcdf, pooled, windows

POOL = "pool x.nc --seed 1 --save-grid grid.json -o y.nc"
FIELD = noise((3, 10, 12), "uint8", 99)
GRID = ("time", "lat", "lon")
PUBLIC = (
    sorted(Path(os.environ["FRACPOOL_NETCDF"]).resolve().glob("*.nc"))
    if "FRACPOOL_NETCDF" in os.environ
    else []
)


def values_of(name, key="t"):
    with netCDF4.Dataset(name) as file:
        return np.ma.masked_invalid(file[key][...])


def with_holes(dtype, *holes):
    values = FIELD.astype(dtype)
    values[:, :5, :6] = np.resize(holes, (5, 6))
    return values


@pytest.mark.parametrize("format", ["NETCDF3_CLASSIC", "NETCDF4"])
@pytest.mark.parametrize(
    ("stored", "told"),
    [
        (with_holes("f4", netCDF4.default_fillvals["f4"]), {}),
        (with_holes("f4", np.nan, 1e20), {"_FillValue": 1e20}),
        (with_holes("i2", 9998, 9999), {"missing_value": np.array([9998, 9999], "i2")}),
        (with_holes("i2", 30000, -5), {"valid_range": np.array([0, 1000], "i2")}),
        (with_holes("i1", -56), {"_Unsigned": "true"}),
        (with_holes("i1", -1), {"_Unsigned": "true", "_FillValue": -1}),
        (with_holes("i1", -56), {"_Unsigned": "true", "valid_max": np.int8(100)}),
        (with_holes("i2", 999), {"_FillValue": 999, "scale_factor": -0.5, "add_offset": 200.0}),
        (with_holes("i2", -32767), {"scale_factor": np.float32(0.01)}),
    ],
    ids=range(9),
)
@pytest.mark.filterwarnings("ignore:.*multiple fill values")
def test_missing_and_packed_values_are_as_netcdf4_reads_them(fracpool, format, stored, told):
    netcdf(format, t=(GRID, stored, told))
    assert "warning" not in fracpool(f"{POOL} -r 2.5").err
    assert_same_masked(values_of("y.nc"), pooled(values_of("x.nc"), windows()))
    with netCDF4.Dataset("y.nc") as result:
        assert (result.data_model, result["t"].dtype) == (format, stored.dtype)
        assert result.dimensions["time"].isunlimited()
        assert all(
            np.allclose(result["t"].getncattr(k), v) for k, v in told.items() if k != "_Unsigned"
        )
    with xarray.open_dataset("y.nc") as result:
        assert np.array_equal(result["t"].isnull(), np.ma.getmaskarray(values_of("y.nc")))


@pytest.mark.parametrize(
    ("dimensions", "coordinates"),
    [
        (("lat", "lon", "time"), {}),
        (("a", "b", "c"), {"a": {"axis": "Y"}, "b": {"axis": "X"}}),
        (("a", "b", "c"), {"a": {"units": "degrees_east"}, "b": {"standard_name": "latitude"}}),
    ],
)
def test_the_horizontal_axes_are_pooled_wherever_they_lie(fracpool, dimensions, coordinates):
    x = noise((10, 12, 14), top=99)
    sizes = dict(zip(dimensions, x.shape, strict=True))
    told = {k: ((k,), np.arange(float(sizes[k])), v) for k, v in coordinates.items()}
    netcdf(t=(dimensions, x), **told)
    assert fracpool("pool x.nc -r 2 --json").records[0]["outputs"][0].endswith("x.pooled.nc")
    assert_same_masked(values_of("fracpool-out/x.pooled.nc"), x.reshape(5, 2, 6, 2, 14).max((1, 3)))


@pytest.mark.parametrize(
    ("option", "shape"),
    [("time -s 2", (2, 10, 12)), ("lon,lat -s 4,5", (3, 5, 4)), ("TYX -s 1,2,3", (1, 2, 3))],
)
def test_axes_are_picked_by_name(fracpool, option, shape):
    netcdf(t=(GRID, FIELD), height=(GRID[1:], FIELD[0]))
    fracpool(f"{POOL} --axes {option}")
    assert values_of("y.nc").max() == FIELD.max()
    assert (values_of("y.nc").shape, values_of("y.nc", "height").shape) == (shape, shape[1:])


def test_unknown_axes_and_several_grids_are_refused(fracpool):
    netcdf(t=(("time", "member", "station"), FIELD))
    assert "name those to pool with --axes" in fracpool(POOL, status=1).err
    fracpool(f"{POOL} --layout NCL -r 2")
    assert values_of("y.nc").shape == (3, 10, 6)
    netcdf(t=(GRID, FIELD), u=(("y", "x"), FIELD[0]))
    assert "t, u lie on several grids; choose one with --key" in fracpool(POOL, status=1).err


def test_coordinates_bounds_and_the_grid_mapping_stay_right(fracpool):
    lat, lon = 85 - 10 * np.arange(10), np.arange(330, 390, 5.0) % 360
    netcdf(
        t=(GRID, FIELD, {"grid_mapping": "crs", "units": "K", "actual_range": [0, 99]}),
        lat=(("lat",), lat, {"units": "degrees_north", "bounds": "edges"}),
        lon=(("lon",), lon, {"units": "degrees_east"}),
        edges=(("lat", "two"), lat[:, None] + [-5.0, 5.0]),
        time=(("time",), [1, 2, 4]),
        crs=((), 0, {"GeoTransform": "327.5 5 0 90 0 -10", "grid_mapping_name": "ours"}),
    )
    fracpool(f"{POOL} -s 4,3")
    with netCDF4.Dataset("y.nc") as y:
        assert y["lat"][:].tolist() == [77.5, 52.5, 27.5, 2.5]
        assert y["lon"][:].tolist() == [337.5, 357.5, 17.5]
        assert y["edges"][:].tolist() == [[65, 90], [40, 65], [15, 40], [-10, 15]]
        assert y["time"][:].tolist() == [1, 2, 4] and y["crs"].grid_mapping_name == "ours"
        assert list(map(float, y["crs"].GeoTransform.split())) == [327.5, 20, 0, 90, 0, -25]
        assert y["t"].__dict__ == {"grid_mapping": "crs", "units": "K"}
    assert os.getcwd().encode() not in Path("y.nc").read_bytes()


def test_a_curvilinear_grid_keeps_its_vertices_and_areas(fracpool):
    def latitude(rows, columns):
        return 2 * rows + 0.5 * columns

    def grid(step):
        rows, columns = np.mgrid[:10:step, :12:step] + step / 2
        corners = step / 2 * np.array([[-1, -1, 1, 1], [-1, 1, 1, -1]])
        return latitude(rows, columns), latitude(
            rows[..., None] + corners[0], columns[..., None] + corners[1]
        )

    centres, vertices = grid(1)
    netcdf(
        t=(("p", "q"), FIELD[0], {"coordinates": "north", "cell_measures": "area: size"}),
        north=(("p", "q"), centres, {"units": "degrees_north", "bounds": "corners"}),
        corners=(("p", "q", "four"), vertices),
        size=(("p", "q"), np.ones((10, 12))),
    )
    fracpool(f"{POOL} -r 2")
    for key, expected in zip(("north", "corners", "size"), (*grid(2), 4), strict=True):
        np.testing.assert_allclose(values_of("y.nc", key), expected)


def several_variables():
    netcdf(
        t=(GRID, FIELD),
        turned=(("lon", "level", "lat"), FIELD.transpose(2, 0, 1).astype("f4")),
        zonal=(("time", "lat"), FIELD[..., 0]),
        series=(("time",), [5, 6, 7]),
    )
    with netCDF4.Dataset("x.nc", "a") as file:
        file.title = "ours"
        file.createVariable("names", str, ("time",))[:] = np.array(["a", "b", "c"], object)
        file.createGroup("inner").createVariable("t", "i4", GRID)[:] = FIELD // 2


@pytest.mark.parametrize("budget", [1 << 28, 3200])
def test_all_variables_share_one_grid_and_the_rest_are_copied(fracpool, memory_budget, budget):
    memory_budget(budget)
    several_variables()
    assert "warning" not in fracpool(f"{POOL} -r 2.5").err
    expected = pooled(FIELD, windows())
    assert_same_masked(values_of("y.nc"), expected)
    assert_same_masked(values_of("y.nc", "turned"), expected.transpose(2, 0, 1))
    assert_same_masked(values_of("y.nc", "inner/t"), expected // 2)
    assert_same_masked(values_of("y.nc", "zonal"), pooled(FIELD[..., 0], windows()[:1]))
    with netCDF4.Dataset("y.nc") as y:
        assert (y["series"][:].tolist(), y["names"][1], y.title) == ([5, 6, 7], "b", "ours")


def test_other_formats_take_one_variable(fracpool):
    several_variables()
    assert "choose one with --key" in fracpool("pool x.nc -o y.npy", status=1).err
    fracpool(f"{POOL} -r 2 --key turned")
    with netCDF4.Dataset("y.nc") as y:
        assert list(y.variables) == ["turned", "series", "names"]
    fracpool("pool x.nc -r 2 --key t -o y.tif")
    assert_same_masked(
        load(Path("y.tif").read_bytes()).data, FIELD.reshape(3, 5, 2, 6, 2).max((2, 4))
    )


def test_sums_are_of_real_values_and_outgrow_the_packing(fracpool):
    told = {"scale_factor": 2.0, "add_offset": 100.0, "valid_max": np.int8(99)}
    netcdf("NETCDF3_CLASSIC", t=(GRID, FIELD.astype("i1"), told))
    fracpool(f"{POOL} -r 2 --reduce sum")
    assert_same_masked(values_of("y.nc"), pooled(values_of("x.nc"), windows(), np.ma.sum))


@pytest.mark.parametrize("options", [{}, {"compression": "zlib", "chunksizes": (2, 3, 5)}], ids=str)
def test_strips_give_what_memory_gives(fracpool, memory_budget, options):
    netcdf(options=options, t=(GRID, with_holes("i2", 999), {"_FillValue": 999}))
    memory_budget(3200)
    fracpool(f"{POOL} -r 1.5 --max-pixels 120")
    assert_same_masked(values_of("y.nc"), pooled(values_of("x.nc"), windows()))
    with netCDF4.Dataset("y.nc") as y:
        assert y["t"].filters()["zlib"] == bool(options)


@pytest.mark.parametrize("format", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF4"])
@pytest.mark.parametrize("dimensions", [GRID, ("z", "y", "x")])
def test_a_cut_off_file_is_refused(format, dimensions):
    netcdf(format, t=(dimensions, FIELD.astype("f4")))
    with pytest.raises(FracpoolError, match="damaged or cut off"):
        load(Path("x.nc").read_bytes()[:-10], "cut.nc")


@pytest.mark.parametrize("name", ["x.nc", "x.h5"])
def test_without_netcdf4_it_is_not_read_as_hdf5(name):
    netcdf(name=name, t=(GRID, FIELD))
    assert "fracpool-cli[netcdf]" in run_without("netCDF4", f"pool {name}").stderr


@pytest.mark.skipif(not PUBLIC, reason="FRACPOOL_NETCDF is not set")
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("path", PUBLIC or [Path()], ids=lambda path: path.name)
def test_a_public_file_covers_the_same_place(fracpool, path):
    assert "warning" not in fracpool("pool --seed 1 --save-grid grid.json -o y.nc", path).err
    with xarray.open_dataset(path) as x, xarray.open_dataset("y.nc") as y:
        assert list(y.variables) == list(x.variables) and x.attrs.keys() <= y.attrs.keys()
        for key, old in x.data_vars.items():
            assert (y[key].dims, y[key].attrs.get("units")) == (old.dims, old.attrs.get("units"))
            if old.ndim > 1:
                ends = np.linspace(0, 1, 2)
                for name in old.dims[-2:]:
                    before, after = (
                        each[0] + (ends * len(each) - 0.5) * (each[-1] - each[0]) / (len(each) - 1)
                        for each in (x[name].values, y[name].values)
                    )
                    np.testing.assert_allclose(after, before, rtol=1e-6, atol=1e-4)
                expected = pooled(values_of(path, key), windows())
                assert_same_masked(values_of("y.nc", key), expected)


def test_a_bag_takes_its_valid_instances_from_another_variable(fracpool):
    netcdf(t=(("y", "x"), [[1.0, 5], [9, 9], [2, 6]]), ok=(("y",), np.array([1, 0, 1], "i1")))
    fracpool("weldon x.nc --key t --valid ok -k 1 -o y.npy")
    assert np.load("y.npy").ravel().tolist() == [2, 6, 1, 5]
