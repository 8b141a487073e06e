"""Shared elements, weights and sums, and schemes side by side."""

import re

import numpy as np
import pytest
from PIL import Image

from fracpool_cli.render import style
from tests.render.conftest import INPUT, OUTPUT, PAGE, windows
from tests.render.test_geometry import blobs, picture
from tests.render.test_stills import SVG, count, texts

X = np.random.default_rng(0).integers(0, 100, (12, 7)).astype(np.float64)
AREA = "-s 5x2 --scheme area"


def shares(size, count, number):
    """Of each element in a window, found by cutting the elements into `count` equal pieces."""
    owners = np.arange(size * count).reshape(size, count) // size
    inside = (owners == number).mean(1)
    return inside[inside > 0]


@pytest.mark.parametrize("reduce", ["mean", "sum"])
def test_the_weights_on_the_page_give_the_output(pooled, visit, reduce):
    np.save("x.npy", X)
    values, _ = pooled(f"{AREA} --reduce {reduce}")
    reader = visit(PAGE)
    assert "windows 2.4 by 3.5 elements a side" in reader.text(".introduction")
    for row, column in np.ndindex(values.shape):
        assert f"It is the weighted {reduce} of" in reader.point(OUTPUT, row, column)
        assert float(reader.value) == values[row, column]
        numbers, weights = np.reshape(reader.numbers(".sum td:not(.result)"), (-1, 2)).T
        expected = np.outer(shares(12, 5, row), shares(7, 2, column))
        assert weights == pytest.approx(expected.ravel())
        divisor = weights.sum() if reduce == "mean" else 1
        assert numbers @ weights / divisor == pytest.approx(values[row, column])
    reader.point(INPUT, 2, 3)
    assert reader.numbers(".shares dd") == [0.2, 0.2, 0.3, 0.3]


def test_winners_have_no_weights(pooled, visit):
    np.save("x.npy", X)
    pooled(AREA)
    reader = visit(PAGE)
    assert "Seen by 4 outputs" in reader.point(INPUT, 2, 3)
    assert "weight" not in reader.text("body") and "in two windows" in reader.text(".legend")


def test_a_sum_has_a_colour_scale_of_its_own(pooled, visit):
    np.save("x.npy", np.uint8([[0, 0, 50, 50, 100, 100]] * 2))
    pooled("-s 1x3 --scheme adaptive --reduce sum --overlay")
    reader = visit(PAGE)
    assert "= 200 It is the sum of the 4 values" in reader.point(OUTPUT, 0, 1)
    assert reader.text(".scale") == "Input 0 100 Output 0 400"
    assert reader.colours(OUTPUT, [(0.3, 1.3)]) == [(128, 128, 128)]
    pixels = picture("y.overlay.png")
    cells = [box for box in blobs(pixels, (128, 128, 128)) if pixels[box].size > 3 * 60**2]
    in_input = cells[0]
    assert any(box[0].start > in_input[0].stop + 120 for box in cells)


def test_the_overlay_works_one_window_out(fracpool):
    np.save("x.npy", X)
    fracpool(f"pool x.npy {AREA} --reduce mean {SVG}")
    said = texts()
    row, column = map(
        int, re.search(r"output \((\d), (\d)\) is the weighted", " ".join(said)).groups()
    )
    weights = [float(text[2:]) for text in said if text.startswith("x ")]
    assert weights == pytest.approx(np.outer(shares(12, 5, row), shares(7, 2, column)).ravel())
    assert f"The weighted mean is {np.load('y.npy')[row, column]:.6g}." in said
    assert "in two windows" in said


def test_the_overlay_counts_a_mode_by_shares(fracpool):
    """The framed window has two elements of class 7 and one of class 2, which covers more."""
    np.save("x.npy", np.uint8([0, 7, 2, 7, 0]))
    fracpool(f"pool x.npy --layout L -s 3 --scheme area --reduce mode {SVG}")
    assert np.load("y.npy")[1] == 2
    assert [text for text in texts() if text.startswith("x ")] == ["x 0.333", "x 1", "x 0.333"]
    said = " ".join(texts())
    assert "mode is 2." in said and re.search(r"covers 1 of 1\.667 .* 0\.6667", said)
    assert "divided" not in said and "rounded" not in said


