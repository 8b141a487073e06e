"""Pages under a mouse, a finger and the keyboard, and in small windows."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.conftest import SAMPLES
from tests.render.browser import position
from tests.render.conftest import INPUT, OUTPUT, PAGE, noise

SLIDE = SAMPLES / "bags/slide-a.npz"


def test_a_click_holds_a_cell_until_it_is_released(pooled, visit):
    noise(9, 11)
    pooled("-s 3x4 --seed 3")
    reader = visit(PAGE)
    for release in (
        lambda: reader.press("Escape"),
        lambda: reader.hold(OUTPUT, 1, 2),
        lambda: reader.click("Release"),
    ):
        held = reader.hold(OUTPUT, 1, 2)
        assert reader.point(OUTPUT, 2, 0) == reader.point(INPUT, 8, 8) == held
        release()
        assert reader.point(OUTPUT, 2, 0).startswith("Output row 2, column 0")
    reader.hold(OUTPUT, 1, 2)
    assert reader.hold(INPUT, 0, 0) == reader.point(INPUT, 5, 5) != held


def test_a_step_holds_its_window_as_a_click_does(pooled, visit):
    noise(9, 11)
    pooled("-s 3x4 --seed 3")
    reader = visit(PAGE)
    for step in (
        lambda: reader.click("Next window"),
        lambda: reader.press("]"),
        lambda: reader.page.locator("canvas").nth(OUTPUT).press("ArrowRight"),
    ):
        reader.point(OUTPUT, 1, 1)
        step()
        assert reader.point(INPUT, 8, 8).startswith("Output row 1, column 2")
        reader.press("Escape")


def test_a_list_of_ranks_is_one_tab_stop_that_the_arrows_go_through(fracpool, visit):
    fracpool("weldon -k 300 --view -o y.npy", SLIDE)
    reader, values = visit(PAGE), np.load("y.npy")[0]
    reader.page.get_by_label("Highest ranks").focus()
    for keys, entry in (
        (["ArrowDown", "ArrowDown"], 2),
        (["End"], 299),
        (["Tab", "ArrowDown", "PageDown"], 310),
    ):
        reader.press(*keys)
        assert np.float32(reader.value) == values[entry]
        assert reader.sees_all_of(".lists [aria-current=true]")


def test_the_class_search(fracpool, visit):
    x = noise(20, 4, 4)
    names = ["Éclair", *(f"class {number}" for number in range(1, 20))]
    Path("names.txt").write_text("\n".join(names), "utf-8")
    fracpool("weldon x.npy --layout CHW -k 1 --names names.txt --show-channel 5 --view -o y.npy")
    reader = visit(PAGE)
    reader.set("Find", "zebra")
    reader.press("Enter")
    assert "No channel matches" in reader.text(".channels") and "(5)" in reader.text(".caption")
    reader.set("Find", "eclair")
    reader.press("Enter")
    assert "No channel" not in reader.text(".channels") and "Éclair" in reader.text(".caption")
    assert np.float32(reader.value) == x[0].max()


@pytest.mark.parametrize(("options", "shape"), [("-s 5 --seed 7", (5, 5)), ("-k 3", (1, 6))])
def test_on_a_phone_a_comparison_opens_on_its_verdict(fracpool, visit, options, shape):
    noise(12, 12)
    np.save("t.npy", np.zeros(shape, np.float32))
    fracpool(f"check x.npy t.npy --layout HW {options} --view -o out", status=3)
    reader = visit("out/x.check.view.html", 360, 640)
    assert reader.sees_all_of(".verdict p") and reader.sees_all_of("[title$=difference]")


def test_a_held_tile_stays_while_the_mouse_crosses_the_ranks(fracpool, visit):
    fracpool("weldon -k 3 --view -o y.npy", SLIDE)
    reader = visit(PAGE)
    held = reader.hold(0, 20, 20)
    reader.page.locator(".lists button").nth(1).hover()
    assert reader.reading == held
    reader.page.locator(".lists button").nth(1).click()
    assert "rank 2 of the highest" in reader.reading


def test_another_variant_or_channel_keeps_the_output(fracpool, visit):
    noise(3, 30, 30)
    options = "--layout CHW -s 17 --seed 1 --scheme random --variants 4"
    fracpool(f"pool x.npy {options} --view -o out")
    reader = visit("out/x.view.html")
    reader.point(OUTPUT, 7, 9)
    for name, value in (("Variant", 1), ("Channel", 2), ("Variant", 3), ("Channel", 1)):
        reader.set(name, value)
        assert reader.text(".words .place") == "Output row 7, column 9"


def test_gaps_too_fine_to_draw_are_an_even_veil(pooled, visit):
    Image.new("RGB", (1500, 1100), (40, 40, 40)).save("x.png")
    pooled("-r 3 --kernel-size 2 --seed 1", "x.png")
    reader = visit(PAGE)
    for _ in range(3):
        (left, top), pixels = position(reader.page, INPUT, 550, 750), reader.screen()
        patch = pixels[int(top) - 160 : int(top) - 30, int(left) - 220 : int(left) - 30]
        assert np.ptp(patch) <= 1 and 100 < patch.mean() < 150
        reader.click("Zoom in")


def test_on_a_phone_the_cell_and_the_answer_are_in_view(pooled, visit):
    pooled("-s 5 --seed 7", SAMPLES / "digits.npy")
    reader = visit(PAGE, 360, 640)
    assert reader.page.evaluate("document.body.scrollWidth") <= 360
    for _ in range(25):
        reader.press("]")
        assert reader.sees(*position(reader.page, INPUT, *reader.numbers(".winner")), "canvas")
        assert reader.sees_all_of(".words")
    reader.page.locator(".legend").scroll_into_view_if_needed()
    assert reader.sees_all_of(".legend") and reader.sees_all_of(".words")


def test_on_a_phone_the_map_the_score_and_the_answer_are_in_view(fracpool, visit):
    shutil.copy(SLIDE, "slide.npz")
    fracpool("weldon slide.npz -k 5 --score --view -o y.npy")
    reader = visit(PAGE, 360, 640)
    assert all(map(reader.sees_all_of, (".frame", ".ranks .slider", "strong.score", ".words")))


def test_a_low_window_opens_with_the_numbers(pooled, visit):
    pooled("-s 5 --seed 7", SAMPLES / "digits.npy")
    reader = visit(PAGE, 1366, 640)
    assert reader.written(INPUT)[:144] == list(map(str, np.load(SAMPLES / "digits.npy").flat))
    assert all(map(reader.sees_all_of, (".frame", ".words", "figure", ".legend")))


@pytest.mark.parametrize("k", [1000, 4000])
def test_thousands_of_ranks_leave_the_map_visible(fracpool, visit, k):
    coords = np.argwhere(np.ones((150, 150))) * 256
    np.savez("x.npz", features=np.random.default_rng(0).random(len(coords)), coords=coords)
    fracpool(f"weldon x.npz -k {k} --view -o y.npy")
    reader = visit(PAGE)
    assert "of 2,000 marked; zoom in" in reader.text(".hint")
    (left, top), (right, bottom) = (position(reader.page, 0, at, at) for at in (1, 150))
    box = np.s_[int(top) : int(bottom), int(left) : int(right)]
    marked = reader.screen()[box]
    reader.set("Marks", False)
    assert 0 < (marked != reader.screen()[box]).any(2).mean() < 0.1
    reader.set("Marks", True)
    reader.click("Close up")
    assert not reader.text(".hint")
