import multiprocessing
import os
import re
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import tifffile
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp
from rasterio.rpc import RPC
from rasterio.transform import Affine, RPCTransformer

import fracpool_cli as fp
from tests.cases import assert_same
from tests.conftest import files_in
from tests.files.makers import load, noise, pillow, run_without, tiff
from tests.files.rasters import NORTH_UP, assert_same_masked, geotiff, pooled, windows

pytestmark = pytest.mark.filterwarnings(
    "ignore::rasterio.errors.NotGeoreferencedWarning", "ignore:Use `@`"
)
POOL = "pool x.tif -r 2.5 --seed 1 --save-grid grid.json -o y.tif"
BANDS = noise((3, 37, 52), "uint16")
VALID = np.hypot(*np.ogrid[-15:22, -30:22]) < 17


def assert_pooled_as_gdal_reads(reduce=np.ma.max):
    with rasterio.open("x.tif") as x, rasterio.open("y.tif") as y:
        assert (y.crs, y.dtypes, repr(y.nodata)) == (x.crs, x.dtypes, repr(x.nodata))
        for corner in ((0, 0), (1, 0), (0, 1)):
            ours, theirs = (d.transform * tuple(np.multiply(corner, d.shape[::-1])) for d in (y, x))
            assert ours == pytest.approx(theirs, abs=1e-6)
        assert_same_masked(y.read(masked=True), pooled(x.read(masked=True), windows(), reduce))


@pytest.mark.parametrize("pixel", ["Area", "Point"])
@pytest.mark.parametrize(
    "transform", [NORTH_UP, Affine(27, -13, 5e5, -8, -18, 4e6), Affine(2, 0, 10, 0, 3, 40)]
)
def test_a_result_has_the_bounds_of_its_input(fracpool, transform, pixel):
    geotiff(BANDS, transform=transform, then=lambda d: d.update_tags(AREA_OR_POINT=pixel))
    record = fracpool(f"{POOL} --json").records[0]
    assert not record["warnings"] and 0 < record["max_shift"] < 1
    assert_pooled_as_gdal_reads()
    with rasterio.open("y.tif") as y:
        assert y.tags()["AREA_OR_POINT"] == pixel


@pytest.mark.parametrize("option", ["--kernel-size 5", "--overlap"])
def test_outer_pixels_sit_at_their_windows(fracpool, option):
    geotiff(BANDS, crs="+proj=laea +lat_0=47 +lon_0=11 +ellps=GRS80")
    fracpool(f"{POOL} {option}")
    with rasterio.open("x.tif") as x, rasterio.open("y.tif") as y:
        assert y.crs == x.crs
        for end, place in ((0, (0, 0)), (-1, (y.height - 1, y.width - 1))):
            row, column = ((axis[end].start + axis[end].stop) / 2 for axis in windows())
            assert y.xy(*place) == pytest.approx(x.transform * (column, row), abs=1e-6)


def test_an_uneven_grid_gets_a_warning(fracpool):
    geotiff(noise((1, 3, 4000)))
    record = fracpool("pool x.tif -r 1.5 --scheme random --seed 1 -o y.tif --json").records[0]
    assert record["max_shift"] > 1 and "uneven" in record["warnings"][0]


@pytest.mark.parametrize("pixel", ["Area", "Point"])
def test_control_points_stay_on_their_ground(fracpool, pixel):
    points = [GroundControlPoint(r, c, 7 * c, -3 * r, 5) for r, c in ((0, 0), (37, 9), (20, 52))]
    geotiff(BANDS, transform=None, gcps=points, then=lambda d: d.update_tags(AREA_OR_POINT=pixel))
    fracpool(POOL)
    with rasterio.open("x.tif") as x, rasterio.open("y.tif") as y:
        assert y.gcps[1] == x.gcps[1]
        for old, new in zip(x.gcps[0], y.gcps[0], strict=True):
            assert (new.x, new.y, new.z) == (old.x, old.y, old.z)
            assert (new.row / y.height, new.col / y.width) == pytest.approx(
                (old.row / 37, old.col / 52)
            )


