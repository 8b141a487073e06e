"""Images with their masks, variants, and the options that fit a run into a script."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.batch.test_folders import make
from tests.conftest import SAMPLES, files_in
from tests.files.makers import exif, noise

PAIRS = SAMPLES / "pairs"


def pixels(path):
    return np.asarray(Image.open(path))


def save(path, array, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path, **options)


@pytest.mark.parametrize("options", ["", "--seed-per-file --scheme random --variants 2"])
def test_a_pair_shares_its_grid(fracpool, options):
    for name in ("a", "deep/b"):
        save(f"images/{name}.tif", (classes := noise((40, 60), top=5)) * 40)
        save(f"masks/{name}.png", classes)
    records = fracpool(
        f"pool images --fit 25 --labels-from masks --priority highest -o out --json {options}"
    ).records
    results = [path for record in records for path in record["outputs"] if ".pooled." in path]
    assert len(results) == (4 if options else 2)
    for path in results:
        assert pixels(path).shape == (17, 25)
        np.testing.assert_array_equal(pixels(path), pixels(path.replace("pooled", "labels")) * 40)


def test_thin_classes_survive_unless_another_rule_is_asked_for(fracpool):
    def run(options):
        words = f"pool --fit 80 --seed 1 -o out -q {options} --labels-from"
        said = fracpool(words, PAIRS / "masks", PAIRS / "images").err
        return said, pixels("out/north.labels.png")

    before = pixels(PAIRS / "masks/north.png")
    said, plain = run("--priority highest")
    assert "class 1 vanished; --priority rare" in said and 1 not in plain
    assert (plain == 255).mean() > 2 * (before == 255).mean()
    photo = pixels("out/north.pooled.png")
    for options in ("", "--priority rare", "--priority 1,3", "--nodata 255"):
        said, kept = run(options)
        assert not said and set(np.unique(kept)) == {0, 1, 2, 3, 4}
    assert "--reduce mode" in run("--reduce mode")[0]
    np.testing.assert_array_equal(pixels("out/north.pooled.png"), photo)


def test_a_pair_that_does_not_fit_fails_alone_with_both_names(fracpool):
    make(*(f"in/{name}.png" for name in "abcd"), "gt/a.png", "gt/d.png", "gt/d.bmp")
    save("gt/b.png", noise((20, 31)))
    said = fracpool("pool in --labels-from gt -o out", status=1).err
    assert all(name in said for name in ("in/b.png", "20x30", "gt/b.png", "20x31"))
    assert "gt/c.*" in said and "gt/d.bmp or gt/d.png" in said
    assert set(files_in("out")) == {"a.pooled.png", "a.labels.png"}


@pytest.mark.parametrize(
    ("image", "mask", "options"),
    [
        ("in/x_leftImg8bit.png", "gt/x_gtFine.png", "gt --label-name leftImg8bit=gtFine"),
        ("in/x.jpg", "in/x_mask.png", "in --label-name =_mask"),
        ("in/x.jpg", "in/x.png", "in --include *.jpg"),
        ("in/x.jpg", "in/gt/x.png", "in/gt"),
    ],
)
def test_masks_are_found_by_name_and_are_no_images(fracpool, image, mask, options):
    make(image, mask)
    words = f"pool in -o out --format jpg --json --resume --labels-from {options}"
    (record,) = fracpool(words).records
    assert (record["input"], record["labels_input"]) == (image, mask)
    assert [path.split(".", 1)[1] for path in record["outputs"]] == ["pooled.jpg", "labels.png"]
    assert fracpool(words).records[0]["status"] == "skipped"
    make(mask)
    assert fracpool(words).records[0]["status"] == "ok"


def test_masks_drawn_on_the_stored_pixels(fracpool):
    save("in/a.jpg", noise((20, 30, 3)), exif=exif(6))
    make("gt/a.png")
    assert "--no-orient" in fracpool("pool in --labels-from gt", status=1).err
    fracpool("pool in --labels-from gt --no-orient -r 2 -o out")
    assert pixels("out/a.pooled.png").shape[:2] == pixels("out/a.labels.png").shape == (10, 15)


def test_a_stack_of_masks_is_no_colour(fracpool):
    stack = noise((6, 16, 16), top=4)
    np.save("x.npy", stack)
    fracpool("pool x.npy --labels --priority highest -s 8 -o y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), stack.reshape(6, 8, 2, 8, 2).max((2, 4)))
    np.save("x.npy", stack[:3])
    said = fracpool("pool x.npy --labels -s 8 -o y.npy", status=1).err
    assert "--layout CHW for colours, or --layout NHW" in said


def test_variants_differ_start_with_the_plain_grid_and_resume(fracpool):
    make("in/a.png")
    words = "pool in --seed 5 --scheme random --mask --weldon-k 1 --json"
    fracpool(f"{words} -o plain")
    (record,) = fracpool(f"{words} --variants 3 -o out").records
    made = files_in("out")
    assert {
        name.replace("a.", "a.v0."): data for name, data in files_in("plain").items()
    }.items() < made.items()
    assert len({made[f"a.v{n}.pooled.png"] for n in range(3)}) == 3
    seeds = [variant["seed"] for variant in record["variants"]]
    assert seeds == [5, 62596995163237, 228541450736464]
    assert [path for each in record["variants"] for path in each["outputs"]] == record["outputs"]
    fracpool(f"pool in --seed {seeds[2]} --scheme random -o again")
    assert files_in("again")["a.pooled.png"] == made["a.v2.pooled.png"]
    assert fracpool(f"{words} --variants 3 -o out --resume").records[0]["status"] == "skipped"
    other = fracpool(f"{words.replace('5', '6')} --variants 2 -o out --resume").err
    assert "out/a.v2.pooled.png" in other and "not from this run" in other


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ("--fit 30", "4 variants are all the same"),
        ("-s 20x24", "only 2 different grids"),
        ("-s 20x24 --scheme random", None),
    ],
)
def test_variants_that_repeat_get_a_warning(fracpool, options, warning):
    save("a.png", noise((40, 60)))
    (record,) = fracpool(f"pool a.png {options} --seed 1 --variants 4 -o out --json").records
    assert (len(set(files_in("out").values())) == 4) == (warning is None)
    assert [warning in each for each in record["warnings"]] == [True] * bool(warning)


@pytest.mark.parametrize(
    "listing",
    ["in/a b.png\nin/é.png", "\ufeffin/a b.png\r\n\r\nin/é.png\r\n", "in/a b.png\0in/é.png\0"],
)
def test_inputs_from_a_list(fracpool, listing):
    make("in/a b.png", "in/é.png", "in/other.png")
    Path("list").write_bytes(listing.encode())
    fracpool("pool --files-from list -o out")
    command = [sys.executable, "-m", "fracpool_cli", "pool", "--files-from", "-", "-o", "piped"]
    subprocess.run(command, input=listing.encode(), check=True)
    assert set(files_in("out")) == set(files_in("piped")) == {"a b.pooled.png", "é.pooled.png"}


def test_a_root_fixes_names_and_seeds(fracpool):
    make("data/x/a.png", "data/y/b.png")
    words = "--seed 1 --seed-per-file --scheme random"
    fracpool(f"pool data {words} -o all")
    fracpool(f"pool data/x/a.png --root data {words} -o one")
    assert files_in("one") == {"x/a.pooled.png": files_in("all")["x/a.pooled.png"]}
    assert "not below --root" in fracpool("pool data --root data/x", status=2).err


def test_wildcards_are_expanded_for_shells_that_do_not(fracpool):
    make("in/a.png", "in/b.png", "in/c.jpg")
    assert len(fracpool("info in/*.png --json").records) == 2
    assert "in/*.tif" in fracpool("info in/*.tif", status=1).err


def test_results_of_other_names_lie_side_by_side(fracpool):
    make("in/a.png")
    for options in ("-s 9", "-s 8 --name {stem}", "-s 7 --name {stem}-7 --variants 1"):
        assert not fracpool(f"pool in -o out -q {options}").err
    fracpool("weldon in -k 1 -o out --name {stem}")
    assert set(files_in("out")) == {"a.pooled.png", "a.png", "a-7.v0.png", "a.npy"}


@pytest.mark.parametrize(
    ("others", "options", "cause"),
    [
        ([], "--name {stem} -o in", "in/a.png"),
        ([], "--name same", "both in/a.png and in/b.png"),
        (["in/a.jpg"], "--name {stem}", "both in/a.jpg and in/a.png"),
        (["in/a.mask.png"], "--name {stem} --mask", "a.mask.png"),
        ([], "--name ../{stem}", "{stem}"),
        ([], "--name {name}", "{stem}"),
        ([], "--name {stem}.png", "--format"),
        ([], "--priority rare", "add --labels"),
        ([], "--labels --priority rare --reduce mode", "priority"),
        ([], "--labels --priority 1,1", "(1, 1)"),
        ([], "--label-name a=b", "add --labels-from"),
        ([], "--labels-from nowhere", "--labels-from nowhere"),
        ([], "--variants 2 -u 0.3", "drop -u"),
        ([], "--variants 101", "1 to 100"),
    ],
)
def test_refused_before_any_work(fracpool, others, options, cause):
    make("in/a.png", "in/b.png", *others)
    before = files_in(".")
    assert cause in fracpool(f"pool in {options}", status=2).err
    assert files_in(".") == before and os.listdir() == ["in"]


def test_labels_never_become_jpeg(fracpool):
    save("in/a.jpg", noise((40, 40, 3)))
    save("gt/a.png", noise((40, 40), top=5) * 50)
    (record,) = fracpool("pool in --labels-from gt --format jpg --json").records
    assert [Path(path).suffix for path in record["outputs"]] == [".jpg", ".png"]
    assert set(np.unique(pixels(record["outputs"][1]))) <= set(range(0, 251, 50))


@pytest.mark.parametrize(
    ("size", "mask_size", "turn", "is_unclear"),
    [((20, 20), (20, 20), 6, True), ((20, 30), (20, 30), 3, True), ((20, 30), (30, 20), 6, False)],
)
def test_a_turn_that_sizes_cannot_tell_is_refused(fracpool, size, mask_size, turn, is_unclear):
    save("in/a.jpg", noise((*size, 3)), exif=exif(turn))
    save("gt/a.png", np.zeros(mask_size, np.uint8))
    said = fracpool("pool in --labels-from gt -q", status=int(is_unclear)).err
    assert ("--orient" in said and "--no-orient" in said) == is_unclear
    assert not fracpool("pool in --labels-from gt -q --orient").err


def test_masks_along_the_last_axis_are_refused(fracpool):
    np.save("x.npy", np.zeros((40, 60, 6), np.uint8))
    assert "--layout HWC" in fracpool("pool x.npy --labels -o y.npy", status=1).err


def test_a_list_of_classes_for_colours_is_refused_in_a_dry_run_too(fracpool):
    save("in/a.png", noise((20, 20)))
    save("gt/a.png", noise((20, 20, 3)))
    said = fracpool("pool in --labels-from gt --priority 1,2 --dry-run", status=1).err
    assert "labels gt/a.png: its classes are colours" in said
