"""The obvious command gives the right result."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image

import fracpool_cli as fp
from tests.files.makers import noise
from tests.files.rasters import geotiff


def test_a_raster_keeps_its_place_and_its_holes(fracpool):
    heights = noise((1, 30, 40), "uint16", 3000)
    heights[0, :9, :9] = 65535
    geotiff(heights, nodata=65535)
    fracpool("pool x.tif -r 2.5")
    with rasterio.open("x.tif") as before, rasterio.open("fracpool-out/x.pooled.tiff") as after:
        assert (after.crs, after.nodata) == (before.crs, 65535)
        np.testing.assert_allclose(after.bounds, before.bounds)
        values = after.read(1, masked=True)
    assert values.max() < 3000
    assert values.mask[0, 0]


def test_nan_is_missing_in_a_raster_and_wins_in_an_array():
    x = np.float32([[[1, np.nan], [3, 2]]])
    geotiff(x)
    np.save("x.npy", x[0])
    assert fp.pool_file("x.tif", output_size=1).values.item() == 3
    assert np.isnan(fp.pool_file("x.npy", output_size=1).values.item())
    assert np.isnan(fp.pool_file("x.tif", output_size=1, nan_policy="propagate").values.item())


def test_whole_palette_entries_win_by_luma(fracpool):
    palette = [0, 0, 0, 0, 128, 0, 128, 0, 0, 128, 128, 0]
    image = Image.fromarray(np.uint8([[1, 2, 2, 0], [0, 0, 0, 0]]))
    image.putpalette(palette)
    image.save("x.png")
    fracpool("pool x.png -s 1x2 --scheme adaptive -o y.png")
    result = Image.open("y.png")
    assert (result.mode, result.getpalette()[:12]) == ("P", palette)
    assert np.asarray(result).tolist() == [[1, 2]]


def test_a_rasters_palette_holds_classes():
    classes = np.uint8([[[9, 9, 9, 9], [9, 2, 9, 9]]])
    colours = {2: (0, 0, 40, 255), 9: (250, 250, 250, 255)}
    classes[0, 0, 3] = 0
    geotiff(classes, then=lambda dataset: dataset.write_colormap(1, colours))
    result = fp.pool_file("x.tif", output_size=(1, 2), scheme="adaptive")
    assert result.values.ravel().tolist() == [2, 0]


@pytest.mark.parametrize(
    ("row", "options", "expected"),
    [
        ([7, 1, 7, 7, 0, 0, 0, 0], {}, [1, 7, 0, 0]),
        ([255, 0, 0, 0, 3, 0, 255, 255], {}, [0, 0, 3, 255]),
        ([255, 255, 255, 0, 255, 255, 0, 0], {}, [255, 255, 255, 0]),
        ([1, 1, 1, 0, 1, 1, 1, 1], {}, [1, 1, 1, 1]),
        ([7, 1, 7, 7, 0, 0, 0, 255], {"priority": "highest"}, [7, 7, 0, 255]),
    ],
)
def test_the_rarest_class_wins(row, options, expected):
    labels = np.uint8([row])
    Image.fromarray(labels).save("x.png")
    grid = fp.make_grid((1, 8), (1, 4), scheme="adaptive")
    assert fp.pool_file("x.png", grid=grid, labels=True, **options).values.tolist() == [expected]
    assert fp.pool(labels, grid, data_format="HW", labels=True, **options).tolist() == [expected]


@pytest.mark.parametrize("layout", ["CHW", "HWC", "NCHW"])
@pytest.mark.parametrize("dtype", ["bool", "uint8", "float32"])
def test_one_hot_masks_stay_one_hot(layout, dtype):
    classes = np.random.default_rng(0).choice(5, (20, 24), p=[0.8, 0.1, 0.05, 0.03, 0.02])
    axis = layout.removeprefix("N").index("C")
    one_hot = np.moveaxis(np.eye(5, dtype=dtype)[classes], -1, axis)
    np.save("x.npy", one_hot[None] if "N" in layout else one_hot)
    result = fp.pool_file("x.npy", labels=True, layout=layout, output_size=7, seed=1)
    values = result.values[0] if "N" in layout else result.values
    assert (values.sum(axis) == 1).all()
    expected = fp.pool(classes, result.grid, data_format="HW", labels=True)
    np.testing.assert_array_equal(values.argmax(axis), expected)


def test_a_bool_tiff_keeps_its_object():
    tifffile.imwrite("x.tif", np.eye(4, dtype=bool))
    values = fp.pool_file("x.tif", output_size=2, scheme="adaptive").values
    assert values.astype(bool).tolist() == [[True, False], [False, True]]


@pytest.mark.parametrize(("reduce", "stored"), [("max", 1), ("min", 9)])
def test_a_negative_scale_ranks_the_scaled_values(fracpool, reduce, stored):
    geotiff(np.int16([[[1, 9], [5, 5]]]), then=lambda dataset: setattr(dataset, "scales", [-2]))
    fracpool(f"pool x.tif -s 1 --reduce {reduce} -o y.tif")
    with rasterio.open("y.tif") as result:
        assert (result.read().item(), result.scales) == (stored, (-2,))


def scaled_geotiff(stored, scale, offset):
    def calibrate(dataset):
        dataset.scales, dataset.offsets = [scale], [offset]

    geotiff(stored[None], nodata=7, then=calibrate)
    return "x.tif"


def scaled_imagej(stored, scale, offset):
    calibration = {"cf": 0, "c0": offset, "c1": scale}
    nodata = [(42113, "s", 0, "7", True)]
    tifffile.imwrite("x.tif", stored, imagej=True, metadata=calibration, extratags=nodata)
    return "x.tif"


def scaled_hdf5(stored, scale, offset):
    with h5py.File("x.h5", "w") as file:
        dataset = file.create_dataset("x", data=stored, compression="gzip")
        dataset.attrs.update(scale_factor=scale, add_offset=offset, _FillValue=np.uint16(7))
    return "x.h5"


@pytest.mark.parametrize("write", [scaled_geotiff, scaled_imagej, scaled_hdf5])
@pytest.mark.parametrize(("scale", "offset"), [(0.5, 0), (1, -32768), (-2, 10)])
@pytest.mark.parametrize("budget", [None, 4096])
def test_weldon_gives_real_values(fracpool, memory_budget, write, scale, offset, budget):
    stored = np.random.default_rng(0).permutation(60 * 70).astype(np.uint16).reshape(60, 70) + 7
    real = np.where(stored == 7, np.nan, stored * float(scale) + offset)
    values, mask = [np.nanmax(real), np.nanmin(real)], [np.nanargmax(real), np.nanargmin(real)]
    path = write(stored, scale, offset)
    if budget:
        memory_budget(budget)
    result = fp.weldon_file(path, 1, layout="HW")
    assert (result.values.tolist(), result.mask.tolist()) == ([values], [mask])
    np.save("theirs.npy", [values])
    fracpool(f"check {path} theirs.npy -k 1 --layout HW")
    fracpool(f"pool {path} -r 1 --weldon-k 1 --layout HW")
    assert np.load("fracpool-out/x.weldon.npy").tolist() == [values]


def test_weldon_takes_each_band_by_its_own_scale():
    stored = np.int16([[[1, 9], [5, 5]]] * 2)
    geotiff(stored, then=lambda dataset: setattr(dataset, "scales", [1, -0.5]))
    assert fp.weldon_file("x.tif", 1).values.tolist() == [[9, -0.5, 1, -4.5]]
    assert fp.weldon_file("x.tif", 1, channels=1).values.tolist() == [[-0.5, -4.5]]
    assert fp.weldon_file("x.tif", 1, labels=True, channels=1).values.tolist() == [[9, 1]]


@pytest.mark.parametrize(
    ("scales", "layout"), [([2, 2, 2], "DHW"), ([1, -2, 3], "CHW"), ([1, -2, 3], "HWN")]
)
def test_a_layout_that_would_lose_the_scale_is_refused(fracpool, scales, layout):
    geotiff(noise((3, 3, 3), "int16"), then=lambda dataset: setattr(dataset, "scales", scales))
    assert "use --axes" in fracpool(f"pool x.tif -s 1 --layout {layout}", status=1).err
    fracpool("pool x.tif -s 1 --layout HWC")
    fracpool(f"weldon x.tif -k 1 --layout {layout}")


def test_a_calibration_curve_is_refused_where_stored_values_would_mislead(fracpool):
    stored = noise((6, 7))
    tifffile.imwrite("rising.tif", stored, imagej=True, metadata={"cf": 1, "c1": 1, "c2": 1})
    tifffile.imwrite("both.tif", stored, imagej=True, metadata={"cf": 1, "c1": -9, "c2": 1})
    fracpool("pool rising.tif")
    for command in ("weldon rising.tif -k 1", "pool rising.tif --reduce sum", "pool both.tif"):
        assert "32-bit" in fracpool(command, status=1).err


def test_a_shape_of_two_layouts_is_refused(fracpool):
    np.save("x.npy", noise((75, 100, 21), "float32"))
    error = fracpool("pool x.npy", status=1).err
    assert "--layout CHW" in error
    assert "--layout HWC" in error
    assert fp.pool_file("x.npy", layout="HWC", output_size=5).values.shape == (5, 5, 21)
    np.save("y.npy", noise((2, 75, 100, 21), "float32"))
    assert fp.pool_file("y.npy", like="tensorflow", ratio=2).values.shape == (2, 37, 50, 21)
    assert fp.pool_file("y.npy", like="paddle", output_size=5).values.shape == (2, 75, 5, 5)


def test_coordinates_are_not_ranked_as_scores():
    np.save("x.npy", [[0.5, 0, 0], [0.9, 0, 224], [0.1, 224, 0], [0.3, 224, 224]])
    assert fp.weldon_file("x.npy", 1, coords="1:3").values.tolist() == [[0.9, 0.1]]


@pytest.mark.parametrize("windows", ["--kernel-size 2", "--overlap", ""])
def test_an_unpooled_raster_lies_where_its_input_did(fracpool, windows):
    geotiff(noise((1, 27, 27)))
    fracpool(f"pool x.tif -r 2.5 --mask -o y.tif {windows}")
    fracpool("unpool y.tif y.mask.npy --output-size 27x27 -o z.tif")
    with rasterio.open("x.tif") as before, rasterio.open("z.tif") as after:
        np.testing.assert_allclose(after.transform, before.transform, atol=1e-6)


def test_unpool_invents_no_class_and_loses_no_position_silently(fracpool):
    geotiff(noise((1, 27, 27), top=4))
    fracpool("pool x.tif -r 2.5 --overlap --labels --mask -o y.tif")
    command = "unpool y.tif y.mask.npy -s 27x27 -o z.npy"
    assert "classes" in fracpool(f"{command} --labels --sum", status=1).err
    assert "CRS" in fracpool(command).err


def test_one_axis_of_a_photo(fracpool):
    Image.fromarray(noise((20, 24, 3))).save("x.png")
    fracpool("pool x.png --axes X -s 6 -o y.png")
    assert Image.open("y.png").size == (6, 20)


def test_a_folder_of_cut_off_pictures_fails(fracpool):
    Image.fromarray(noise((20, 24, 3))).save("x.png")
    Path("in").mkdir()
    for number in range(20):
        Path(f"in/{number}.png").write_bytes(Path("x.png").read_bytes()[:300])
    assert fracpool("pool in -j 1", status=1).err.count("cut") >= 20


def mask_with_a_line(kind):
    """A mask whose column 30 is a line of 255."""
    mask = np.zeros((60, 80), np.uint8)
    mask[:, 30] = 255
    if kind.startswith("stray"):
        mask[5, 70] = int(kind.split()[1])
    elif kind == "several strays":
        mask[::9, 70] = 1
    elif kind == "a faint fringe":
        mask[:, [29, 31]], mask[:, [28, 32]] = 27, 1
    elif kind == "one soft step":
        mask[:, [29, 31]] = 100
    elif kind == "two soft steps":
        mask[:, [29, 31]], mask[:, [28, 32]] = 150, 25
    elif kind == "a soft ramp":
        mask[:, 29], mask[:, 31] = np.arange(4, 244, 4), np.arange(240, 0, -4)
    elif kind == "grey classes":
        mask[:30, 40:], mask[30:, 40:] = 85, 170
    return mask


@pytest.mark.parametrize(
    "kind",
    [
        "stray 254",
        "stray 1",
        "several strays",
        "a faint fringe",
        "one soft step",
        "two soft steps",
        "a soft ramp",
        "grey classes",
    ],
)
def test_a_line_of_255_survives_where_nothing_looks_like_a_class_number(kind):
    Image.fromarray(mask_with_a_line(kind)).save("x.png")
    result = fp.pool_file("x.png", labels=True, ratio=2.5, seed=1)
    assert (result.values == 255).any(axis=1).all()
    assert "class 4," not in "".join(result.warnings)


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
@pytest.mark.parametrize("kind", ["a soft ramp", "stray 1", "grey classes", "class numbers"])
def test_a_grey_mask_gives_the_same_result_if_it_is_saved_in_colour(kind, mode):
    mask = mask_with_a_line(kind)
    if kind == "class numbers":
        mask[:, 31:] = 7
    Image.fromarray(mask).save("grey.png")
    Image.fromarray(mask).convert(mode).save("colour.png")
    grey, colour = (
        fp.pool_file(name, labels=True, ratio=2.5, seed=1) for name in ("grey.png", "colour.png")
    )
    assert (grey.values == 255).any() == (kind != "class numbers")
    assert (colour.values[..., :3] == grey.values[..., None]).all()
    assert len(colour.warnings) == len(grey.warnings)


@pytest.mark.parametrize("classes", [(0, 15), (3, 150), (105, 156)])
def test_255_ranks_last_beside_class_numbers(classes):
    mask = np.uint8(classes).repeat(40)[None].repeat(60, 0)
    mask[:, 40] = 255
    Image.fromarray(mask).save("x.png")
    assert set(fp.pool_file("x.png", labels=True, ratio=2.5, seed=1).values.flat) == set(classes)


def test_a_plain_sum_takes_the_area_grid(fracpool):
    np.save("x.npy", np.full((20, 30), 10, np.float32))
    (record,) = fracpool("pool x.npy -r 2.5 --reduce sum -o y.npy --json").records
    assert record["scheme"] == "area" and (np.load("y.npy") == 62.5).all()
    assert (fp.pool_file("x.npy", ratio=2.5, reduce="sum").values == 62.5).all()


@pytest.mark.parametrize(
    "options",
    ["--seed 0", "-u 0.3", "--kernel-size 2", "--overlap", "--like paddle", "--variants 2"],
)
def test_a_sum_keeps_the_grid_that_an_option_picks(fracpool, options):
    np.save("x.npy", np.full((20, 30), 10, np.float32))
    (record,) = fracpool(f"pool x.npy -r 2.5 --reduce sum --json {options}").records
    assert record["scheme"] == "paddle"


def test_only_someone_who_gave_a_seed_hears_that_it_does_not_matter(fracpool):
    np.save("x.npy", np.zeros((20, 30)))
    for command in ("pool x.npy -r 2", "grid 20x30 -r 2"):
        assert "note:" not in fracpool(command).err
        assert "note:" in fracpool(f"{command} --seed 3").err
    (record,) = fracpool("pool x.npy -r 2 --seed 3 --variants 2 -o v --json").records
    assert len(record["warnings"] + record["notes"]) == 1


def test_a_size_that_is_too_large_gets_the_offer_of_fit(fracpool):
    np.save("x.npy", np.zeros((20, 300)))
    assert "--fit 224" in fracpool("pool x.npy -s 224", status=1).err


@pytest.mark.parametrize(
    ("image", "mask", "rename"), [("a1", "a1_mask", "=_mask"), ("a1_img", "a1_gt", "_img=_gt")]
)
def test_a_mask_with_a_near_name_is_offered(fracpool, image, mask, rename):
    for path in (f"images/{image}.png", f"masks/{mask}.png", "masks/a12.png"):
        Path(path).parent.mkdir(exist_ok=True)
        Image.new("L", (8, 8)).save(path)
    words = "pool images --labels-from masks"
    assert f"--label-name {rename}" in fracpool(words, status=1).err
    fracpool(f"{words} --label-name {rename}")


def test_results_show_only_what_the_manual_lists():
    np.save("x.npy", np.zeros((8, 8)))
    shared = {"values", "mask", "grid", "warnings", "save", "draw"}
    for result, own in (
        (fp.pool_file("x.npy"), {"labels", "weldon", "variants"}),
        (fp.weldon_file("x.npy", 1), {"bags", "top"}),
    ):
        assert {name for name in dir(result) if not name.startswith("_")} == shared | own
