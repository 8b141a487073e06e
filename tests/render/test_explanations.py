"""A pooling page names the number or the rule that decided each output."""

import numpy as np
import pytest
import rasterio
from PIL import Image

from tests.render.conftest import INPUT, OUTPUT, PAGE
from tests.render.test_stills import texts

RGBA = [[[218, 218, 218, 0], [188, 188, 188, 255]], [[5, 5, 5, 255], [40, 40, 40, 51]]]


def test_transparent_pixels_are_dimmed_and_not_counted(pooled, visit):
    Image.fromarray(np.uint8(RGBA)).save("x.png")
    pooled("-s 1 --seed 1", "x.png")
    reader = visit(PAGE)
    said = reader.point(OUTPUT, 0, 0)
    assert "= 188 It is the largest of the 3 values counted" in said
    assert "Left out: 1 transparent pixel." in said
    assert reader.text("td.uncounted") == "218"
    reader.set("Colour", False)
    veiled, plain = reader.colours(INPUT, [(0.3, 0.3), (0.3, 1.3)])
    assert plain == (188, 188, 188) and min(veiled) > 240


def test_a_window_of_only_transparent_pixels_counts_them(pooled, visit):
    Image.fromarray(np.uint8([[[9, 0], [7, 0]]])).save("x.png")
    pooled("-s 1 --seed 1", "x.png")
    reader = visit(PAGE)
    assert "= 9 It is the largest of the 2 values in" in reader.point(OUTPUT, 0, 0)
    assert "It did not win: 9 at row 0, column 0 did" in reader.point(INPUT, 0, 1)


def test_a_mean_of_colours_names_alpha_as_their_weight(pooled, visit):
    Image.fromarray(np.uint8(RGBA)).save("x.png")
    pooled("-s 1 --seed 1 --reduce mean", "x.png")
    said = visit(PAGE).point(OUTPUT, 0, 0)
    assert "= 91 It is the weighted mean of the 3 values counted" in said
    assert "alpha. Weighted sum 201 / total weight 2.2 = 91.36, rounded" in said


@pytest.mark.parametrize(
    ("rank_by", "lost", "won"),
    [
        ("luma", "it has 142.6 in luma, against 232.2 at row 0, column 1", "232.2 in luma"),
        ("0", "it has 0 in channel red, against 250 at row 0, column 1", "250 in channel red"),
    ],
)
def test_whole_pixels_are_explained_by_what_ranked_them(pooled, visit, rank_by, lost, won):
    Image.fromarray(np.uint8([[[0, 243, 0], [250, 228, 207]]])).save("x.png")
    pooled(f"-s 1 --seed 1 --rank-by {rank_by}", "x.png")
    reader = visit(PAGE)
    assert f"= 243 Seen by the output at row 0, column 0. It did not win: {lost}." in (
        reader.point(INPUT, 0, 0)
    )
    assert f"with {won}." in reader.point(OUTPUT, 0, 0)


def test_a_transparent_pixel_adds_nothing_to_a_sum(pooled, visit):
    Image.fromarray(np.uint8(RGBA)).save("x.png")
    pooled("-s 1 --seed 1 --reduce sum", "x.png")
    reader = visit(PAGE)
    assert "= 233 It is the sum of the 3 values counted" in reader.point(OUTPUT, 0, 0)
    reader.set("Channel", 3)
    assert "= 561 It is the sum of the 4 values in" in reader.point(OUTPUT, 0, 0)


def test_one_hot_labels_are_explained_by_their_classes(pooled, visit):
    np.save("x.npy", np.eye(3, dtype=np.uint8)[[[2, 2, 1], [0, 0, 2]]])
    pooled("-s 1 --seed 1 --labels --layout HWC")
    said = visit(PAGE).point(INPUT, 0, 0)
    assert "class 1 at row 0, column 2 comes before class 2. The rarest class wins." in said


def test_a_tie_is_named_on_both_sides(pooled, visit):
    np.save("x.npy", [[3, 8], [8, 8]])
    pooled("-s 1 --seed 1")
    reader = visit(PAGE)
    assert "row 0, column 1: 3 tie, and the first wins." in reader.point(OUTPUT, 0, 0)
    assert "it ties with row 0, column 1, which comes first" in reader.point(INPUT, 1, 1)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ([1, 2, 2, 2], "Sum 7 / 4 = 1.75, rounded to the nearest whole number."),
        ([2, 2, 3, 3], "Sum 10 / 4 = 2.5, and a half rounds to the even number."),
        ([1, 2, 2, 3], "Sum 8 / 4 = 2."),
        ([4, 6, 5, 5], "Sum 10 / 2 = 5, moved to"),
    ],
)
def test_an_integer_mean_tells_of_its_rounding(pooled, visit, values, words):
    np.save("x.npy", np.uint8(values).reshape(2, 2))
    pooled("-s 1 --seed 1 --reduce mean --nodata 5")
    assert words in visit(PAGE).point(OUTPUT, 0, 0)


def test_a_mode_counts_its_votes(pooled, visit):
    np.save("x.npy", np.uint8([[9, 4, 4], [7, 7, 1]]))
    pooled("-s 1 --seed 1 --labels --reduce mode")
    reader = visit(PAGE)
    assert "It occurs 2 times, and of equally common values the first" in reader.point(OUTPUT, 0, 0)
    assert "9 occurs once, and 4 occurs 2 times" in reader.point(INPUT, 0, 0)
    assert "4 also occurs 2 times, and comes first" in reader.point(INPUT, 1, 0)


