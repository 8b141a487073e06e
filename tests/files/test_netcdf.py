import os
import warnings
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import xarray

import fracpool_cli as fp
from tests.files.makers import load, noise, run_without
from tests.files.rasters import assert_same_masked, geotiff, netcdf, pooled, windows

POOL = "pool x.nc --seed 1 --save-grid grid.json -o y.nc"
FIELD = noise((3, 10, 12), "uint8", 99)
CLASSIC = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]
GRID = ("time", "lat", "lon")
MAXIMUM = "lat: lon: maximum"
PUBLIC = (
    sorted(Path(os.environ["FRACPOOL_NETCDF"]).resolve().glob("*.nc"))
    if "FRACPOOL_NETCDF" in os.environ
    else []
)


def values_of(name, key="t"):
    with netCDF4.Dataset(name) as file, warnings.catch_warnings(action="ignore"):
        return np.ma.masked_invalid(file[key][...])


def assert_refused(fracpool, command, *named):
    error = fracpool(command, status=1).err
    assert all(each in error for each in named), error


def flat(values, told=()):
    """A variable of one window under `-s 1`."""
    return GRID[1:], np.reshape(values, (2, -1)), told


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


def random_variable(rng, dtypes):
    """Stored numbers and attributes, among which marks and limits lie close together."""
    dtype = np.dtype(rng.choice(dtypes))
    limits = np.iinfo(dtype if dtype.kind != "f" and dtype.itemsize < 8 else "i4")
    usual = [*range(max(limits.min, -4), 7), netCDF4.default_fillvals[dtype.str[1:]]]
    numbers = np.array([*usual, limits.min if dtype.kind != "u" else 0, limits.max], dtype)
    if dtype.itemsize == 8 and dtype.kind != "f":  # The default is beyond a float's precision.
        numbers = numbers[numbers != usual[-1]]
    choices = {
        "_FillValue": list(numbers),
        "missing_value": [*numbers[:9], numbers[[2, 4]], np.nan, 1e20, 0.5, "none"],
        "valid_range": [numbers[[1, 5]], np.array([-0.5, 3.5])],
        "valid_min": list(numbers[:4]),
        "valid_max": [*numbers[4:7], 1e10],
        "scale_factor": [0.5, -0.25, 1.0, np.float32(0.1), np.int16(2)],
        "add_offset": [0.0, 10.0, np.float32(273.15), np.int16(-100)],
        "_Unsigned": ["true"] if dtype.kind == "i" and dtype.itemsize < 8 else ["false"],
    }
    told = {k: v[rng.integers(len(v))] for k, v in choices.items() if rng.random() < 0.3}
    return ("lat", "lon"), rng.choice(numbers, (6, 8)), told