def test_rpcs_are_rescaled(fracpool):
    one, across, down = np.eye(20)[:3].tolist()
    rpcs = RPC(0, 100, 45, 0.1, one, down, 18, -19, 9, 0.2, one, across, 26, 27)
    geotiff(BANDS, transform=None, crs=None, rpcs=rpcs)
    fracpool(POOL)
    places = []
    for name in ("x.tif", "y.tif"):
        with rasterio.open(name) as dataset, RPCTransformer(dataset.rpcs) as to:
            places.append(np.divide(to.rowcol(9.05, 45.02, op=float), dataset.shape))
    assert places[1] == pytest.approx(places[0])


@pytest.mark.parametrize("reduce", ["max", "min"])
@pytest.mark.parametrize(
    ("dtype", "nodata"),
    [("uint8", 255), ("int16", -32768), ("uint32", 0), ("float32", np.nan), ("float64", -9999)],
)
def test_nodata_never_wins_band_by_band(fracpool, dtype, nodata, reduce):
    bands = noise(BANDS.shape, dtype)
    bands[0, ~VALID] = bands[1, VALID] = nodata
    geotiff(bands, nodata=nodata)
    fracpool(f"{POOL} --reduce {reduce}")
    assert_pooled_as_gdal_reads(getattr(np.ma, reduce))


def test_nodata_that_is_the_lowest_float_in_few_digits(fracpool):
    values = np.array([[np.finfo("f4").min, 3]], "f4")
    tifffile.imwrite("x.tif", values, extratags=[(42113, "s", 0, "-3.40282e+38")])
    fracpool("pool x.tif -s 1 --reduce min -o y.npy")
    assert np.load("y.npy").tolist() == [[3]]


@pytest.mark.parametrize("inside", [True, False])
def test_a_validity_mask_inside_or_beside_the_file(fracpool, inside):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=inside):
        geotiff(BANDS, then=lambda d: (d.write_mask(VALID), d.build_overviews([2])))
    assert Path("x.tif.msk").exists() != inside
    assert not fracpool(f"{POOL} --json").records[0]["warnings"]
    assert_pooled_as_gdal_reads()
    fracpool(f"{POOL} --nodata none")
    assert_same(tifffile.imread("y.tif").transpose(2, 0, 1), pooled(BANDS, windows()).data)


def test_a_palette_raster_with_nodata(fracpool):
    classes = np.where(VALID, noise((1, 37, 52), top=3), 9).astype("u1")
    colours = {index: (20 * index, 9, 200 - 20 * index, 255) for index in range(10)}
    geotiff(classes, nodata=9, photometric="palette", then=lambda d: d.write_colormap(1, colours))
    fracpool(f"{POOL} --labels --priority highest")
    assert_pooled_as_gdal_reads()
    with rasterio.open("y.tif") as y:
        assert y.colormap(1)[3] == colours[3]
    fracpool(f"{POOL} --labels")
    as_labels = Path("y.tif").read_bytes()
    fracpool(POOL)
    assert Path("y.tif").read_bytes() == as_labels


def test_nodata_values_mark_whole_pixels(fracpool):
    bands = np.where(VALID, BANDS, np.reshape([1, 2, 3], (3, 1, 1))).astype("u2")
    bands[0, 15, 30] = 1
    geotiff(bands, then=lambda d: d.update_tags(NODATA_VALUES="1 2 3"))
    fracpool(f"{POOL} --reduce min")
    assert_pooled_as_gdal_reads(np.ma.min)


@pytest.mark.parametrize(
    "options",
    [{"photometric": "miniswhite"}, {"compress": "jpeg", "interleave": "band", "blockysize": 16}],
    ids=str,
)
def test_values_are_those_that_gdal_gives(options):
    geotiff(noise((3, 37, 52)), **options)
    with rasterio.open("x.tif") as x:
        expected = x.read().transpose(1, 2, 0).astype(int)
    assert np.abs(load(Path("x.tif").read_bytes()).data - expected).max() <= 1


