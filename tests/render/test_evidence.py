"""The strongest channels of a map or a slide, on their photo."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fracpool_cli.render import style
from tests.render.browser import position
from tests.render.conftest import PAGE
from tests.render.test_geometry import blobs, picture
from tests.render.test_stills import SVG, count, texts

ON = "weldon x.npy -k 2 --score --on photo.png --on-box whole --names names.txt"


@pytest.fixture(autouse=True)
def maps():
    """Class 967 is seen in two cells at the upper right, and ruled out in two at the lower left."""
    x = np.random.default_rng(0).normal(0, 0.1, (1000, 7, 7)).astype(np.float32)
    x[967, 1, 4:6], x[967, 5:7, 0] = (9, 8), (-4, -3)
    x[12, 3, 3:5], x[600, 0, :2] = 4, 3
    np.save("x.npy", x)
    Image.new("RGB", (420, 280), (30, 160, 60)).save("photo.png")
    Path("names.txt").write_text("".join(f"<i>class {n}\n" for n in range(1000)))
    return x


def outline_of(pixels, colour, cells):
    """The rows and columns of cells that the largest outline of a colour spans."""
    box = blobs(pixels, colour)[0]
    return [
        [round(end * count / length, 1) for end in (part.start, part.stop)]
        for part, count, length in zip(box, cells, pixels.shape, strict=False)
    ]


def test_the_extremes_are_outlined_where_they_lie_on_the_photo(fracpool):
    fracpool(f"{ON} --overlay --bare -o y.npy")
    pixels = picture("y.overlay.png")[..., :3]
    assert pixels.shape[1] / pixels.shape[0] == 1.5
    assert outline_of(pixels, style.ORANGE, (7, 7)) == [[1, 2], [4, 6]]
    assert outline_of(pixels, style.SKY, (7, 7)) == [[5, 7], [0, 1]]

    def colour(row, column):
        return pixels[
            tuple((np.add((row, column), 0.5) * pixels.shape[:2] / 7).astype(int))
        ].astype(int)

    assert colour(1, 4)[0] > colour(1, 4)[2] + 60 and colour(5, 0)[2] > colour(5, 0)[0] + 40
    assert np.ptp(colour(4, 4)) < 10
    # The two high cells are one region, so no line runs between them.
    assert tuple(colour(1, 4.5)) != style.ORANGE


def test_a_map_of_a_crop_lies_in_its_box(fracpool, visit):
    fracpool(f"{ON.replace('whole', '0,70,280,350')} --top 1 --overlay --bare --view -o y.npy")
    pixels = picture("y.overlay.png")[..., :3]
    assert pixels.shape[:2] == (800, 1200)
    assert outline_of(pixels[:, 200:1000], style.ORANGE, (7, 7)) == [[1, 2], [4, 6]]
    assert outline_of(pixels[:, 200:1000], style.SKY, (7, 7)) == [[5, 7], [0, 1]]
    reddest = np.argwhere((pixels[..., 0] > 120) & (pixels[..., 1] < 50)).mean(0)
    assert reddest == pytest.approx((171, 765), abs=25)
    for outside in (pixels[:, :195], pixels[:, 1005:]):
        assert np.ptp(outside) == 0 and outside.max() < pixels[500, 600].min()
    reader = visit(PAGE)
    (left, top), (right, bottom) = (position(reader.page, 0, at, at) for at in (0, 1))
    assert (right - left) / (bottom - top) == pytest.approx(1)


def test_the_best_channels_are_drawn_in_order_with_names_and_scores(fracpool):
    fracpool(f"{ON} --top 3 {SVG}")
    scores = np.load("y.npy")[0]
    names = [text for text in texts() if text.startswith("<i>")]
    assert names == ["<i>class 967", "<i>class 12", "<i>class 600"]
    assert f"channel 967, score {scores[967]:.4g}" in texts()
    assert {"9", "0", "-4", "box around touching high cells"} <= set(texts())
    assert count((30, 160, 60)) > 100_000


def test_without_top_the_strongest_channel_is_drawn(fracpool):
    fracpool(f"weldon x.npy --layout CHW -k 2 {SVG}")
    assert "channel 967 of 1000" in " ".join(texts())
    fracpool(f"weldon x.npy --layout CHW -k 2 --channels 600,5,12 --top 2 {SVG}")
    assert [text for text in texts() if text.startswith("Channel")] == ["Channel 12", "Channel 600"]


def test_the_page_lists_every_class_by_score_on_one_scale(fracpool, visit, maps):
    fracpool(f"{ON} --view -o y.npy")
    reader, scores = visit(PAGE), np.load("y.npy")[0]
    names = reader.page.locator(".channels .name").all_inner_texts()
    assert names == [f"<i>class {n} ({n})" for n in np.argsort(-scores, kind="stable")]
    assert not reader.text(".notice") and reader.value == "9"
    reader.set("Find", "(999)")
    reader.page.locator(".channels button:visible").click()
    assert np.float32(reader.text("strong.score")) == scores[999]
    assert np.float32(reader.value) == maps[999].max()
    assert reader.numbers(".scale") == [-4, 9]


def test_the_page_lays_the_map_over_the_photo(fracpool, visit):
    fracpool(f"{ON} --view -o y.npy")
    reader = visit(PAGE)
    (left, top), (right, bottom) = (position(reader.page, 0, at, at) for at in (0, 1))
    assert (right - left) / (bottom - top) == pytest.approx(1.5)
    assert reader.colours(0, [(1, 5)])[0][0] > 140
    reader.set("Heat map", 0)
    assert reader.colours(0, [(1, 5)])[0] == pytest.approx((30, 160, 60), abs=3)


def test_a_list_of_channels_keeps_their_numbers_on_the_page(fracpool, visit, maps):
    fracpool("weldon x.npy --layout CHW -k 2 --score --channels 600,5,12 --view -o y.npy")
    reader = visit(PAGE)
    assert reader.page.locator(".channels .name").all_inner_texts() == ["12", "600", "5"]
    for column, channel in enumerate((600, 5, 12)):
        reader.set("Channel", channel)
        assert np.float32(reader.text("strong.score")) == np.load("y.npy")[0, column]
        reader.point(0, 2, 3)
        assert np.float32(reader.value) == maps[channel, 2, 3]


def test_a_page_too_small_for_all_channels_keeps_the_strongest(fracpool, visit, memory_budget):
    memory_budget(1_000_000)
    fracpool("weldon x.npy --layout CHW -k 2 --view -o y.npy")
    reader = visit(PAGE)
    assert "strongest of 1,000 channels" in reader.text(".notice")
    assert reader.page.locator(".channels .name").all_inner_texts()[:3] == ["967", "12", "600"]


def tiles():
    """Tiles of 256 pixels on a slide of 8960 by 13440, whose thumbnail is 32 times as small."""
    cells = np.argwhere(np.ones((10, 20))) + np.array([5, 8])
    scores = np.zeros(len(cells), np.float32)
    scores[(cells == (7, 20)).all(1)], scores[(cells == (12, 9)).all(1)] = 5, -5
    np.savez("x.npz", features=scores, coords=cells[:, ::-1] * 256)


def test_tiles_lie_on_the_thumbnail_by_its_scale(fracpool, visit):
    tiles()
    fracpool("weldon x.npz -k 1 --on photo.png --on-scale 32 --overlay --bare --view -o y.npy")
    pixels = picture("y.overlay.png")[..., :3]
    assert outline_of(pixels, style.ORANGE, (35, 52.5)) == [[7, 8], [20, 21]]
    assert outline_of(pixels, style.SKY, (35, 52.5)) == [[12, 13], [9, 10]]
    reader = visit(PAGE)
    assert "x 5120, y 1792 = 5" in reader.point(0, 7, 20)
    assert "No tile" in reader.point(0, 34, 51)


def test_tiles_outside_the_thumbnail_are_refused(fracpool):
    tiles()
    ran = fracpool("weldon x.npz -k 1 --on photo.png --on-scale 4 --overlay -o y.npy", status=1)
    assert "--on-scale" in ran.err