@pytest.mark.parametrize("reduce", ["max", "min", "mean", "mode", "sum"])
@pytest.mark.parametrize("format", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_netcdf4_reads_from_a_result_the_pooling_of_what_it_reads_from_the_input(format, reduce):
    rng = np.random.default_rng([len(format), *reduce.encode()])
    dtypes = ["i1", "i2", "i4", "f4", "f8", *(["u1", "u2", "u4", "i8"] * (format == "NETCDF4"))]
    variables = {f"v{number}": random_variable(rng, dtypes) for number in range(30)}
    netcdf(format, **variables)
    result = fp.pool_file("x.nc", output_size=(4, 5), scheme="area", reduce=reduce)
    result.save("y.nc")
    for key, (_, stored, told) in variables.items():
        before, after = values_of("x.nc", key), values_of("y.nc", key).astype(float)
        expected = fp.pool(before.astype(float), result.grid, data_format="HW", reduce=reduce)
        is_rounded = reduce == "mean" and stored.dtype.kind != "f"
        step = abs(told.get("scale_factor", 1)) if is_rounded else 0
        scale = np.abs(before.astype(float)).filled(0).max() if reduce in ("mean", "sum") else 0
        assert after.mask.tolist() == np.ma.getmaskarray(expected).tolist(), (stored.dtype, told)
        np.testing.assert_allclose(
            after.filled(0), expected.filled(0), 1e-6, step + 1e-6 * min(scale, 1e10), err_msg=told
        )


def test_a_fill_value_that_the_dtype_cannot_hold_marks_nothing(fracpool):
    told = {"scale_factor": 0.5, "add_offset": 10.0, "_FillValuf": np.nan}
    netcdf("NETCDF3_CLASSIC", t=flat(np.int16([0, -1, -1, -1]), told), u=((), np.int16(0), told))
    # The library no longer writes such a file.
    Path("x.nc").write_bytes(Path("x.nc").read_bytes().replace(b"_FillValuf", b"_FillValue"))
    fracpool(f"{POOL} -s 1")
    assert (values_of("y.nc").tolist(), values_of("y.nc", "u").tolist()) == ([[10]], 10)


@pytest.mark.parametrize(
    ("stored", "told", "expected"),
    [
        (np.int16([100, 60, 60, 0]), {"_FillValue": 0, "add_offset": np.int16(-100)}, 0),
        (np.uint8([255, 7, 7, 7]), {}, 255),
    ],
)
def test_a_value_is_not_taken_for_the_fill_value(fracpool, stored, told, expected):
    netcdf(t=flat(stored, told))
    fracpool(f"{POOL} -s 1")
    assert values_of("y.nc").tolist() == [[expected]]
    with netCDF4.Dataset("y.nc") as y:
        assert y["t"].dtype == stored.dtype


def test_the_users_nodata_replaces_or_adds_to_the_files(fracpool):
    netcdf(t=flat(np.int16([99, 7, 3, 1]), {"_FillValue": 99}))
    assert fp.pool_file("x.nc", output_size=1, nodata="none").values.item() == 99
    assert fp.pool_file("x.nc", output_size=1, nodata=7).values.item() == 3
    netcdf("NETCDF3_CLASSIC", t=flat(np.int8([7, 7, -1, 1]), {"_Unsigned": "true"}))
    fracpool(f"{POOL} -s 2,1 --nodata 7")
    assert values_of("y.nc").tolist() == [[None], [255]]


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
    assert "--axes" in fracpool(POOL, status=1).err
    fracpool(f"{POOL} --layout NCL -r 2")
    assert values_of("y.nc").shape == (3, 10, 6)
    netcdf(t=(GRID, FIELD), u=(("y", "x"), FIELD[0]))
    assert_refused(fracpool, POOL, "t, u", "--key")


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
        assert y["t"].__dict__ == {"grid_mapping": "crs", "units": "K", "cell_methods": MAXIMUM}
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


def test_a_short_last_cell_stays_within_the_data(fracpool):
    lon, days = np.arange(12) * 30 + 15.0, {"units": "days since 2000-01-01"}
    netcdf(
        t=(GRID, FIELD),
        time=(("time",), [0.5, 1.5, 2.5], days),
        lat=(("lat",), np.arange(10.0), {"units": "degrees_north", "bounds": "edges"}),
        edges=(("two", "lat"), np.add.outer([-0.5, 0.5], np.arange(10))),
        lon=(("lon",), lon, {"units": "degrees_east", "valid_min": 0.0, "valid_max": 360.0}),
    )
    fracpool("pool x.nc --axes time,lat,lon --pixel-size 2x3x150 --mask -o y.nc")
    assert values_of("y.nc", "time").tolist() == [1, 2.5]
    assert values_of("y.nc", "edges").tolist() == [[-0.5, 2.5, 5.5, 8.5], [2.5, 5.5, 8.5, 9.5]]
    assert values_of("y.nc", "lat").tolist() == [1, 4, 7, 9]
    assert values_of("y.nc", "lon").tolist() == [75, 225, 375]
    fracpool("unpool y.nc y.mask.npy --axes time,lat,lon -s 3,10,12 -o z.nc")
    for key in ("time", "lat", "edges", "lon"):
        np.testing.assert_allclose(values_of("z.nc", key), values_of("x.nc", key), atol=1e-9)


def test_a_climatologys_bounds_span_its_first_year_to_its_last(fracpool):
    starts = np.arange(12) * 30.0
    netcdf(
        t=(("time",), np.ones(12)),
        time=(("time",), starts + 15, {"units": "days since 1961-01-01", "climatology": "span"}),
        span=(("time", "two"), starts[:, None] + [0, 29 * 360 + 30]),
    )
    fracpool("pool x.nc --axes time -s 4 --scheme area --reduce mean -o y.nc")
    assert values_of("y.nc", "span")[[0, -1]].tolist() == [[0, 29 * 360 + 90], [270, 30 * 360]]


@pytest.mark.parametrize("path", ["../geo/east", "/geo/east"])
def test_a_coordinate_is_found_by_its_path(fracpool, path):
    east = np.tile(np.arange(12.0), (10, 1))
    variables = {"data/t": (GRID, FIELD, {"coordinates": path}), "geo/east": (GRID[1:], east)}
    netcdf(**variables)
    fracpool(f"{POOL} -r 2")
    assert values_of("y.nc", "geo/east")[0, :3].tolist() == [0.5, 2.5, 4.5]


@pytest.mark.parametrize("bottom_up", ["YES", "NO"])
def test_gdals_transform_agrees_with_the_coordinates(fracpool, bottom_up):
    geotiff(FIELD[:1].astype("f4"))
    rasterio.shutil.copy("x.tif", "x.nc", driver="netCDF", WRITE_BOTTOMUP=bottom_up)
    fracpool("pool x.nc --pixel-size 60x150 -o y.nc")
    with netCDF4.Dataset("y.nc") as y:
        left, width, _, top, _, height = map(float, y["transverse_mercator"].GeoTransform.split())
        assert (left + width / 2, top + height / 2) == (y["x"][0], y["y"][:].max())


@pytest.mark.parametrize(
    ("rows", "columns", "shifted"),
    [("lat", "lon", "lon_u"), ("south_north", "west_east", "west_east_stag"), ("y", "x", "edge")],
)
def test_a_staggered_variable_is_refused_by_name(fracpool, rows, columns, shifted):
    wide = (rows, shifted), np.ones((10, 13))
    variables = dict.fromkeys(("t", "s"), ((rows, columns), FIELD[0])) | {"wind_u": wide}
    edge = {"edge": (("edge",), np.arange(13.0), {"axis": "X"})}
    netcdf(**variables, **edge, north_u=(*wide, {"units": "degrees_north"}))
    assert_refused(fracpool, POOL, "wind_u", "--key")
    fracpool(f"{POOL} -r 2 --key t")
    with netCDF4.Dataset("y.nc") as y:
        assert list(y.variables) == ["t", "edge"]


COVER = flat(np.uint8([10, 10, 10, 50]), {"flag_values": np.uint8([10, 20, 50])})
QUALITY = flat(np.uint8([1, 1, 2, 4]), {"flag_masks": np.uint8([1, 2, 4])})
WIND = {"standard_name": "wind_from_direction", "units": "degree"}


@pytest.mark.parametrize(("reduce", "expected"), [("mean", 3), ("sum", 12)])
def test_classes_beside_amounts_take_their_mode(fracpool, reduce, expected):
    t = flat([1.0, 2, 4, 5], {"cell_methods": "time: mean"})
    netcdf(cover=COVER, quality=QUALITY, t=t)
    ran = fracpool(f"{POOL} -s 1 --reduce {reduce} --json")
    assert ran.records[0]["variables"] == {"t": reduce, "cover": "mode", "quality": "mode"}
    with netCDF4.Dataset("y.nc") as y:
        assert [y[key][:].item() for key in ("cover", "quality", "t")] == [10, 1, expected]
        assert (y["cover"].dtype, y["cover"].cell_methods) == (np.uint8, "lat: lon: mode")
        assert y["t"].cell_methods == f"time: mean lat: lon: {reduce}"
    assert_refused(fracpool, f"{POOL} -s 1 --reduce {reduce} --key cover", "--reduce mode")


def test_the_rarest_class_wins_even_in_a_coordinate(fracpool):
    rare = flat(np.uint8([50, 50, 10, 50]), COVER[2])
    netcdf(t=flat([1.0, 2, 4, 5], {"coordinates": "region"}), region=rare, cover=rare)
    assert "cover" in fracpool(f"{POOL} -s 1").err
    assert values_of("y.nc", "cover").item() == 10
    fracpool(f"{POOL} -s 1 --key t")
    assert values_of("y.nc", "region").item() == 10
    fracpool(f"{POOL} -s 1 --key t --reduce mean")
    assert values_of("y.nc", "region").item() == 50


def test_flags_that_are_missing_leave_amounts():
    told = {"flag_values": np.uint8([253, 254]), "valid_range": np.uint8([0, 100])}
    netcdf(ice=flat(np.uint8([10, 20, 60, 254]), told))
    assert fp.pool_file("x.nc", output_size=1, reduce="mean").values.item() == 30


@pytest.mark.parametrize(
    ("stored", "told", "expected"),
    [
        (np.float32([350, 20, 350, 20]), {}, 5),
        (np.float32([340, 10, np.nan, np.nan]), {}, 355),
        (np.float32([-170, 160, -170, 160]), {}, 175),
        (np.float32([-160, 170, -160, 170]), {}, -175),
        (np.float32([0, 180, 90, 270]), {}, None),
        (np.int16([350, 14, -1, -1]), {"_FillValue": -1}, 2),
        (np.int8([-120, 120, 120, -120]), {"scale_factor": 1.25, "add_offset": 180.0}, 0),
    ],
)
def test_the_mean_of_directions_is_circular(fracpool, stored, told, expected):
    netcdf(t=flat(stored, WIND | told))
    fracpool(f"{POOL} -s 1 --reduce mean")
    assert values_of("y.nc").tolist() == [[expected]]


def test_directions_have_no_sum_and_radians_no_mean(fracpool):
    netcdf(t=flat([1.0, 2, 3, 4]), wind=flat([1.0, 2, 3, 4], WIND | {"units": "radian"}))
    assert_refused(fracpool, f"{POOL} --reduce mean", "wind", "degrees")
    netcdf(t=flat([1.0, 2, 3, 4]), wind=flat([1.0, 2, 3, 4], WIND))
    assert_refused(fracpool, f"{POOL} --reduce sum --dry-run", "wind", "--key")


@pytest.mark.parametrize("budget", [1 << 28, 3200])
@pytest.mark.parametrize("grid", ["-r 2.5 --seed 1", "-r 2.5 --scheme area", "-r 1.5 --layers 2"])
def test_cell_areas_are_summed_and_weight_the_means(fracpool, memory_budget, budget, grid):
    memory_budget(budget)
    area, told = 1 + noise((10, 12), "uint8", 9).astype("f4"), {"cell_measures": "area: size"}
    t = with_holes("f8", np.nan)
    netcdf(
        t=(GRID, t, told),
        turned=(GRID[::-1], t.T, told),
        area=(GRID, t),  # Only a word of the attribute names it.
        size=(GRID[:0:-1], area.T),
    )
    fracpool(f"pool x.nc {grid} --reduce mean --save-grid grid.json -o y.nc")

    def pool(x, reduce):
        x = np.ma.masked_invalid(np.broadcast_to(x, t.shape).astype(float))
        return fp.pool(x, fp.Grid.load("grid.json"), data_format="NHW", reduce=reduce)

    weighted = pool(t * area, "sum") / pool(t * 0 + area, "sum")
    expected = {"t": weighted, "turned": weighted.T, "area": pool(t, "mean")}
    for key, values in (expected | {"size": pool(area, "sum")[0].T}).items():
        np.testing.assert_allclose(values_of("y.nc", key).filled(-1), values.filled(-1))


def test_cell_areas_go_with_one_variable_in_every_command(fracpool):
    t = GRID, np.tile([[10.0], [20]], (3, 1, 2)), {"cell_measures": "area: size"}
    netcdf(t=t, size=flat([1.0, 1, 3, 3]))
    for layout in ("", "--layout NHW"):
        fracpool(f"pool x.nc -s 1 --reduce mean -o y.npy {layout}")
        assert np.load("y.npy").ravel().tolist() == [17.5] * 3
    fracpool("pool x.nc --axes time,lat,lon -s 1 --mask -o y.nc")
    assert values_of("y.nc", "size").tolist() == [[8]]
    fracpool("pool x.nc -s 1 --seed 1 --mask -o y.nc")
    fracpool("check x.nc y.nc --seed 1")
    fracpool("unpool y.nc y.mask.npy -s 2 -o z.nc")
    assert values_of("z.nc", "size").tolist() == [[2, 2], [2, 2]]
    fracpool("weldon x.nc -k 1 -o w.npy")
    assert np.load("w.npy").tolist() == [[20, 10]] * 3


def test_a_variable_that_lacks_an_axis_is_summed_along_the_other(fracpool):
    ring = {"ring": (("lat", "x"), np.ones((10, 1)))}
    netcdf(t=(GRID, FIELD), zonal=(("lat",), np.arange(10)), **ring)
    assert "warning" not in fracpool(f"{POOL} -r 2 --reduce sum").err
    with netCDF4.Dataset("y.nc") as y:
        assert (y["zonal"][:].tolist(), y["zonal"].cell_methods) == ([1, 5, 9, 13, 17], "lat: sum")
        assert y["ring"][:].tolist() == [[2]] * 5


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
    assert "--key" in fracpool("pool x.nc -o y.npy", status=1).err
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


@pytest.mark.parametrize("format", [*CLASSIC, "NETCDF4"])
@pytest.mark.parametrize("dimensions", [GRID, ("z", "y", "x")])
def test_a_cut_off_file_is_refused(format, dimensions):
    netcdf(format, t=(dimensions, FIELD.astype("f4")))
    with pytest.raises(fp.FracpoolError, match="cut off"):
        load(Path("x.nc").read_bytes()[:-1], "cut.nc")


@pytest.mark.parametrize("format", CLASSIC)
@pytest.mark.parametrize("others", [{}, {"u": (("time",), np.int16([1, 2, 3]))}], ids=["1", "2"])
def test_records_of_any_length_are_whole(format, others):
    netcdf(format, t=(GRID, FIELD[:, :3, :3].astype("i1"), {"units": "odd"}), **others)
    assert fp.pool_file("x.nc", ratio=1).values.tolist() == FIELD[:, :3, :3].tolist()


@pytest.mark.parametrize("format", CLASSIC)
def test_a_damaged_header_is_refused_before_the_library_allocates_for_it(monkeypatch, format):
    netcdf(format, t=(GRID, FIELD.astype("f4"), {"note": np.float64([1, 2])}))
    data = Path("x.nc").read_bytes()
    count = data.index(b"note") + (12 if format.endswith("DATA") else 8)
    monkeypatch.setattr(netCDF4, "Dataset", lambda *_, **__: pytest.fail("it was opened"))
    with pytest.raises(fp.FracpoolError, match="damaged"):
        load(data[:count] + b"\x10" + data[count + 1 :], "bad.nc")


@pytest.mark.parametrize("dimensions", [("far",), ("far", "lat", "lon")])
def test_a_huge_unwritten_variable_is_refused_at_once(fracpool, dimensions):
    netcdf(t=(GRID[1:], FIELD[0]), u=(GRID[1:], FIELD[1]))
    with netCDF4.Dataset("x.nc", "a") as file:
        file.createDimension("far", 400_000_000 // 120 ** (len(dimensions) > 1))
        file.createVariable("side", "f4", dimensions, compression="zlib")
    assert_refused(fracpool, POOL, "side")
    fracpool("pool x.nc --key t -o y.npy")


@pytest.mark.parametrize("scale", ["0.1", "tenth", np.array([0.1, 0.2])], ids=str)
@pytest.mark.parametrize("key", ["t", "lat"])
def test_a_scale_that_is_not_one_number_is_refused(fracpool, scale, key):
    variables = {"t": (GRID, FIELD), "lat": (("lat",), np.arange(10))}
    netcdf(**variables | {key: (*variables[key], {"scale_factor": scale})})
    assert_refused(fracpool, POOL, "scale_factor", f"variable {key}")


def test_an_attribute_with_an_illegal_name_is_refused(fracpool):
    netcdf("NETCDF3_CLASSIC", t=(GRID, FIELD.astype("f4"), {"per_day": 1.0}))
    Path("x.nc").write_bytes(Path("x.nc").read_bytes().replace(b"per_day", b"per/day"))
    assert_refused(fracpool, POOL, "attribute")


def test_odd_attributes_and_a_partly_written_enum_are_carried_on(fracpool):
    netcdf(
        t=(GRID, FIELD, {"res": ["high", "low"], "coordinates": "t", "valid_max": "any"}),
        lat=(("lat",), np.arange(10.0), {"bounds": "lat", "res": "1"}),
        lon=(("lon",), np.arange(12.0), {"bounds": "none"}),
        none=(("lon", "empty"), np.empty((12, 0))),
    )
    with netCDF4.Dataset("x.nc", "a") as file:
        sky = file.createEnumType("u1", "sky", {"clear": 0, "cloud": 1})
        file.createVariable("weather", sky, ("time",), fill_value=255)[0] = 1
    fracpool(f"{POOL} -r 2")
    assert values_of("y.nc", "lat").tolist() == [0.5, 2.5, 4.5, 6.5, 8.5]
    with netCDF4.Dataset("y.nc") as y:
        assert (y["t"].res, y["weather"][:].tolist()) == (["high", "low"], [1, None, None])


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


def test_faces_with_no_known_name_are_staggered_too(fracpool):
    netcdf(t=(GRID[1:], FIELD[0]), s=(GRID[1:], FIELD[1]), u=(("lat", "xf"), np.ones((10, 13))))
    assert_refused(fracpool, POOL, "u", "--key")


def test_bounds_that_no_attribute_names_are_bounds(fracpool):
    lat = np.arange(10.0)
    bounds = ("lat", "nv"), np.stack([lat - 0.5, lat + 0.5], 1)
    netcdf(t=(GRID[1:], FIELD[0]), lat=(("lat",), lat), lat_bnds=bounds)
    fracpool(f"{POOL} -r 2")
    assert values_of("y.nc", "lat_bnds")[:2].tolist() == [[-0.5, 1.5], [1.5, 3.5]]


def test_a_short_last_cell_at_a_pole_has_its_own_middle(fracpool):
    lat = ("lat",), np.arange(89.5, -90, -1), {"units": "degrees_north"}
    lon = ("lon",), np.arange(0.5, 50), {"units": "degrees_east"}
    netcdf(t=(GRID[1:], np.ones((180, 50))), lat=lat, lon=lon)
    fracpool("pool x.nc --pixel-size 25 -o y.nc")
    assert values_of("y.nc", "lat")[-2:].tolist() == [-72.5, -87.5]


def test_check_refuses_a_mean_that_is_not_plain(fracpool):
    netcdf(t=flat([350.0, 20, 350, 20], WIND))
    fracpool("pool x.nc -s 1 --reduce mean -o y.nc")
    assert_refused(fracpool, "check x.nc y.nc --reduce mean --seed 1", "circular")


@pytest.mark.parametrize("format", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_coordinates_that_name_their_cells_are_not_interpolated(fracpool, format):
    coords = {
        "region": (GRID[1:], np.array([[1, 5, 5, 9, 9, 9]] * 3, "i4")),
        "month": ("time", np.array([11, 12, 1], "i4")),
        "source": ("time", ["first", "second", "third"]),
        "height": (GRID[1:], np.array([[0, 1, 5, 6, 7, 11]] * 3, "i4"), {"units": "m"}),
    }
    xarray.Dataset({"t": (GRID, np.ones((3, 3, 6)))}, coords).to_netcdf("x.nc", format=format)
    fracpool("pool x.nc -s 1x3 --scheme area -o y.nc")
    fracpool("pool x.nc --axes time -s 1 --reduce mean -o z.nc")
    across, along = xarray.load_dataset("y.nc"), xarray.load_dataset("z.nc")
    assert across.region.dtype == "i4" and across.region.values.tolist() == [[5, 9, 9]]
    assert across.height.values.tolist() == [[0.5, 5.5, 9]]
    assert (along.month.item(), along.source.item()) == (12, "second")


@pytest.mark.parametrize("is_coordinate", [False, True])
def test_a_cell_area_is_summed_though_no_variable_names_it(fracpool, is_coordinate):
    area = GRID[1:], np.ones((4, 4)), {"standard_name": "cell_area"}
    data = xarray.Dataset({"area": area, "t": (GRID[1:], np.ones((4, 4)))})
    (data.set_coords("area") if is_coordinate else data).to_netcdf("x.nc")
    fracpool(f"{POOL} -r 2")
    assert (values_of("y.nc", "area") == 4).all() and (values_of("y.nc") == 1).all()


def test_xarray_reads_a_sum_of_its_bools_as_counts(fracpool):
    xarray.Dataset({"wet": (GRID[1:], np.ones((4, 4), bool))}).to_netcdf("x.nc")
    fracpool("pool x.nc -r 2 --reduce sum -o y.nc")
    assert xarray.load_dataset("y.nc").wet.values.tolist() == [[4, 4], [4, 4]]


@pytest.mark.parametrize(
    ("words", "dropped"), [("", {"DX", "WEST-EAST_GRID_DIMENSION"}), ("--axes Time", set())]
)
def test_wrfs_sizes_are_dropped_for_the_axes_that_are_pooled(fracpool, words, dropped):
    told = {"DX": 3000.0, "WEST-EAST_GRID_DIMENSION": 5, "BOTTOM-TOP_GRID_DIMENSION": 30}
    field = ("Time", "south_north", "west_east"), np.ones((4, 4, 4))
    xarray.Dataset({"t": field}, attrs=told).to_netcdf("x.nc")
    fracpool(f"{POOL} -r 2 {words}")
    assert told.keys() - xarray.load_dataset("y.nc").attrs.keys() == dropped


def test_unpool_takes_the_variable_that_the_mask_is_of(fracpool):
    netcdf(t=(GRID, FIELD.astype("f4") + 1), u=(GRID, -FIELD.astype("f4")))
    fracpool("pool x.nc -r 2.5 --seed 1 --mask -o out")
    command = "unpool out/x.pooled.nc out/x.mask.npy -o back.nc"
    assert "--key u --mask" in fracpool(f"{command} --key u", status=2).err
    fracpool(command)
    back = values_of("back.nc").filled(0)
    assert np.count_nonzero(back) == values_of("out/x.pooled.nc").size
    assert (back[back > 0] == values_of("x.nc")[back > 0]).all()
    netcdf(name="own.nc", grad=(GRID, np.ones((3, 4, 4), "f4")))
    fracpool("unpool own.nc out/x.mask.npy --sum -o back.nc")
    assert values_of("back.nc", "grad").sum() == 48


@pytest.mark.parametrize(("reduce", "day"), [("mean", "2020-01-03"), ("min", "2020-01-02")])
def test_xarrays_missing_time_is_missing(fracpool, reduce, day):
    days = np.array([["NaT", "2020-01-02", "NaT", "NaT"], ["2020-01-04", *["NaT"] * 3]], "M8[ns]")
    xarray.Dataset({"t": (GRID[1:], days)}).to_netcdf("x.nc")
    fracpool(f"{POOL} -r 2 --reduce {reduce}")
    assert xarray.load_dataset("y.nc").t.values.astype("M8[D]").astype(str).tolist() == [
        [day, "NaT"]
    ]


def test_durations_and_coordinates_keep_their_type_and_their_missing_times(fracpool):
    hours = np.array([[2, "NaT", 6, 6], [4, 3, 6, 6]], "m8[h]").astype("m8[ns]")
    coords = {"seen": (GRID[1:], np.datetime64("2020-01-01", "ns") + hours)}
    xarray.Dataset({"t": (GRID[1:], hours)}, coords).to_netcdf("x.nc")
    fracpool("pool x.nc -r 2 --reduce sum -o y.nc")
    result = xarray.load_dataset("y.nc", decode_timedelta=True)
    assert (result.t.values / np.timedelta64(1, "h")).tolist() == [[9, 24]]
    assert result.seen.values.astype("M8[h]").astype(str).tolist() == [["NaT", "2020-01-01T06"]]
    with netCDF4.Dataset("x.nc") as before, netCDF4.Dataset("y.nc") as after:
        assert set(before["t"].ncattrs()) <= set(after["t"].ncattrs())


def test_a_cell_area_that_nothing_names_is_in_nobodys_way(fracpool):
    area, ones = {"standard_name": "cell_area"}, np.ones((4, 4, 4), "i1")
    netcdf(area=(GRID[1:], ones[0] * 1.0, area), t=(GRID[1:], ones[0], {"flag_values": [0, 1]}))
    fracpool(f"{POOL} -r 2")
    assert (values_of("y.nc", "area") == 4).all() and (values_of("y.nc") == 1).all()
    netcdf(area=(GRID, ones * 1.0, area), t=(GRID, ones))
    fracpool(f"{POOL} -r 2 --key t --axes TYX")
    assert values_of("y.nc").shape == (2, 2, 2)


def test_packed_amounts_among_flags_have_a_maximum_but_no_mean(fracpool):
    told = {"scale_factor": 0.5, "flag_values": np.int16(254)}
    netcdf(t=flat(np.array([9, 9, 9, 2], "i2"), told))
    assert_refused(fracpool, f"{POOL} -s 1 --reduce mean", "flags")
    fracpool(f"{POOL} -s 1")
    assert values_of("y.nc").item() == 4.5