def test_complex_values_are_named(fracpool):
    geotiff(BANDS.astype("c8"), nodata=0)
    error = fracpool(POOL, status=1).err
    assert "complex" in error and "damaged" not in error


def describe_bands(dataset):
    dataset.descriptions = ("red", "grün <&>", "", "near infrared")
    dataset.scales, dataset.offsets, dataset.units = [0.5, 1, 2, 1e-4], [0, 1, 0, -7], ["K"] * 4
    dataset.update_tags(source="a & b", TIFFTAG_COPYRIGHT="ours")
    dataset.update_tags(1, STATISTICS_MEAN="3", wavelength="665")


@pytest.mark.parametrize("profile", ["GDALGeoTIFF", "GeoTIFF"])
@pytest.mark.parametrize("photometric", ["RGB", "MINISBLACK"])
def test_bands_keep_their_meaning_and_none_becomes_alpha(fracpool, photometric, profile):
    options = {"photometric": photometric, "alpha": "UNSPECIFIED", "profile": profile}
    geotiff(noise((4, 37, 52)), then=describe_bands, **options)
    fracpool("pool x.tif -o .")
    with rasterio.open("x.tif") as x, rasterio.open("x.pooled.tiff") as y:
        for name in ("descriptions", "scales", "offsets", "units", "colorinterp"):
            assert getattr(y, name) == getattr(x, name)
        assert ColorInterp.alpha not in y.colorinterp
        assert x.tags().items() <= y.tags().items() and y.tags(1) == {"wavelength": "665"}
    record = fracpool("info x.tif --json").records[0]
    assert (record["crs"], record["band_names"][3]) == ("EPSG:32633", "near infrared")
    assert record["channel_names"] == record["band_names"]


def test_the_header_tells_of_a_negative_scale_and_of_nan():
    geotiff(BANDS.astype("f4"), nodata=-9, then=lambda d: setattr(d, "scales", [-2, 1, 1]))
    header = load(Path("x.tif").read_bytes()).header
    assert header.negative_scale == (True, False, False) and not header.origin.warnings
    assert header.nan_is_missing and header.nodata == -9
    assert not load(Path("x.tif").read_bytes(), nodata="none").header.nan_is_missing


def test_a_window_of_nan_is_stored_as_nodata(fracpool):
    geotiff(np.array([[[np.nan, np.nan, 1, 2]]], "f4"), nodata=-9)
    fracpool("pool x.tif -s 1,2 -o y.tif")
    with rasterio.open("y.tif") as y:
        assert y.read(1, masked=True).tolist() == [[None, 2]]


