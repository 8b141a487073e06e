"""What still pictures say, read from their SVG, and that both painters paint the same."""

from io import BytesIO
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from fracpool_cli.render import style
from fracpool_cli.render.colours import RAMPS, SPECIAL
from tests.conftest import SAMPLES

SVG = "--overlay --picture-format png,svg -o y.npy"


def texts(path="y.overlay.svg"):
    return [node.text for node in ElementTree.parse(path).iterfind(".//{*}text")]


def count(colour, path="y.overlay.png"):
    return int((np.asarray(Image.open(path))[..., :3] == colour).all(2).sum())


def test_each_picture_comes_in_each_format(fracpool):
    fracpool("pool -s 5 --mask --overlay --picture-format SVG -o y.npy", SAMPLES / "digits.npy")
    assert {path.name for path in Path().iterdir()} == {
        "y.npy", "y.mask.npy", "y.mask.svg", "y.overlay.svg",
    }  # fmt: skip


@pytest.mark.parametrize(
    "command",
    [
        "pool scene.png -r 3.3",
        "pool features.npy -s 3 --kernel-size 2",
        "weldon bags/slide-a.npz -k 5",
    ],
)
def test_a_browser_shows_the_svg_as_the_png(fracpool, browser, command):
    name, source, *options = command.split()
    fracpool(f"{name} {' '.join(options)} {SVG}", SAMPLES / source)
    png = Image.open("y.overlay.png").convert("RGB")
    page = browser.new_page(viewport={"width": png.width, "height": png.height})
    page.goto(Path("y.overlay.svg").resolve().as_uri())
    svg = Image.open(BytesIO(page.screenshot())).convert("RGB")
    page.close()
    # Fonts differ, so blocks are compared rather than pixels.
    apart = np.abs(np.asarray(png.reduce(8), int) - np.asarray(svg.reduce(8)))
    assert (apart.max(2) > 40).mean() < 0.03


def test_a_name_keeps_its_letters_and_stays_text(fracpool):
    np.save("é漢<b>&\x01.npy", np.eye(4))
    fracpool(f"pool {SVG}", "é漢<b>&\x01.npy")
    assert texts()[0].startswith(r"é漢<b>&\x01.npy: ")


def test_the_axes_number_the_rows_that_the_legend_cites(fracpool):
    np.save("x.npy", np.zeros((900, 900, 3), np.uint8))
    fracpool(f"pool x.npy --layout HWC -r 3 --seed 1 --zoom 601,801,9,9 {SVG}")
    assert {str(first + n) for first in (601, 801) for n in range(9)} <= set(texts())


@pytest.mark.parametrize("colour", [style.ORANGE, style.MAGENTA, style.GREEN])
def test_marks_avoid_the_pictures_own_colour(fracpool, colour):
    Image.new("RGB", (12, 12), colour).save("x.png")
    fracpool(f"pool x.png -s 4 --seed 1 {SVG}")
    fills = {node.get("fill") for node in ElementTree.parse("y.overlay.svg").iter()}
    assert style.hex_colour(colour) not in fills


def test_a_weldon_head_is_marked_on_the_output(fracpool):
    fracpool(f"pool -s 5 --seed 7 --weldon-k 2 {SVG}", SAMPLES / "digits.npy")
    values = np.load("y.npy")
    ends = [np.unravel_index(at, values.shape) for at in (values.argmax(), values.argmin())]
    assert {f"output ({row}, {column})" for row, column in ends} <= set(texts())
    assert " ".join(map(str, np.load("y.weldon.npy")[0])) in " ".join(texts())


def test_a_small_weldon_overlay_has_its_numbers_vector_and_score(fracpool):
    np.save("x.npy", np.array([[11, 42, 23], [34, 15, 36]]))
    fracpool(f"weldon x.npy --layout HW -k 2 {SVG}")
    assert "11 42 23 34 15 36" in " ".join(texts()) and "42 36 11 15" in " ".join(texts())
    fracpool(f"weldon x.npy --layout HW -k 2 --score --alpha 0.5 {SVG}")
    assert "Score: (mean of the highest 39 + 0.5 x mean of the lowest 13) / 2 = 22.75" in texts()


def test_a_range_gives_one_score_one_colour_on_every_slide(fracpool):
    coords = np.argwhere(np.ones((30, 30)))
    for highest in (2, 9):
        np.savez("x.npz", features=np.r_[highest, 0, np.ones(898)], coords=coords)
        fracpool(f"weldon x.npz -k 1 --range 0,10 {SVG}")
        assert count(RAMPS["viridis"][26]) > 400_000 and {"0", "10"} <= set(texts())


def test_missing_values_are_marked_and_do_not_spread(fracpool):
    x = np.random.default_rng(0).integers(100, 201, (2000, 2000), np.uint16)
    x[::2, ::2] = x[:500] = 65535
    np.save("x.npy", x)
    fracpool(f"pool x.npy -r 4 --seed 1 --nodata 65535 --zoom 1001,1001,1,1 {SVG}")
    assert "missing" in texts() and "black at 100 to white at 200" in " ".join(texts())
    # A quarter of each overview, which is 480 pixels square.
    assert count(SPECIAL["missing"]) == pytest.approx(2 * 480**2 / 4, rel=0.03)


def test_only_a_channel_called_alpha_shows_through(fracpool):
    x = np.zeros((12, 12, 4), np.uint8)
    x[..., 0] = 200
    np.save("x.npy", x)
    Image.fromarray(x).save("x.png")
    fracpool(f"pool x.npy --layout HWC {SVG}")
    assert count((200, 0, 0)) > 100_000
    fracpool(f"pool x.png {SVG}")
    assert count((200, 0, 0)) == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--range 0,1", "--range --overlay --view"),
        ("--view --range 3,1", "range 3,1"),
        ("--view --range nan,1", "range nan,1"),
        ("--view --range 1", "range 1"),
        ("--view --picture-format svg", "--picture-format --overlay"),
        ("--overlay --picture-format html", "--picture-format --view"),
        ("--overlay --picture-format gif", "gif png svg"),
    ],
)
def test_options_that_cannot_work(fracpool, options, words):
    ran = fracpool(f"pool {options}", SAMPLES / "digits.npy", status=2)
    assert all(word in ran.err for word in words.split())


def test_a_small_mask_map_shows_the_indices(fracpool):
    fracpool(f"pool -s 5 --seed 7 --mask {SVG}", SAMPLES / "digits.npy")
    assert " ".join(map(str, np.load("y.mask.npy").flat)) in " ".join(texts("y.mask.svg"))
