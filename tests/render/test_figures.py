"""Still pictures that are to go into a paper."""

import itertools
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from PIL import Image

import fracpool_cli as fp
from fracpool_cli.render import style
from fracpool_cli.render.colours import RAMPS
from fracpool_cli.render.figures import mask_map
from fracpool_cli.render.raster import text_width, typeset
from tests.conftest import SAMPLES
from tests.render.conftest import INPUT, PAGE, noise, windows
from tests.render.test_geometry import Panel, picture
from tests.render.test_stills import SVG, count, texts


def photo(height, width):
    x = np.random.default_rng(0).integers(60, 200, (height, width, 3), np.uint8)
    Image.fromarray(x).save("x.png")
    return x


def middles(pixels, size):
    """The middle pixel of each element of a picture that magnifies by a whole number."""
    magnification = len(pixels) // size[0]
    assert pixels.shape[:2] == tuple(np.multiply(size, magnification))
    return pixels[magnification // 2 :: magnification, magnification // 2 :: magnification, :3]


@pytest.mark.parametrize("size", [(20, 30), (300, 401)])
def test_a_bare_overlay_is_the_whole_input_under_its_grid(fracpool, size):
    x = photo(*size)
    fracpool(f"pool x.png -r 3.3 --seed 1 --reduce mean --bare --save-grid g.json {SVG}")
    pixels = picture("y.overlay.png")[..., :3]
    assert (middles(pixels, size) == x).all() and not texts()
    step = len(pixels) // size[0]
    on_edge = (pixels[::step, step // 2 :: step] != x).any(2).mean(1) > 0.9
    assert np.flatnonzero(on_edge).tolist() == [window.start for window in windows()[0]]


def test_a_bare_mask_map_is_the_winners_over_the_dimmed_input(fracpool):
    x = photo(40, 50)
    fracpool("pool x.png -r 3.3 --seed 1 --rank-by luma --mask --bare -o y.npy")
    lit = (middles(picture("y.mask.png"), (40, 50)) > x // 2).all(2)
    assert np.flatnonzero(lit).tolist() == sorted(np.load("y.mask.npy")[..., 0].flat)


def test_a_photos_mask_map_has_that_panel_too(fracpool):
    fracpool(f"pool -r 3.3 --seed 1 --mask {SVG}", SAMPLES / "scene.png")
    assert any(text.startswith("Winners over the dimmed input") for text in texts("y.mask.svg"))


@pytest.mark.parametrize("grid", ["--seed 1", "--scheme area --reduce mean"])
def test_a_pairs_overlay_shows_its_class_mask_too(fracpool, grid):
    photo(8, 8)
    classes = np.zeros((8, 8), np.uint8)
    classes[2], classes[5:, 5:] = 1, 3
    Path("masks").mkdir()
    Image.fromarray(classes).save("masks/x.png")
    fracpool(f"pool x.png --labels-from masks -s 3 {grid} --overlay --picture-format png,svg -o y")
    said = texts("y/x.overlay.svg")
    assert {"Labels", "Pooled labels", "class 0", "class 1", "class 3"} <= set(said)
    for numbers in (classes, picture("y/x.labels.png")):
        assert " ".join(map(str, numbers.flat)) in " ".join(said)
    assert count(style.BLUE, "y/x.overlay.png") > 10_000


def test_a_bare_weldon_picture_has_only_the_map_and_its_ranks(fracpool):
    fracpool(f"weldon -k 2 --bare {SVG}", SAMPLES / "bags/slide-a.npz")
    assert sorted(texts()) == ["1", "1", "2", "2"]


def test_too_large_a_bare_picture_is_refused_with_a_way_out():
    x = np.broadcast_to(np.uint8(0), (1, 20_000))
    grid = fp.make_grid(x.shape, (1, 15_000), seed=1)
    with pytest.raises(fp.FracpoolError, match="--zoom"):
        fp.draw(x, grid, bare=True)
    fp.draw(x, grid, bare=True, zoom=(0, 100, 1, 50)).save("p.png")
    assert Image.open("p.png").width % 50 == 0


def test_the_channel_that_is_asked_for_is_drawn_and_opened(fracpool, visit):
    x = np.arange(5 * 16).reshape(5, 4, 4) + 100
    np.save("x.npy", x)
    for command in ("pool x.npy -s 2 --seed 1", "weldon x.npy -k 1"):
        fracpool(f"{command} --layout CHW --show-channel 3 --view {SVG}")
        assert " ".join(map(str, x[3].flat)) in " ".join(texts())
        reader = visit(PAGE)
        reader.point(INPUT, 1, 1)
        assert int(reader.value) == x[3, 1, 1]


def test_a_channel_goes_by_its_name_too(fracpool):
    x = photo(6, 6)
    fracpool(f"pool x.png -s 2 --seed 1 --show-channel blue {SVG}")
    assert " ".join(map(str, x[..., 2].flat)) in " ".join(texts())
    told = {"axes": "ZCYX", "Channel": {"Name": ["DAPI", "spots"]}}
    tifffile.imwrite("x.ome.tif", np.ones((3, 2, 6, 8), np.uint16), ome=True, metadata=told)
    fracpool(f"pool x.ome.tif -s 2 --seed 1 --show-channel spots {SVG}")
    assert "channel 1 of 2 (spots)" in " ".join(texts())


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("pool x.png --show-channel 3", "3 2 red green blue"),
        ("weldon x.png -k 1 --channels 1: --show-channel 0", "0 --channels"),
    ],
)
def test_a_channel_that_cannot_be_shown(fracpool, command, words):
    photo(6, 6)
    error = fracpool(f"{command} {SVG}", status=1).err
    assert all(word in error for word in words.split())
    assert [path.name for path in Path().iterdir()] == ["x.png"]


def test_signed_data_has_a_diverging_scale_with_zero_in_its_middle(fracpool, visit):
    np.save("x.npy", np.repeat([[-2.0, 0, 2, 4]], 4, 0))
    fracpool(f"pool x.npy -s 1 --seed 1 --reduce mean --view {SVG}")
    expected = [tuple(RAMPS["diverging"][level].tolist()) for level in (64, 128, 191, 255)]
    assert all(count(colour) > 15_000 for colour in expected)
    assert {"-2", "0", "4", "Value"} <= set(texts())
    assert visit(PAGE).colours(INPUT, [(1.3, column + 0.3) for column in range(4)]) == expected


def test_the_frame_leaves_its_neighbours_winners_visible(fracpool):
    noise(56, 56)
    fracpool("pool x.npy -s 28 --seed 1 --mask -o y.npy")
    panel = Panel(picture("y.mask.png"), style.INK, (0, 0), (56, 56))
    colours = {colour for row in mask_map.PLACES for colour in row}
    for index in np.load("y.mask.npy").flat:
        y, x = divmod(index, 56)
        assert {panel.colour(y + part, x + part) for part in (0.35, 0.65)} <= colours


def test_a_badge_is_as_wide_as_its_number():
    fp.draw_weldon(np.arange(256).reshape(16, 16), 120, data_format="HW").save("p.svg")
    nodes = list(ElementTree.parse("p.svg").iter())
    badges = [
        (2 * float(shape.get("r", 0)) or float(shape.get("width")), text)
        for shape, text in itertools.pairwise(nodes)
        if shape.get("stroke") and text.tag.endswith("text") and text.text.isdigit()
    ]
    assert sum(text.text == "120" for _, text in badges) == 2
    for width, text in badges:
        size = round(float(text.get("font-size")) / 0.95)
        assert size >= 11 and text_width(text.text, size) + 4 <= width


def test_names_outside_ascii_keep_their_letters():
    name = "Gewebe-größe_срез_δ.npy"
    if typeset("é", 20)[0] != "é":
        pytest.skip("no font with accents is installed; .ci/browser installs one")
    assert typeset(name, 20)[0] == name
    assert typeset("cafe\u0301", 20)[0] == "café"
    assert typeset("é\U000e0100\x01", 20)[0].endswith("\\x01")


def test_many_ranks_are_outlined_and_leave_the_map_visible(fracpool):
    coords = np.argwhere(np.ones((150, 150)))
    scores = np.hypot(*(coords - 75).T)
    np.savez("x.npz", features=scores, coords=coords)
    fracpool("weldon x.npz -k 3000 --overlay --bare -o y.npy")
    pixels = picture("y.overlay.png")[..., :3]
    on_scale = np.isin(pixels @ [65536, 256, 1], RAMPS["viridis"] @ [65536, 256, 1])
    assert on_scale.mean() > 0.93 and count(style.ORANGE) > 1000 < count(style.SKY)