def test_key_picks_one_of_several_rasters(fracpool):
    geotiff(BANDS)
    geotiff(BANDS // 2, transform=Affine(30, 0, 0, 0, -20, 0), append_subdataset="YES")
    assert re.search("0, 1.*--key", fracpool(POOL, status=1).err)
    fracpool("pool x.tif --key 1 -r 1 -o y.tif")
    with rasterio.open("y.tif") as y:
        assert y.transform.c == 0
        assert_same(y.read(), BANDS // 2)


@pytest.mark.parametrize("option", ["", "--format same"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("x.tif", {}),
        ("x.png", {"driver": "PNG"}),
        ("x.png", {"driver": "PNG", "worldfile": "YES"}),
        ("x.jpg", {"driver": "JPEG"}),
        ("x.bmp", {"driver": "BMP"}),
        ("x.jp2", {"driver": "JP2OpenJPEG"}),
        ("x.jp2", {"driver": "JP2OpenJPEG", "geojp2": "NO"}),
    ],
    ids=str,
)
def test_any_georeferenced_picture_gives_a_geotiff(fracpool, name, options, option):
    geotiff(noise((3, 37, 52)), name, **options)
    if "worldfile" in options or name == "x.jp2":
        Path(f"{name}.aux.xml").unlink(missing_ok=True)
    assert "warning" not in fracpool(f"pool {name} -r 1 -o . {option}").err
    with rasterio.open(name) as x, rasterio.open("x.pooled.tiff") as y:
        assert (y.transform, y.crs) == (NORTH_UP, x.crs)
        assert_same(y.read(), x.read())


@pytest.mark.parametrize(("world", "prj"), [("pgw", "prj"), ("PGW", "PRJ")])
def test_a_prj_gives_the_crs_of_a_world_file(fracpool, world, prj):
    Path("x.png").write_bytes(pillow(noise((8, 8)), "png"))
    Path(f"x.{world}").write_text("30\n0\n0\n-30\n15\n-15\n")
    Path(f"x.{prj}").write_text(rasterio.CRS.from_epsg(32633).to_wkt())
    fracpool("pool x.png -o y.tif")
    with rasterio.open("y.tif") as y:
        assert (y.crs.to_epsg(), tuple(y.bounds)) == (32633, (0, -240, 240, 0))


def test_a_picture_with_only_statistics_beside_it_is_plain(fracpool):
    Path("x.png").write_bytes(pillow(noise((8, 8)), "png"))
    with rasterio.open("x.png") as x:
        x.stats()
    assert Path("x.png.aux.xml").exists()
    assert fracpool("pool x.png --json").records[0]["outputs"][0].endswith("x.pooled.png")


@pytest.mark.parametrize("ending", [".tfw", ".tif.aux.xml", ".tif.msk"])
def test_a_broken_sidecar_is_refused(fracpool, ending):
    Path("x.tif").write_bytes(tiff(noise((8, 8))))
    Path(f"x{ending}").write_text("<VRTDataset")
    assert f"x{ending}" in fracpool(POOL, status=1).err


def test_gdal_sees_no_overview_file(fracpool, monkeypatch):
    with rasterio.Env(TIFF_USE_OVR=True):
        geotiff(BANDS)
        with rasterio.open("x.tif", "r+") as x:
            x.build_overviews([2])
    opened, real_open = [], rasterio.open

    def spy(name, **options):
        opened.append((dataset := real_open(name, **options)).overviews(1))
        return dataset

    with monkeypatch.context() as patch:
        patch.setattr(rasterio, "open", spy)
        fracpool(POOL)
    assert Path("x.tif.ovr").exists() and opened == [[]]
    geotiff(BANDS, then=lambda d: d.update_tags(ns="OVERVIEWS", OVERVIEW_FILE="other.tif"))
    assert "OVERVIEW_FILE" in fracpool(POOL, status=1).err


@pytest.mark.parametrize("name", ["zip:a!b.tif", "GTIFF_DIR:2:x.tif", "a?b#c"])
def test_a_name_is_only_a_name(fracpool, name):
    geotiff(BANDS)
    Path("x.tif").rename(name)
    fracpool("pool -r 1 -o y.npy", name)
    assert_same(np.load("y.npy"), BANDS.transpose(1, 2, 0))


def test_without_rasterio_a_raster_is_refused_and_a_plain_tiff_is_read():
    geotiff(BANDS)
    tifffile.imwrite("plain.tif", BANDS[0])
    ran = run_without("rasterio", "pool x.tif plain.tif -o out")
    assert ran.returncode == 1 and "fracpool-cli[geo]" in ran.stderr
    assert list(files_in("out")) == ["plain.pooled.png"]


def test_values_of_four_bits_are_data():
    geotiff(noise((1, 9, 9), top=15), nbits=4)
    assert_same(load(Path("x.tif").read_bytes()).data, noise((9, 9), top=15))


@pytest.mark.parametrize("taken", [[255], [255, 0]])
def test_nodata_of_one_band_leaves_the_others_alone(fracpool, taken):
    bands = np.array([[[255, 3, 255, 255]], [[1, taken[0], 0, taken[-1]]]], "u1")
    geotiff(bands)
    band = '<PAMRasterBand band="1"><NoDataValue>255</NoDataValue></PAMRasterBand>'
    Path("x.tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    fracpool("pool x.tif -s 1,2 -o y.tif")
    with rasterio.open("y.tif") as y:
        assert y.read(masked=True).tolist() == [[[3, None]], [[255, taken[-1]]]]


def test_geolocation_arrays_are_not_copied_stale(fracpool):
    geotiff(BANDS, then=lambda d: d.update_tags(ns="GEOLOCATION", PIXEL_STEP="1"))
    assert "GEOLOCATION" in fracpool(POOL).err
    with rasterio.open("y.tif") as y:
        assert not y.tags(ns="GEOLOCATION")


def test_a_crs_that_only_a_sidecar_held_is_kept(fracpool):
    geotiff(BANDS, crs="+proj=eqearth +lon_0=11 +datum=WGS84")
    fracpool(POOL)
    with rasterio.open("y.tif") as y:
        assert {"proj": "eqearth", "lon_0": 11}.items() <= y.crs.to_dict().items()


@pytest.mark.parametrize("options", [{}, {"compress": "deflate"}, {"driver": "PNG"}], ids=str)
def test_a_cut_off_raster_is_refused_in_one_line(fracpool, options):
    geotiff(BANDS, **options)
    Path("x.tif").write_bytes(Path("x.tif").read_bytes()[:6000])
    error = fracpool(POOL, status=1).err
    assert "damaged" in error and error.count("\n") == 1 and "/" not in error


def test_a_world_file_gives_the_place(fracpool):
    geotiff(BANDS, crs=None, profile="BASELINE", tfw="YES")
    Path("x.tif.aux.xml").unlink(missing_ok=True)
    fracpool(POOL)
    assert_pooled_as_gdal_reads()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compress": "lzw", "predictor": 3, "endianness": "big"},
        {"compress": "zstd", "tiled": True, "blockxsize": 16, "blockysize": 32, "bigtiff": True},
        {"compress": "packbits", "interleave": "band", "blockysize": 5},
        {"compress": "lerc_deflate", "interleave": "band"},
        {"compress": "lerc"},
        {"tiled": True, "blockxsize": 16, "blockysize": 16, "sparse_ok": True},
        {"driver": "COG", "blocksize": 16},
    ],
    ids=str,
)
@pytest.mark.parametrize("in_strips", [False, True])
def test_every_way_of_storing(fracpool, memory_budget, options, in_strips):
    geotiff(np.where(VALID, BANDS, np.nan).astype("f4"), nodata=np.nan, **options)
    if in_strips:
        memory_budget(44800)
    fracpool(POOL)
    assert_pooled_as_gdal_reads()
    with rasterio.open("x.tif") as x, rasterio.open("y.tif") as y:
        assert (y.compression is None) == (x.compression is None)


def test_a_masked_raster_in_strips_with_pictures(fracpool, memory_budget):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True):
        tiles = {"tiled": True, "blockxsize": 16, "blockysize": 16}
        geotiff(BANDS, then=lambda d: d.write_mask(VALID), compress="deflate", **tiles)
    memory_budget(44800)
    fracpool(f"{POOL} --max-pixels 256 --overlay --mask")
    assert_pooled_as_gdal_reads()
    assert "--max-pixels" in fracpool(f"{POOL} --max-pixels 255", status=1).err