def test_a_mode_on_an_area_grid_adds_up_shares(pooled, visit):
    np.save("x.npy", np.uint8([[9, 4, 4, 4, 9], [9, 9, 4, 1, 1]]))
    pooled("-s 1x2 --scheme area --reduce mode")
    reader = visit(PAGE)
    assert "covers most of it" in reader.text(".introduction")
    assert "= 9 It is the weighted mode" in reader.point(OUTPUT, 0, 0)
    assert "4 has a total weight of 2, and 9 has a total weight of 3" in reader.point(INPUT, 0, 1)


@pytest.mark.parametrize(
    ("labels", "options", "rule"),
    [
        (
            [255, 1, 1, 3, 3, 3],
            "",
            "The rarest class wins, and 255, which marks no label, comes last",
        ),
        ([0, 1, 1, 1, 1, 1], "", "The mask is binary, so its foreground wins over 0"),
        ([3, 1, 1, 1, 1, 2], "--priority 1,2", "Classes win by the priority 1,2"),
    ],
)
def test_labels_are_explained_by_their_order(pooled, visit, labels, options, rule):
    np.save("x.npy", np.uint8(labels).reshape(2, 3))
    pooled(f"-s 1 --seed 1 --labels {options} --overlay --picture-format svg")
    reader = visit(PAGE)
    assert rule in reader.text(".introduction") and rule in " ".join(texts())
    said = reader.point(INPUT, 0, 0)
    assert f"class 1 at row 0, column 1 comes before class {labels[0]}. {rule}." in said
    assert "largest" not in reader.point(OUTPUT, 0, 0)


def test_the_highest_label_is_simply_the_largest(pooled, visit):
    np.save("x.npy", np.uint8([[1, 3], [3, 3]]))
    pooled("-s 1 --seed 1 --labels --priority highest")
    reader = visit(PAGE)
    assert "= 3 It is the largest" in reader.point(OUTPUT, 0, 0)
    assert "rarest" not in reader.text(".introduction")


def raster(values, scale=1.0):
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 4_100_000)}
    with rasterio.open("x.tif", "w", "GTiff", 2, 2, 1, dtype=values.dtype, **place) as file:
        file.write(values, 1)
        file.scales = [scale]


def test_a_negative_scale_is_named_as_the_reason(pooled, visit):
    raster(np.int16([[50, 20], [30, 40]]), -0.5)
    pooled("-s 1 --seed 1 --overlay --picture-format svg", "x.tif")
    reader = visit(PAGE)
    assert "= 20 It is the largest, once scaled, of" in reader.point(OUTPUT, 0, 0)
    assert "20 at row 0, column 1 did, as the scale is negative" in reader.point(INPUT, 0, 0)
    assert "a lower stored number is a larger value" in " ".join(texts())


def test_weldon_pages_show_real_values(fracpool, visit):
    raster(np.int16([[50, 20], [30, 40]]), -0.5)
    fracpool("weldon x.tif -k 1 --view -o y.npy")
    assert visit(PAGE).text(".highest .value") == "-10"


def test_scaled_weldon_values_beside_stored_cells_are_explained(pooled):
    raster(np.int16([[50, 20], [30, 40]]), -0.5)
    pooled("-r 1 --weldon-k 1 --overlay --picture-format svg", "x.tif")
    assert "the Weldon values are scaled" in " ".join(texts())


def test_nan_in_a_raster_is_left_out(pooled, visit):
    raster(np.float32([[np.nan, 20], [30, 40]]))
    pooled("-s 1 --seed 1", "x.tif")
    said = visit(PAGE).point(OUTPUT, 0, 0)
    assert "= 40 It is the largest of the 3 values counted" in said and "Left out: 1" in said


def test_a_palette_picture_is_explained_by_luma(pooled, visit):
    picture = Image.fromarray(np.uint8([[0, 1]]))
    picture.putpalette([250, 228, 207, 0, 243, 0])
    picture.save("x.png")
    pooled("-s 1 --seed 1", "x.png")
    assert "it has 142.6 in luma, against 232.2" in visit(PAGE).point(INPUT, 0, 1)


@pytest.mark.parametrize(("middle", "spread"), [(101_000, 20), (101_000, 0.2), (0.001, 1e-5)])
def test_close_values_get_digits_that_tell_them_apart(pooled, visit, middle, spread):
    x = middle + spread * np.random.default_rng(0).permutation(16).reshape(4, 4) / 8
    np.save("x.npy", x)
    pooled("-s 2 --seed 1 --overlay --picture-format svg")
    reader = visit(PAGE)
    reader.point(OUTPUT, 0, 0)
    table = reader.page.locator(".sum td:not(.result)").all_inner_texts()
    assert np.float64(table) == pytest.approx(x[:2, :2].ravel(), abs=spread / 12)
    for written in (reader.written(INPUT), texts()):
        numbers = [float(text) for text in written if text.replace(".", "")[:3] in ("101", "000")]
        assert numbers[:16] == pytest.approx(x.ravel(), abs=spread / 12)
    assert len(set(reader.numbers(".scale"))) == 2
