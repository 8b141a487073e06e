"""Which classes a map shows, where, and under which names."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import fracpool_cli as fp
from tests.files.makers import noise

NAMES = ["cat", "café au lait", "dog, wild", "fox", "owl"]


@pytest.fixture(autouse=True)
def maps(in_scratch_folder):
    """Class 3 is seen in two places, and class 1 in one."""
    x = np.zeros((5, 4, 6), np.float32)
    x[3, 1, 1:3], x[3, 3, 5], x[1, 0, :3] = 9, 6, 3
    np.save("cam.npy", x)
    Image.fromarray(noise((80, 60, 3))).save("photo.jpg")
    Path("names.txt").write_text("\n".join(NAMES), "utf-8")
    return x


def test_top_lists_the_best_channels_and_their_regions(fracpool):
    command = "weldon cam.npy -k 3 --score --top 2 --names names.txt"
    [record] = fracpool(f"{command} --on photo.jpg --on-box whole --json").records
    assert record["top"] == [
        {"channel": 3, "name": "fox", "score": 4, "boxes": [[20, 10, 40, 30], [60, 50, 80, 60]]},
        {"channel": 1, "name": "café au lait", "score": 1.5, "boxes": [[0, 0, 20, 30]]},
    ]
    ran = fracpool(f"{command} --layout CHW")
    assert "1. fox (channel 3): score 4" in ran.out + ran.err
    in_cells = fp.weldon_file("cam.npy", 3, top=1, layout="CHW", names=NAMES).top
    assert in_cells == [
        {"channel": 3, "name": "fox", "score": 4, "boxes": [[1, 1, 2, 3], [3, 5, 4, 6]]}
    ]


def test_channels_keep_their_numbers_and_names(fracpool):
    command = "weldon cam.npy -k 1 --layout CHW --channels 3,1"
    fracpool(f"{command} --table long.csv")
    assert pd.read_csv("long.csv")["channel"].tolist() == [3, 1, 3, 1]
    fracpool(f"{command} --names names.txt --table wide.csv --wide")
    row = pd.read_csv("wide.csv").iloc[0]
    assert (row["fox_high1"], row["café au lait_high1"]) == (9, 3)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode() + b"\n\n",
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", " \r").encode(),
    ],
)
def test_names_as_people_save_them(saved):
    Path("names.txt").write_bytes(saved("\n".join(NAMES)))
    top = fp.weldon_file("cam.npy", 3, top=5, layout="CHW", names="names.txt").top
    assert {each["channel"]: each["name"] for each in top} == dict(enumerate(NAMES))


def test_names_that_do_not_fit_are_refused(fracpool):
    Path("names.txt").write_text("background\n" + "\n".join(NAMES), "utf-8")
    error = fracpool("weldon cam.npy -k 1 --on photo.jpg --names names.txt --top 1", status=1).err
    assert "--names" in error and "6" in error and "5" in error


def test_a_folder_of_photos_pairs_by_path(fracpool, maps):
    for slide, width in (("a/1", 60), ("b/1", 120)):
        for folder in ("maps", "photos"):
            Path(folder, slide).parent.mkdir(parents=True)
        np.save(f"maps/{slide}.npy", maps)
        Image.fromarray(noise((80, width, 3))).save(f"photos/{slide}.png")
    np.save("maps/lone.npy", maps)
    records = fracpool(
        "weldon maps -k 1 --top 1 --on photos --on-box whole --overlay --json", status=1
    ).records
    found = {Path(r["input"]).parent.name: r["error"] or r["top"][0]["boxes"] for r in records}
    assert (found["a"], found["b"]) == ([[20, 10, 40, 20]], [[20, 20, 40, 40]])
    assert "no photo" in found["maps"]


def test_tiles_are_placed_on_a_thumbnail():
    coords = [(x, y) for y in range(0, 800, 200) for x in range(0, 600, 200)]
    scores = np.zeros((12, 1))
    scores[[4, 5]] = 1
    np.savez("slide.npz", scores=scores, coords=coords)
    result = fp.weldon_file("slide.npz", 2, top=1, on="photo.jpg", on_scale=10)
    assert result.top[0]["boxes"] == [[20, 20, 40, 60]]


def test_tiles_apart_on_a_wide_slide_are_regions_apart():
    scores = np.zeros((3000, 1))
    scores[[2000, 2002]] = 1
    np.savez("slide.npz", scores=scores, coords=[(64 * x, 0) for x in range(3000)])
    boxes = fp.weldon_file("slide.npz", 2, top=1).top[0]["boxes"]
    assert boxes == [[0, 2000, 1, 2001], [0, 2002, 1, 2003]]


def test_draw_weldon_draws_what_the_command_does(fracpool, maps):
    on = "--on photo.jpg --on-box 20,0,60,60"
    fracpool(f"weldon cam.npy -k 3 --top 2 --names names.txt {on} --overlay -o y.npy")
    options = {"top": 2, "names": NAMES, "on": "photo.jpg", "on_box": (20, 0, 60, 60)}
    fp.draw_weldon(maps, 3, name="cam.npy", **options).save("z.png")
    fp.weldon_file("cam.npy", 3, **options).draw().save("w.png")
    assert Path("z.png").read_bytes() == Path("w.png").read_bytes()
    assert Path("z.png").read_bytes() == Path("y.overlay.png").read_bytes()


def test_cells_that_touch_at_a_corner_share_a_box():
    np.save("cam.npy", np.eye(4, 6)[None])
    assert fp.weldon_file("cam.npy", 4, top=1, layout="CHW").top[0]["boxes"] == [[0, 0, 4, 4]]


@pytest.mark.parametrize("outputs", ["", "--top 1", "--overlay"])
def test_a_map_of_another_aspect_is_refused_with_the_centred_box(fracpool, maps, outputs):
    error = fracpool(f"weldon cam.npy -k 3 --on photo.jpg {outputs} -o y.npy", status=1).err
    assert "--on-box whole" in error and "--on-box 20,0,60,60" in error
    assert not Path("y.npy").exists()
    with pytest.raises(fp.FracpoolError, match="20,0,60,60"):
        fp.draw_weldon(maps, 3, on="photo.jpg")


@pytest.mark.parametrize("size", [(375, 500), (97, 1000), (1000, 127), (33, 64), (20, 500)])
@pytest.mark.parametrize("rounded", [math.floor, math.ceil])
def test_a_networks_rounding_needs_no_box(size, rounded):
    cells = np.ones((1, *(max(1, rounded(length / 32)) for length in size)))
    np.save("cam.npy", cells)
    np.save("photo.npy", np.zeros(size, np.uint8))
    assert fp.weldon_file("cam.npy", cells.size, top=1, on="photo.npy").top[0]["boxes"] == [
        [0, 0, *size]
    ]


def test_boxes_are_placed_within_the_box_that_is_given(fracpool):
    command = "weldon cam.npy -k 3 --top 1 --on photo.jpg --on-box 20,3,60,57 --json"
    [record] = fracpool(command).records
    assert record["top"][0]["boxes"] == [[30, 12, 40, 30], [50, 48, 60, 57]]


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ("cam.npy --on photo.jpg --on-box 0,0,60,80", 1),
        ("cam.npy --on photo.jpg --on-box 40,0,40,60", 2),
        ("cam.npy --on photo.jpg --on-box -1,0,40,60", 2),
        ("cam.npy --on photo.jpg --on-box 0,0,60", 2),
        ("cam.npy --on photo.jpg --on-box centre", 2),
        ("cam.npy --layout CHW --on-box whole", 2),
        ("slide.npz --on photo.jpg --on-box whole", 1),
    ],
)
def test_a_box_that_cannot_work(fracpool, options, status):
    np.savez("slide.npz", scores=[[1], [2], [3]], coords=[(0, 0), (0, 9), (9, 9)])
    assert "--on-box" in fracpool(f"weldon -k 1 {options}", status=status).err


@pytest.mark.parametrize("key", [int, str, np.int64])
def test_names_may_be_a_mapping_from_numbers(maps, key):
    names = {key(number): NAMES[number] for number in (4, 0, 3, 1, 2)}
    assert fp.weldon_file("cam.npy", 3, top=1, layout="CHW", names=names).top[0]["name"] == "fox"
    fp.draw_weldon(maps, 3, top=2, data_format="CHW", names=names).save("p.svg")
    assert ">fox<" in Path("p.svg").read_text("utf-8")


@pytest.mark.parametrize(
    "names",
    [{0: "cat"}, dict(enumerate(NAMES, 1)), {n: at for at, n in enumerate(NAMES)}, set(NAMES), 5],
)
def test_names_that_are_not_one_for_each_channel_in_order(maps, names):
    with pytest.raises(fp.FracpoolError, match="names"):
        fp.draw_weldon(maps, 3, data_format="CHW", names=names)
    with pytest.raises(fp.FracpoolError, match="names"):
        fp.weldon_file("cam.npy", 3, layout="CHW", names=names)


@pytest.mark.parametrize(
    ("asked", "number"), [("tabby", 1), ("Tiger", 3), ("tiger cat", 2), ("egypt", 0), ("cat", None)]
)
def test_part_of_a_name_shows_the_only_channel_that_has_it(maps, asked, number):
    names = ["Egyptian cat", "tabby, tabby cat", "tiger cat", "tiger, Panthera tigris", "owl"]
    options = {"data_format": "CHW", "names": names, "show_channel": asked}
    if number is None:
        with pytest.raises(fp.FracpoolError, match=r"Egyptian cat.*tabby cat.*tiger cat"):
            fp.draw_weldon(maps, 3, **options)
    else:
        fp.draw_weldon(maps, 3, **options).save("p.svg")
        assert f"channel {number} of 5 ({names[number]})" in Path("p.svg").read_text("utf-8")