def test_lerc_keeps_nan_without_a_nodata_value():
    values = np.where(VALID, BANDS[:1], np.nan).astype("f4")
    geotiff(values, compress="lerc")
    assert_same(load(Path("x.tif").read_bytes()).data, values[0])


@pytest.mark.parametrize("option", ["", "--kernel-size 5", "--overlap"])
def test_unpooling_gives_the_first_place_back(fracpool, option):
    geotiff(BANDS, nodata=0)
    fracpool(f"{POOL} --mask {option}")
    fracpool("unpool y.tif y.mask.npy -s 37x52 -o z.tif")
    with rasterio.open("z.tif") as z:
        assert z.transform.almost_equals(NORTH_UP) and z.nodata == 0


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_floats_next_to_nodata_are_missing_as_in_gdal(fracpool, dtype):
    geotiff(np.array([[[9999.001, 1, 9999.1, 2]]], dtype), nodata=9999)
    fracpool("pool x.tif -s 1,2 --save-grid grid.json -o y.tif")
    assert_pooled_as_gdal_reads()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_process_reads_tiles_after_its_parent_did():
    geotiff(noise((1, 600, 600)), tiled=True, compress="deflate")
    data = Path("x.tif").read_bytes()
    load(data)
    child = multiprocessing.get_context("fork").Process(target=load, args=(data,), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def random_raster(rng):
    """Write `x.tif` with values at, near and far from a nodata value that may not fit its dtype."""
    dtype = np.dtype(rng.choice(["u1", "i1", "u2", "i2", "u4", "i4", "i8", "f4", "f8"]))
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    choices = [0, 255, -9999, 3.5, 1e20, "nan", limits.min, limits.max, "-3.40282e+38"]
    nodata = choices[rng.integers(len(choices))]
    shape = (rng.integers(1, 4), 6, 8)
    if dtype.kind == "f":
        offsets = rng.choice([0, 0, 1e-7, -1e-7, 4e-7, -9e-7, -1e-3, -0.5, -1], shape)
        with np.errstate(over="ignore"):
            bands = (float(nodata) * (1 + offsets)).astype(dtype)
        bands = np.where(rng.random(shape) < 0.2, 7, np.nan_to_num(bands, nan=np.nan))
    else:
        centre = int(np.nan_to_num(float(nodata))) if isinstance(nodata, str) else int(nodata)
        near = [min(max(centre + step, limits.min), limits.max) for step in (-1, 0, 0, 1)]
        bands = rng.choice(np.array(near, dtype), shape)
    has_mask = rng.random() < 0.2
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True):
        geotiff(bands, then=lambda d: has_mask and d.write_mask(rng.random(shape[1:]) < 0.6))
    texts = (
        f'<PAMRasterBand band="{band + 1}"><NoDataValue>{nodata}</NoDataValue></PAMRasterBand>'
        for band in range(shape[0] if rng.random() < 0.8 else 1)
    )
    Path("x.tif.aux.xml").write_text(f"<PAMDataset>{''.join(texts)}</PAMDataset>")


