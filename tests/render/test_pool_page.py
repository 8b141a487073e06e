"""Point at a pooling page's cells in Chromium, and compare what it says with the run's files."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests import cases
from tests.conftest import SAMPLES
from tests.render.browser import position, settle
from tests.render.conftest import INPUT, OUTPUT, PAGE, mask_in, noise, windows


def test_every_output_names_its_value_window_and_winner(pooled, visit):
    noise(9, 11)
    values, mask = pooled("-s 3x4 --seed 3")
    reader, (rows, columns) = visit(PAGE), windows()
    for row, column in np.ndindex(values.shape):
        said = reader.point(OUTPUT, row, column)
        assert said.startswith(f"Output row {row}, column {column} = ")
        assert np.float32(reader.value) == values[row, column]
        assert mask_in(said) == mask[row, column]
        assert reader.numbers(".words .winner") == list(divmod(mask[row, column], 11))
        ends = [span[end] for span in (rows[row], columns[column]) for end in (0, -1)]
        assert reader.numbers(".words .window") == ends


@pytest.mark.parametrize("options", ["-s 3 --kernel-size 3", "-s 2 --kernel-size 2"])
def test_every_input_says_who_saw_it_and_whether_it_won(pooled, visit, options):
    x = noise(5, 6)
    _, mask = pooled(f"{options} --seed 1")
    reader, (rows, columns) = visit(PAGE), windows()
    for y, column in np.ndindex(x.shape):
        said = reader.point(INPUT, y, column)
        assert np.float32(reader.value) == x[y, column]
        seen = [
            [i for i, w in enumerate(axis) if at in w]
            for axis, at in ((rows, y), (columns, column))
        ]
        assert ("Nothing read it" in said) == (not all(seen))
        assert ("It won" in said) == (y * 6 + column in mask)
        if all(seen):
            ends = [end for span in seen for end in sorted({span[0], span[-1]})]
            assert reader.numbers(".words .window") == ends


def test_the_screen_shows_the_pixels_and_marks_the_winners(pooled, visit):
    x = np.random.default_rng(0).integers(0, 200, (20, 24, 3), np.uint8)
    Image.fromarray(x).save("x.png")
    values, mask = pooled("-r 2.4 --seed 1", "x.png")
    reader, cells = visit(PAGE), list(np.ndindex(20, 24))
    legend = reader.page.locator(".swatch.won").evaluate("e => getComputedStyle(e).backgroundColor")
    winner = tuple(map(int, re.findall(r"\d+", legend)))
    for channel in (0, 2):
        reader.set("Channel", channel)
        marked = [at for at, colour in enumerate(reader.colours(INPUT, cells)) if colour == winner]
        assert marked == sorted(mask[..., channel].flat)
    reader.set("Winners", False)
    reader.point(OUTPUT, 0, 0)
    shown = np.reshape(reader.colours(INPUT, cells), x.shape)
    assert (shown[4:] == x[4:]).all()
    corners = [(row - 0.3, column - 0.3) for row, column in np.ndindex(values.shape[:2])]
    assert (np.reshape(reader.colours(OUTPUT, corners), values.shape)[1:] == values[1:]).all()


def test_the_switches_hide_the_grid_and_the_gaps(pooled, visit):
    np.save("x.npy", np.zeros((12, 12), np.uint8))
    pooled("-s 3 --kernel-size 2 -u 0.5")
    reader, grey = visit(PAGE), (128, 128, 128)
    places = [(0.3, 1.5), (2.3, 2.3)]
    assert grey not in reader.colours(INPUT, places)
    reader.set("Grid", False)
    reader.set("Gaps", False)
    assert reader.colours(INPUT, places) == [grey, grey]


@pytest.mark.parametrize("dtype", ["int64", "uint64", "float64", ">f4", "float16", ">i2", "bool"])
def test_values_are_exact_in_every_dtype(pooled, visit, dtype):
    x = np.random.default_rng(1).integers(0, 256, (3, 4, 8), np.uint8).view(np.uint64)[..., 0]
    x = x % 2 == 0 if dtype == "bool" else x.view(dtype)[:, :4]
    np.save("x.npy", x)
    values, _ = pooled("-s 2 --seed 1")
    reader = visit(PAGE)
    for panel, array in ((INPUT, x), (OUTPUT, values)):
        for cell in np.ndindex(array.shape):
            reader.point(panel, *cell)
            number = float(reader.value) if array.dtype.kind == "f" else int(reader.value)
            np.testing.assert_equal(array.dtype.type(number), array[cell])


def test_samples_channels_and_slices_of_a_volume(pooled, visit):
    x = noise(2, 3, 7, 6, 8)
    values, mask = pooled("-r 2.2 --seed 1 --layout NCDHW")
    reader = visit(PAGE)
    for sample, channel, depth in ((1, 2, 0), (0, 1, 2)):
        reader.set("Sample", sample)
        reader.set("Channel", channel)
        reader.set("Output slice", depth)
        assert mask_in(reader.point(OUTPUT, 1, 2)) == mask[sample, channel, depth, 1, 2]
        assert np.float32(reader.value) == values[sample, channel, depth, 1, 2]
        reader.set("Input slice", 3)
        assert reader.point(INPUT, 5, 7).startswith("Input slice 3, row 5, column 7")
        assert np.float32(reader.value) == x[sample, channel, 3, 5, 7]


def test_axes_in_any_order_are_shown_upright(pooled, visit):
    x = noise(8, 6, 5)
    values, mask = pooled("-r 2 --kernel-size 2 --seed 1 --layout WHD")
    reader = visit(PAGE)
    reader.set("Output slice", 1)
    assert mask_in(reader.point(OUTPUT, 2, 3)) == mask[3, 2, 1]
    assert np.float32(reader.value) == values[3, 2, 1]
    assert reader.numbers(".words .winner") == list(np.unravel_index(mask[3, 2, 1], x.shape))[::-1]


def test_each_layer_can_be_seen(pooled, visit):
    noise(20, 20)
    first = pooled("-u 0.3")
    last = pooled("-u 0.3 --layers 3")
    reader = visit(PAGE)
    for layer, (values, mask) in ((2, last), (0, first)):
        reader.set("Layer", layer)
        assert mask_in(reader.point(OUTPUT, 4, 5)) == mask[4, 5]
        assert np.float32(reader.value) == values[4, 5]


def test_a_mean_has_values_and_no_winner(pooled, visit):
    noise(9)
    values, _ = pooled("-s 4 --seed 1 --reduce mean")
    reader = visit(PAGE)
    for at, value in enumerate(values):
        assert "winner" not in reader.point(OUTPUT, 0, at)
        assert np.float32(reader.value) == value


def test_the_keyboard_steps_plays_and_zooms(pooled, visit):
    noise(40, 60)
    values, _ = pooled("-r 3 --seed 1")
    reader = visit(PAGE, own_tab={})
    reader.point(OUTPUT, 0, 0)
    reader.page.locator("canvas").nth(OUTPUT).focus()
    reader.press("ArrowDown", "ArrowRight", "Shift+ArrowRight", "]", "]", "[")
    assert reader.reading.startswith("Output row 1, column 12 = ")
    assert np.float32(reader.value) == values[1, 12]

    def cell_widths():
        return [
            position(reader.page, p, 0, 1)[0] - position(reader.page, p, 0, 0)[0] for p in (0, 1)
        ]

    before = cell_widths()
    reader.press("+", "+")
    assert cell_widths() == pytest.approx(np.multiply(before, 2.25))
    reader.press("0")
    assert cell_widths() == pytest.approx(before)
    reader.page.clock.install()
    reader.page.clock.pause_at(2**31)
    reader.page.keyboard.press("Space")
    reader.page.clock.run_for(1200)
    assert reader.reading.startswith("Output row 1, column 14 = ")
    reader.page.keyboard.press("Space")
    reader.page.clock.run_for(1200)
    assert reader.reading.startswith("Output row 1, column 14 = ")


def test_both_panels_pan_and_zoom_together_on_a_drifting_grid(pooled, visit):
    x = noise(600, 800)
    _, mask = pooled("-r 1.5 --seed 1 --scheme random")
    reader, (rows, columns) = visit(PAGE), windows()
    reader.point(INPUT, 200, 300)
    reader.page.mouse.wheel(0, -1900)
    reader.page.mouse.down()
    reader.page.mouse.move(300, 350, steps=3)
    reader.page.mouse.up()
    settle(reader.page)
    left, right = (reader.page.locator("canvas").nth(p).bounding_box() for p in (INPUT, OUTPUT))
    reader.page.mouse.move(left["x"] + 300, left["y"] + 250)
    y, column = map(int, reader.numbers(".words .place"))
    assert np.float32(reader.value) == x[y, column]
    reader.page.mouse.move(right["x"] + 300, right["y"] + 250)
    output = tuple(map(int, reader.numbers(".words .place")))
    assert mask_in(reader.reading) == mask[output]
    assert abs(rows[output[0]][0] - y) <= 3 and abs(columns[output[1]][0] - column) <= 3
    assert position(reader.page, INPUT, 0, 1)[0] - position(reader.page, INPUT, 0, 0)[0] > 40


def test_a_phone_in_the_dark(pooled, visit):
    values, _ = pooled("-s 5 --seed 7", SAMPLES / "digits.npy")
    reader = visit(PAGE, 360, 800, own_tab={"has_touch": True, "color_scheme": "dark"})
    assert reader.page.evaluate("document.documentElement.scrollWidth") <= 360
    reader.page.locator("canvas").nth(OUTPUT).scroll_into_view_if_needed()
    reader.page.touchscreen.tap(*position(reader.page, OUTPUT, 1, 3))
    assert int(reader.value) == values[1, 3]

    reader.page.set_viewport_size({"width": 360, "height": 600})
    reader.page.get_by_role("button", name="Play").scroll_into_view_if_needed()
    play = reader.page.get_by_role("button", name="Play").bounding_box()
    reader.page.touchscreen.tap(play["x"] + play["width"] - 5, play["y"] + 5)
    assert reader.text("button.primary") == "Pause"

    def brightness():
        colour = reader.page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.search(r"\d+", colour)[0])

    assert brightness() < 50
    reader.click("Switch between light and dark")
    assert brightness() > 200


def test_missing_values_are_marked_and_never_win(pooled, visit):
    x = np.arange(16, dtype=np.uint16).reshape(4, 4)
    x[:2, :2] = x[3, 3] = 65535
    np.save("x.npy", x)
    pooled("-s 2 -u 0.5 --nodata 65535")
    reader = visit(PAGE)
    assert "= missing (65535)" in reader.point(INPUT, 3, 3)
    assert "no winner" in reader.point(OUTPUT, 0, 0) and mask_in(reader.reading) == -1
    assert reader.value == "missing (65535)"
    assert mask_in(reader.point(OUTPUT, 1, 1)) == 14
    assert reader.numbers(".scale") == [2, 14] and "missing" in reader.text(".legend")


@pytest.mark.parametrize(("zoom", "budget"), [("", 4_000_000), ("--zoom 10,250,30,40", 1_000_000)])
def test_too_large_an_input_gives_a_region_and_says_so(pooled, visit, memory_budget, zoom, budget):
    memory_budget(budget)
    x = noise(300, 400)
    values, mask = pooled(f"-r 2.5 --seed 1 {zoom}")
    assert Path(PAGE).stat().st_size <= 440_000
    reader = visit(PAGE)
    top, bottom, height, left, right, width = map(int, reader.numbers(".notice"))
    assert (height, width) == x.shape and "--zoom" in reader.text(".notice")
    assert not zoom or (top, bottom, left, right) == (10, 39, 250, 289)
    assert reader.page.locator(".overview img").evaluate("image => image.naturalWidth") == 400
    reader.page.locator("canvas").nth(INPUT).focus()
    reader.press(*["Shift+ArrowUp"] * 20, *["Shift+ArrowRight"] * 20)
    assert reader.numbers(".words .place") == [top, right]
    assert np.float32(reader.value) == x[top, right]
    reader.page.locator("canvas").nth(OUTPUT).focus()
    reader.press("ArrowUp")
    output = tuple(map(int, reader.numbers(".words .place")))
    assert (np.float32(reader.value), mask_in(reader.reading)) == (values[output], mask[output])


def test_a_name_stays_text(fracpool, visit):
    name = "<img src=x onerror=alert(1)>$data<!--<script>&amp;é漢.npy"
    np.save(name, np.eye(4))
    fracpool("pool --view -o y.npy", name)
    reader = visit(PAGE)
    assert reader.text("h1") == reader.page.title() == name
    assert reader.page.locator("img").count() == 0


def test_a_grid_alone(fracpool, visit):
    fracpool("grid 20x30 -s 4x5 --kernel-size 3 --seed 4 -o g.html --save-grid g.json")
    reader, (rows, columns) = visit("g.html"), windows()
    reader.point(OUTPUT, 2, 3)
    assert reader.numbers(".words .window") == [
        rows[2][0],
        rows[2][-1],
        columns[3][0],
        columns[3][-1],
    ]
    assert "Nothing read it" in reader.point(INPUT, rows[0].stop, 0)
    fracpool("grid 36 --seed 1 --compare -o g.html")
    reader = visit("g.html")
    reader.set("Scheme", 1)
    assert "scheme paddle-docs" in reader.text(".subtitle")


@pytest.mark.parametrize("seed", range(12))
def test_any_input_gives_a_true_page(pooled, visit, seed):
    rng = np.random.default_rng(seed)
    layout = cases.pick(rng, [*cases.LAYOUTS, "LDHW"])
    shape = [cases.pick(rng, [1, 2, 3, 4] if c in "NC" else [1, 2, 9, 30]) for c in layout]
    np.save("x.npy", cases.values(rng, shape, cases.pick(rng, cases.DTYPES)))
    extra = cases.pick(rng, ["", "--overlap", "--layers 2", "--reduce min", "--nan-policy omit"])
    size = [max(1, n * 2 // 3) for n, c in zip(shape, layout, strict=True) if c not in "NC"]
    _, mask = pooled(f"--layout {layout} -s {'x'.join(map(str, size))} --seed {seed} {extra}")
    reader = visit(PAGE)
    shown = reader.page.get_by_label("Channel", exact=True).input_value()
    for _ in range(4):
        reader.click("Next window")
        letters = sorted(set(layout) - set("NC"), key="LDHW".index)
        index = dict(zip(letters, map(int, reader.numbers(".words .place")), strict=True))
        index |= {"N": 0, "C": int(shown)}
        assert mask_in(reader.reading) == mask[tuple(index[letter] for letter in layout)]


def test_a_slider_goes_through_the_variants(fracpool, visit):
    noise(12, 14)
    fracpool("pool x.npy -s 5 --seed 1 --variants 3 --mask --view --overlay -o out")
    assert len(list(Path("out").glob("x.v?.overlay.png"))) == 3
    reader = visit("out/x.view.html")
    for variant in (2, 0, 1):
        reader.set("Variant", variant)
        values, mask = (np.load(f"out/x.v{variant}.{kind}.npy") for kind in ("pooled", "mask"))
        for cell in ((1, 1), (2, 3), (3, 2)):
            assert mask_in(reader.point(OUTPUT, *cell)) == mask[cell]
            assert np.float32(reader.value) == values[cell]


@pytest.mark.parametrize(
    "options",
    [
        "x.npy --labels --reduce mode",
        "x.npy --labels --priority rare",
        "x.npy --nodata 7",
        "x.npy --nodata 7 --reduce mean",
        "x.npy --like torch --kernel-size 2",
        "x.png",
        "x.png --reduce mean",
        "x.png --nodata none",
    ],
)
def test_earlier_layers_follow_the_same_rule(pooled, visit, options):
    rng, (source, *rule) = np.random.default_rng(0), options.split()
    np.save("x.npy", rng.choice([1, 4, 4, 4, 7, 7], (16, 16)).astype(np.float32))
    Image.fromarray(rng.choice(np.uint8([0, 0, 90, 200, 255]), (16, 16, 2))).save("x.png")
    options = f"{' '.join(rule)} -r 2 -u 0.3"
    values, mask = pooled(options, source)
    pooled(f"{options} --layers 2", source)
    reader = visit(PAGE)
    reader.set("Layer", 0)
    for at in range(8):
        said = reader.point(OUTPUT, at, at)
        assert mask is None or mask_in(said) == np.ravel(mask[at, at])[0]
        assert np.float32(reader.numbers(".words .value")[0]) == np.ravel(values[at, at])[0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-s 5", "The input is cut into windows 2 or 3 elements a side."),
        ("-s 3 --kernel-size 2", "Windows 2 elements a side lie on the input, with gaps."),
        ("-s 5 --kernel-size 4", "Overlapping windows, 4 elements a side, lie on the input."),
    ],
)
def test_the_introduction_describes_these_windows(pooled, visit, options, words):
    pooled(f"{options} --seed 7", SAMPLES / "digits.npy")
    assert visit(PAGE).text(".introduction").startswith(words)


def test_what_is_left_out_says_so(pooled, visit):
    Image.fromarray(np.uint8([[[200, 0], [10, 255]], [[5, 255], [7, 9]]])).save("x.png")
    pooled("-s 1 --seed 1", "x.png")
    assert "Transparent pixels do not count." in visit(PAGE).point(INPUT, 0, 0)
    np.save("x.npy", [[np.nan, 1], [2, 3]])
    pooled("-s 1 --seed 1 --nan-policy omit")
    assert "NaNs do not count." in visit(PAGE).point(INPUT, 0, 0)
    pooled("-s 1 --seed 1")
    assert "= NaN There is a NaN in rows 0–1" in visit(PAGE).point(OUTPUT, 0, 0)


def test_grey_classes_get_colours_and_a_legend(pooled, visit):
    np.save("x.npy", np.repeat(np.uint8([[0, 1, 2, 255]]), 4, 0))
    pooled("--labels -s 2 --seed 1")
    reader = visit(PAGE)
    assert "class 0 class 1 class 2 class 255" in reader.text(".legend")
    keys = reader.page.locator(".swatch.filled").evaluate_all(
        "all => all.map(e => e.style.background)"
    )
    shown = reader.colours(INPUT, [(0.35, column - 0.2) for column in range(4)])
    assert keys == [f"rgb{colour}" for colour in shown] and len(set(shown)) == 4
