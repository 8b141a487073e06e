"""The Weldon page and a folder's index, in Chromium."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fracpool_cli as fp
from fracpool_cli.render.colours import RAMPS
from fracpool_cli.render.html.index import Entry, index_page, read_card
from tests.conftest import SAMPLES
from tests.render.conftest import OUTPUT, PAGE


def slide(name, shift=0.0):
    """Scores of 8 by 10 tiles in no order, without the corner one."""
    rng = np.random.default_rng(0)
    order = rng.permutation(np.arange(1, 80))
    scores = (rng.random(79) + shift).astype(np.float32)
    coords = np.column_stack([order % 10, order // 10]) * 224 + 1000
    np.savez(name, features=scores, coords=coords)
    return scores, coords


def cell_of(coords):
    """A map has a border of one cell."""
    return (coords[::-1] - 1000) // 224 + 1


def listed(reader):
    return np.float32(reader.page.locator(".lists .value").all_inner_texts())


def test_ranks_and_tiles_point_at_each_other(fracpool, visit):
    scores, coords = slide("x.npz")
    fracpool("weldon x.npz -k 3 --mask --view -o y.npy")
    reader, mask = visit(PAGE), np.load("y.weldon-mask.npy")[0]
    assert (listed(reader) == np.load("y.npy")[0]).all()
    assert reader.numbers(".vector") == pytest.approx(np.load("y.npy")[0], abs=0.006)
    for entry, instance in enumerate(mask):
        reader.page.locator(".lists button").nth(entry).hover()
        assert reader.numbers(".words .place") == coords[instance].tolist()
    for entry, instance in enumerate(mask):
        said = reader.point(0, *cell_of(coords[instance]))
        assert f"rank {entry % 3 + 1} of the {'lowest' if entry > 2 else 'highest'}" in said
        assert np.float32(reader.text("[aria-current=true] .value")) == scores[instance]
    middling = np.argsort(scores)[40]
    assert "Not kept" in reader.point(0, *cell_of(coords[middling]))
    assert np.float32(reader.value) == scores[middling]
    assert "No tile" in reader.point(0, 1, 1) and "missing" not in reader.text(".legend")


def test_a_fixed_range_fixes_the_colours(fracpool, visit):
    scores, coords = slide("x.npz")
    fracpool("weldon x.npz -k 1 --view --range=-1,3 -o y.npy")
    reader, tile = visit(PAGE), np.argsort(scores)[40]
    assert reader.numbers(".scale") == [-1, 3]
    expected = RAMPS["diverging"][round((float(scores[tile]) + 3) / 6 * 255)]
    assert reader.colours(0, [cell_of(coords[tile]) - 0.3]) == [tuple(expected)]


def test_the_slider_gives_the_engines_score_for_each_k(fracpool, visit):
    x = np.random.default_rng(0).standard_normal((2, 50, 3)).astype(np.float32)
    np.save("x.npy", x)
    fracpool(
        "weldon x.npy --layout NLC -k 6 --k-low 4 --score --alpha 0.6 --channels 1: --view -o y.npy"
    )
    reader = visit(PAGE)
    assert np.float32(reader.text("strong.score")) == np.load("y.npy")[0].max()
    reader.set("Sample", 1)
    reader.set("Channel", 2)
    for k in (1, 5):
        reader.set("k", k - 1)
        options = {"k_low": min(k, 4)}
        assert (
            np.float32(reader.text("strong.score"))
            == fp.weldon_score(x, k, alpha=0.6, **options)[1, 2]
        )
        assert (listed(reader) == fp.weldon_pool(x[1:, :, 2:], k, **options)[0]).all()


def test_a_rank_leads_to_its_slice(fracpool, visit):
    x = np.zeros((5, 6, 7), np.float32)
    x[4, 1, 2], x[0, 5, 3] = 9, -9
    np.save("x.npy", x)
    fracpool("weldon x.npy --layout DHW -k 1 --view -o y.npy")
    reader = visit(PAGE)
    assert "slice 4, row 1, column 2 = 9" in reader.reading
    reader.page.locator(".lowest button").click()
    assert reader.page.get_by_label("Slice").input_value() == "0"
    assert "slice 0, row 5, column 3 = -9" in reader.point(0, 5, 3)


def test_a_weldon_head_ranks_the_output(fracpool, visit):
    fracpool("pool -s 5 --seed 7 --weldon-k 2 --view -o y.npy", SAMPLES / "digits.npy")
    reader, values = visit(PAGE), np.load("y.npy")
    assert (listed(reader) == np.load("y.weldon.npy")[0]).all()
    reader.point(OUTPUT, *np.unravel_index(values.argmin(), values.shape))
    assert reader.numbers(".lowest [aria-current=true] .value") == [values.min()]


def test_a_map_lies_on_its_box_of_the_whole_photo(fracpool, visit):
    photo = np.full((200, 300, 3), 200, np.uint8)
    photo[:, :100], photo[:, 200:] = (200, 0, 0), (0, 0, 200)
    Image.fromarray(photo).save("photo.png")
    np.save("x.npy", np.arange(25.0).reshape(1, 5, 5))
    fracpool(
        "weldon x.npy --layout CHW -k 1 --on photo.png --on-box 50,100,150,200 --view -o y.npy"
    )
    reader = visit(PAGE)
    reader.set("Heat map", 0)
    shown = reader.colours(0, [(-2.5, -5), (2, 0), (2, 4), (6.5, 9)])
    assert np.abs(np.subtract(shown, photo[0, [0, 150, 150, 299]])).max() < 8
    assert "row 1, column 3 = 8" in reader.point(0, 1, 3)


def test_a_cohorts_index_also_after_resuming(fracpool, visit):
    Path("in/deep").mkdir(parents=True)
    slide("in/b#1 <i>%.npz", 5)
    slide("in/deep/c.npz")
    Path("in/broken.npy").write_bytes(b"nothing")
    fracpool("weldon in -k 2 --score --view -o out", status=1)
    slide("in/a.npz", 2)
    fracpool("weldon in -k 2 --score --view --resume -o ./out/", status=1)
    reader = visit("out/index.html")
    names = ["b#1 <i>%.npz", "a.npz", "deep/c.npz", "broken.npy"]
    assert reader.page.locator(".card h2").all_inner_texts() == names
    scores = [np.load(f"out/{name[:-4]}.weldon.npy").item() for name in names[:3]]
    assert reader.numbers(".score strong") == pytest.approx(scores, abs=1e-4)
    assert "Failed:" in reader.text(".card.failed")
    middle = (
        "all => all.map(c => [...c.getContext('2d').getImageData(5, 5, 1, 1).data].slice(0, 3))"
    )
    colours = reader.page.locator("canvas").evaluate_all(middle)
    levels = [(np.array(colour) == RAMPS["viridis"]).all(1).argmax() / 255 for colour in colours]
    assert np.subtract(levels[:2], levels[2]) == pytest.approx([5 / 6, 2 / 6], abs=0.02)
    reader.set("Sort by", "lowest")
    assert reader.page.locator(".card h2").all_inner_texts() == [*names[2::-1], names[3]]
    reader.page.get_by_role("link", name=names[0]).click()
    reader.page.locator(".ranks").wait_for()
    assert reader.text("h1") == f"in/{names[0]}"
    reader.page.go_back()
    reader.page.locator(".cards").wait_for()
    assert reader.text(".card:first-child h2") == names[2]
    assert reader.page.get_by_label("Sort by").input_value() == "lowest"


def test_an_index_of_ten_thousand(fracpool, visit):
    fracpool("pool --view -o y.npy", SAMPLES / "scene.png")
    with open(PAGE, "rb") as page:
        card = read_card(page)
    entries = (
        Entry(f"{n}.png", PAGE.encode(), card, warnings=["it is odd"] if n == 7777 else [])
        for n in range(10_000)
    )
    Path("index.html").write_bytes(index_page("many", entries, 10_000))
    assert Path("index.html").stat().st_size < 20_000_000
    reader = visit("index.html")
    assert reader.page.locator(".card img").count() == 60
    reader.click("Last")
    assert reader.text(".card:last-child h2") == "9999.png"
    reader.set("Find", "4242")
    assert reader.text(".card h2") == "4242.png"
    reader.set("Find", "")
    reader.set("Show", "warned")
    assert reader.text(".card") == "7777.png 256 × 384 → 181 × 271 Warning: it is odd"


def test_a_csv_slide_keeps_its_coordinates_and_its_columns_names(fracpool, visit):
    name = "</script><i>tumour"
    Path("x.csv").write_text(f"x,y,{name},stroma\n0,0,0.1,4\n256,0,0.9,5\n0,256,,6\n")
    fracpool("weldon x.csv -k 1 --coords x,y --view -o y.npy --key", f"{name},stroma")
    reader = visit(PAGE)
    assert "channel stroma (1)" in reader.text(".caption")
    reader.set("Channel", 0)
    assert "x 256, y 0 = 0.9 Kept: rank 1 of the highest" in reader.point(0, 1, 2)
    assert "missing" in reader.point(0, 2, 1)
    assert reader.page.locator("option").all_inner_texts() == [f"{name} (0)", "stroma (1)"]