def read_masked(name):
    with rasterio.open(name) as dataset:
        values = dataset.read(masked=True)
    return np.ma.masked_where(values.data != values.data, values)


@pytest.mark.parametrize("seed", range(60))
def test_rasterio_reads_from_a_result_the_pooled_array_that_it_reads_from_the_input(seed):
    rng = np.random.default_rng(seed)
    random_raster(rng)
    reduce, grid = rng.choice(["max", "min", "mean", "mean"]), fp.make_grid((6, 8), (3, 4))
    fp.pool_file("x.tif", grid=grid, reduce=reduce).save("y.tif")
    actual = read_masked("y.tif")
    expected = fp.pool(read_masked("x.tif"), grid, data_format="CHW", reduce=reduce)
    np.testing.assert_array_equal(np.ma.getmaskarray(actual), np.ma.getmaskarray(expected))
    # A mean that would be taken for nodata moves by a step.
    step = 1 if reduce == "mean" and expected.dtype.kind != "f" else 0
    np.testing.assert_allclose(actual.filled(0), expected.filled(0), rtol=1e-6, atol=step)


def test_nodata_stays_under_a_mask(fracpool):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True):
        geotiff(
            np.array([[[9, 1, 5, 5]]], "u1"),
            nodata=9,
            then=lambda d: d.write_mask(np.array([[1, 1, 0, 0]], bool)),
        )
    fracpool("pool x.tif -s 1,2 -o y.tif")
    with rasterio.open("y.tif") as y:
        assert (y.nodata, y.read(1).tolist(), y.read_masks(1).tolist()) == (9, [[9, 9]], [[255, 0]])


def band_says(text):
    band = f'<PAMRasterBand band="1">{text}</PAMRasterBand>'
    Path("x.tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")