def test_a_mean_of_means_is_not_called_the_mean_of_its_inputs(fracpool):
    np.save("x.npy", X)
    fracpool(f"pool x.npy -r 1.5 --layers 2 --scheme area --reduce mean {SVG}")
    origins = [text for text in texts() if text.startswith("output (")]
    assert origins and not any("mean" in text for text in origins)


@pytest.mark.parametrize(
    ("attributes", "noun"),
    [
        ({"standard_name": "wind_from_direction", "units": "degree"}, "circular mean"),
        ({"cell_measures": "area: areas"}, "area-weighted mean"),
    ],
)
def test_a_mean_that_shares_alone_do_not_give_is_named_and_not_worked_out(
    fracpool, attributes, noun
):
    with pytest.importorskip("netCDF4").Dataset("x.nc", "w") as file:
        for name, size in zip("yx", X.shape, strict=True):
            file.createDimension(name, size)
        for name in ("v", "areas"):
            file.createVariable(name, "f8", ("y", "x"))[:] = X + 1
        file["v"].setncatts(attributes)
    fracpool(f"pool x.nc --key v {AREA} --reduce mean {SVG}")
    assert noun in " ".join(texts()) and not any(text.startswith("x ") for text in texts())


def test_an_area_grids_edges_cut_through_elements(fracpool):
    fracpool("grid 12x12 -s 5 --scheme area -o g.png")
    pixels = picture("g.png")
    lines = (pixels[blobs(pixels, style.BLUE)[0]] == style.BLUE).all(2)
    found = np.flatnonzero(lines.all(1))[::4]
    assert (found / found[-1] * 12).round(1).tolist() == [0, 2.4, 4.8, 7.2, 9.6, 12]


def test_the_terminal_lists_an_area_grids_weights(fracpool):
    said = fracpool("grid 12 -s 5 --scheme area").out
    assert "first  [1,0.6,0.2,0.8,0.4]" in said and "last   [0.4,0.8,0.2,0.6,1]" in said


def test_the_terminal_marks_the_numbers_that_differ_from_the_first_scheme(fracpool):
    lines = fracpool("grid 12 -s 5 -u 0.1 --compare").out.splitlines()
    first = re.search(r"ends +\[(.*?)\]", "\n".join(lines))[1].split(",")
    # The schemes stand side by side, so the adaptive one's column is cut out.
    top = next(at for at, line in enumerate(lines) if "scheme adaptive" in line)
    left = lines[top].index("scheme adaptive")
    column = [line[left : left + 30].ljust(30) for line in lines[top:]]
    at = next(at for at, line in enumerate(column) if "ends" in line)
    numbers = list(re.finditer(r"\d+", column[at]))
    assert [number[0] for number in numbers] == ["3", "5", "8", "10", "12"]
    marked = [column[at + 1][number.start()] == "^" for number in numbers]
    assert any(marked)
    assert marked == [number[0] != other for number, other in zip(numbers, first, strict=True)]


def test_the_picture_and_the_page_mark_the_edges_that_differ(fracpool, visit):
    fracpool("grid 12x12 -s 5 -u 0.1 --save-grid g.json -o g.png")
    assert count(style.MOVED, "g.png") == 0
    for form in ("png", "svg", "html"):
        fracpool(f"grid 12x12 -s 5 -u 0.1 --compare -o g.{form}")
    assert {"scheme adaptive", "differs from scheme paddle"} <= set(texts("g.svg"))
    moved = (np.asarray(Image.open("g.png"))[..., :3] == style.MOVED).all(2)
    assert moved.any() and not moved[:400, :400].any()
    reader, (rows, _) = visit("g.html"), windows()
    schemes = [text for text in texts("g.svg") if text.startswith("scheme ")]
    reader.set("Scheme", schemes.index("scheme adaptive"))
    for at, window in enumerate(rows):
        adaptive = range(12 * at // 5, -(-12 * (at + 1) // 5))
        said = reader.point(OUTPUT, at, at)
        assert ("Differs from scheme paddle" in said) == (window != adaptive)
    assert (reader.screen() == (224, 96, 0)).all(2).sum() > 2000