@pytest.mark.parametrize(
    "text",
    [
        '<Metadata><MDI key="LAYER_TYPE">thematic</MDI></Metadata>',
        "<CategoryNames><Category>sea</Category></CategoryNames>",
        '<GDALRasterAttributeTable tableType="thematic"/>',
    ],
)
def test_a_thematic_raster_holds_classes_and_so_does_its_result(fracpool, text):
    geotiff(np.array([[[40, 10, 40, 40]]], "u1"))
    band_says(text)
    fracpool("pool x.tif -s 1,2 -o y.tif")
    assert tifffile.imread("y.tif").tolist() == [[10, 40]]
    for name in ("x.tif", "y.tif"):
        assert "classes" in fracpool(f"pool {name} -s 1 --reduce mean", status=1).err


FLAGS = {"flag_values": "{10,30}"}
WIND = {"standard_name": "wind_from_direction"}


@pytest.mark.parametrize(
    ("tags", "values", "mean"),
    [
        (FLAGS, [10, 30], "classes"),
        (FLAGS | {"valid_range": "{0,8}"}, [2, 4], 3),
        (WIND, [350, 30], 10),
        (WIND | {"units": "radians"}, [1, 2], "degrees"),
    ],
)
def test_cf_attributes_that_gdal_carried_over_tell_the_kind(fracpool, tags, values, mean):
    geotiff(np.array([[values]], "u2"), then=lambda dataset: dataset.update_tags(1, **tags))
    ran = fracpool("pool x.tif -s 1 --reduce mean -o y.tif", status=int(isinstance(mean, str)))
    assert mean in ran.err if ran.status else tifffile.imread("y.tif").item() == mean


def test_directions_that_are_packed_or_beside_other_bands_are_not_averaged(fracpool):
    def pack(dataset):
        dataset.update_tags(1, **WIND)
        dataset.scales = [0.1]

    geotiff(np.array([[[3500, 300]]], "u2"), then=pack)
    assert "unpack" in fracpool("pool x.tif -s 1 --reduce mean", status=1).err
    geotiff(BANDS, then=lambda dataset: dataset.update_tags(2, **WIND))
    assert "directions" in fracpool(f"{POOL} --reduce mean", status=1).err


@pytest.mark.parametrize("words", ["", "--labels", "--reduce mode"])
@pytest.mark.parametrize("tags", [FLAGS, {"LAYER_TYPE": "thematic"}])
def test_three_bands_of_classes_are_three_masks_and_not_colours(fracpool, tags, words):
    bands = noise((3, 12, 12), top=3)
    geotiff(bands, then=lambda dataset: [dataset.update_tags(n, **tags) for n in (1, 2, 3)])
    np.save("x.npy", bands)
    fracpool(f"pool x.tif -r 3 {words} -o y.tif")
    fracpool(f"pool x.npy -r 3 --labels --layout NHW {words} -o y.npy")
    with rasterio.open("y.tif") as result:
        assert np.array_equal(result.read(), np.load("y.npy"))


def test_one_thematic_band_among_others_is_not_averaged(fracpool):
    geotiff(BANDS, then=lambda d: d.update_tags(2, LAYER_TYPE="thematic"))
    assert "classes" in fracpool(f"{POOL} --reduce mean", status=1).err
    fracpool(POOL)
    assert_pooled_as_gdal_reads()


@pytest.mark.parametrize("photometric", ["minisblack", "miniswhite"])
def test_one_bit_is_no_palette_unless_the_file_has_one(fracpool, photometric):
    bits = np.array([[[1, 1], [0, 1]]], "u1")
    geotiff(bits, nbits=1, photometric=photometric)
    fracpool("pool x.tif -s 1 --reduce sum -o y.tif")
    assert tifffile.imread("y.tif").tolist() == [[3]]
    colours = {0: (0, 0, 0), 1: (255, 255, 255)}
    geotiff(bits, nbits=1, photometric="palette", then=lambda d: d.write_colormap(1, colours))
    assert "classes" in fracpool("pool x.tif -s 1 --reduce sum -o y.tif", status=1).err


def test_band_domains_and_min_is_white_are_kept_in_well_formed_tags(fracpool):
    told = {"CENTRAL_WAVELENGTH_UM": "0.56"}
    geotiff(BANDS[:1], photometric="miniswhite", then=lambda d: d.update_tags(1, "IMAGERY", **told))
    assert "warning" not in fracpool(POOL).err
    assert_pooled_as_gdal_reads()
    with rasterio.open("y.tif") as y:
        assert y.tags(1, "IMAGERY") == told and y.tags(ns="IMAGE_STRUCTURE")["MINISWHITE"] == "YES"
    data = Path("y.tif").read_bytes()
    with tifffile.TiffFile("y.tif") as y:
        for tag in (tag for tag in y.pages[0].tags if tag.dtype == 2):
            assert data.index(0, tag.valueoffset) == tag.valueoffset + tag.count - 1


def test_the_coordinate_epoch_is_kept(fracpool):
    geotiff(BANDS, crs=None)
    wkt = rasterio.CRS.from_epsg(9000).to_wkt()
    srs = f'<SRS coordinateEpoch="2021.3">{wkt}</SRS>'
    Path("x.tif.aux.xml").write_text(f"<PAMDataset>{srs}</PAMDataset>")
    fracpool(POOL)
    fracpool("pool y.tif -o z.tif")
    rasterio.shutil.copy("z.tif", "z.vrt", driver="VRT")
    assert 'coordinateEpoch="2021.3"' in Path("z.vrt").read_text()


@pytest.mark.parametrize(("alpha", "needs_file"), [(100, True), (255, False)])
def test_a_palettes_transparency_is_kept(fracpool, alpha, needs_file):
    colours = translucent_png("x.png", alpha)
    assert "transparency" not in fracpool("pool x.png -o y.tif").err
    assert Path("y.tif.aux.xml").exists() == needs_file
    assert first_colours("y.tif") == colours


def translucent_png(name, alpha=128):
    colours = {0: (1, 2, 3, 0), 1: (4, 5, 6, alpha)}  # GDAL takes a clear entry for nodata.
    geotiff(noise((1, 8, 8), top=1), name, lambda d: d.write_colormap(1, colours), driver="PNG")
    return colours


def first_colours(name):
    with rasterio.open(name) as dataset:
        return {entry: dataset.colormap(1)[entry] for entry in (0, 1)}


def test_the_palette_file_goes_with_every_geotiff_that_needs_it(fracpool):
    colours = translucent_png("x.ome.png")
    geotiff(noise((3, 8, 8)), "photo.tif")
    for _ in range(2):  # The second run replaces the first's files.
        assert "warning" not in fracpool("pool x.ome.png -r 2 --mask -o out").err
    fracpool("pool photo.tif --labels-from x.ome.png -o pair.tif")
    fracpool("unpool out/x.pooled.ome.tiff out/x.ome.mask.npy -o back.tif")
    fp.pool_file("x.ome.png").save("saved.tif")
    for name in ("out/x.pooled.ome.tiff", "pair.labels.tiff", "back.tif", "saved.tif"):
        assert first_colours(name) == colours
    assert "second file" in fracpool("pool x.ome.png -o -", status=1).err
    fracpool("pool photo.tif -o saved.tif")
    assert not Path("saved.tif.aux.xml").exists()


@pytest.mark.parametrize(
    ("definition", "other", "stays"),
    [
        ('File "y.tif"\n  Type "RASTER"', None, False),
        ('File "y.ecw"\n  Type "RASTER"', "y.ecw", True),
        ('Type NATIVE Charset "Neutral"\n  Fields 1\n    id Integer ;', "y.dat", True),
    ],
    ids=["its own", "another raster's", "a vector layer"],
)
def test_replacing_a_tiff_removes_only_its_own_mapinfo_table(fracpool, definition, other, stays):
    np.save("x.npy", noise((8, 8)))
    fracpool("pool x.npy -o y.tif")
    Path("y.tab").write_text(f"!table\n!version 300\n\nDefinition Table\n  {definition}\n")
    if other:
        Path(other).write_bytes(b"data")
    fracpool("pool x.npy -o y.tif")
    assert Path("y.tab").exists() == stays
