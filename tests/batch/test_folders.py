import errno
import json
import os
import shutil
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import rasterio
from PIL import Image

from fracpool_cli.disk.protection import Readers
from fracpool_cli.files import table
from tests.conftest import SAMPLES, files_in
from tests.files.makers import noise


def make(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise((20, 30))).save(path, "png")


def statuses(ran):
    return {Path(record["input"]).name: record["status"] for record in ran.records}


def test_the_search_mirrors_paths_and_counts_what_it_passes_over(fracpool):
    make("in/a.png", "in/x/y/B.JPG", "in/x/plain", "in/._a.jpg", "in/.git/c.png", "in/out/old.png")
    Path("in/Thumbs.db").write_bytes(b"\xd0\xcf\x11\xe0")
    Path("in/notes.txt").write_text("BM is how this note starts")
    Path("in/notes.docx").write_bytes(b"PK\3\4")
    os.symlink("..", "in/x/up")
    os.symlink("../..", "in/x/further")
    os.symlink("self.png", "in/self.png")
    os.mkfifo("in/pipe.png")
    summary = fracpool("pool in -o in/out").err
    assert set(files_in("in/out")) == {
        "old.png",
        "a.pooled.png",
        "x/y/B.pooled.png",
        "x/plain.pooled.png",
    }
    assert "2 hidden, 3 link loop, 4 other type, 1 output folder" in summary


def test_several_inputs_mirror_below_their_common_parent(fracpool):
    make("data/a/1.png", "data/b/1.png", "data/b/2.png")
    assert len(fracpool("pool data/a data/b/1.png ./data/a/1.png -o out --json").records) == 2
    assert set(files_in("out")) == {"a/1.pooled.png", "b/1.pooled.png"}
    assert "3 inputs" in fracpool("pool data -o one.png", status=2).err


def test_results_beside_their_inputs_are_not_pooled_again(fracpool):
    make("in/a.png", "in/b.png")
    for _ in range(2):
        assert len(fracpool("pool in -o in --json").records) == 2
    make("in/a.mask.png")
    before = Path("in/a.mask.png").read_bytes()
    assert "in/a.mask.png" in fracpool("pool in -o in --mask", status=1).err
    assert Path("in/a.mask.png").read_bytes() == before


def test_inputs_that_would_share_a_name(fracpool):
    make("in/a.png", "in/A.jpg", "in/a.png.png", "in/b.png", "in/c.png", "in/C.png")
    assert fracpool("pool in -o out", status=1).err.count("error: in/") == 2
    assert set(files_in("out")) == {
        f"{name}.pooled.png" for name in ("a.png", "A.jpg", "a.png.png", "b")
    }


def test_include_exclude_and_dry_run(fracpool):
    make("in/a.png", "in/b.jpg", "in/x/c.png", "in/x/raw/d.png")
    words = "pool in --include *.png --exclude raw --mask --json"
    planned = fracpool(f"{words} --dry-run").records
    assert os.listdir() == ["in"]
    assert sorted(r["outputs"] for r in fracpool(words).records) == [r["outputs"] for r in planned]
    assert [record["input"] for record in planned] == ["in/a.png", "in/x/c.png"]
    assert "4 excluded" in fracpool("pool in --include *.tif", status=1).err


@pytest.mark.parametrize("jobs", [1, 2])
def test_one_bad_file_among_good_ones(fracpool, jobs):
    make(*(f"in/{n}.png" for n in range(9)))
    Path("in/4.png").write_text("text")
    summary = fracpool(f"pool in -o out -s 3 --kernel-size 2 -j {jobs}", status=1).err
    assert "8 done, 1 failed" in summary and "error: in/4.png: " in summary
    assert summary.count("coverage is") == 1 and "8 inputs" in summary
    records = list(map(json.loads, Path("out/manifest.jsonl").read_text().splitlines()))
    assert [record["input"] for record in records if record["status"] != "ok"] == ["in/4.png"]
    assert len(files_in("out")) == 8


def test_a_result_depends_on_neither_jobs_nor_neighbours(fracpool):
    words = "--seed 3 --scheme random --mask --overlay"
    shutil.copytree(SAMPLES, "in", ignore=shutil.ignore_patterns("evidence"))
    for jobs in (1, 3):
        fracpool(f"pool in {words} -j {jobs} -o out{jobs}")
    fracpool(f"pool in/scene.png {words} -o alone")
    assert files_in("out1") == files_in("out3")
    assert files_in("alone").items() < files_in("out1").items()


@pytest.mark.parametrize("per_file", ["", "--seed-per-file"])
def test_photos_and_their_labels_stay_aligned(fracpool, per_file):
    classes = Image.open(SAMPLES / "scene-labels.png")
    for folder in ("images", "labels"):
        Path(folder).mkdir()
    for name in "ab":
        classes.save(f"labels/{name}.png")
        Image.fromarray(np.asarray(classes) * 50).save(f"images/{name}.tif")
    fracpool(f"pool images --seed 1 --scheme random -o out/images {per_file}")
    as_labels = "--labels --priority highest"
    fracpool(f"pool labels --seed 1 --scheme random -o out/labels {as_labels} {per_file}")
    images, labels = (
        [np.asarray(Image.open(f"out/{kind}/{n}.pooled.png")) for n in "ab"]
        for kind in ("images", "labels")
    )
    np.testing.assert_array_equal(images, np.array(labels) * 50)
    assert set(np.unique(labels)) == set(np.unique(classes))
    assert np.array_equal(*labels) == (not per_file)


def test_large_images_in_small_files_are_not_held_together(fracpool):
    os.mkdir("in")
    Image.new("L", (2500, 2000)).save("in/0.png")
    for number in range(1, 48):
        shutil.copy("in/0.png", f"in/{number}.png")
    tracemalloc.start()
    fracpool("pool in -r 9 -j 1")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6  # A worker is sent 24 of them at a time, of 5 MB each.


def test_a_file_that_fails_late_does_not_take_its_group_with_it(fracpool):
    make(*(f"in/{number:02}.png" for number in range(40)))
    data = Path("in/03.png").read_bytes()
    Path("in/03.png").write_bytes(data[:80] + bytes(20) + data[100:])
    os.makedirs("out/05.pooled.png")
    ran = fracpool("pool in -o out -j 1 --overwrite --json", status=1)
    assert {name for name, status in statuses(ran).items() if status != "ok"} == {
        "03.png",
        "05.png",
    }
    assert len(files_in("out")) == 38 and len(set(files_in("out").values())) == 1


@pytest.mark.parametrize("name", ["é", "e\u0301"])
def test_a_files_seed_is_pinned(fracpool, name):
    make(f"in/x/{name}.png")
    (record,) = fracpool("pool in --seed 7 --seed-per-file --json").records
    assert record["seed"] == 186721736029833


def test_resume_redoes_exactly_what_changed(fracpool):
    make(*(f"in/{name}.png" for name in "abcde"))
    seed = fracpool("pool in -o out --mask --json").records[0]["seed"]
    before = files_in("out")
    stamp = os.stat("in/a.png")
    make("in/a.png")
    os.utime("in/a.png", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    os.unlink("out/b.mask.npy")
    Path("out/c.pooled.png").write_bytes(b"x" * len(before["c.pooled.png"]))
    with open("out/manifest.jsonl", "a") as manifest:
        manifest.write('[]\n{"format": 1, "state": 3}\n{"format": 1, "inp')
    Path("out/.fracpool-0123456789abcdef.tmp").touch()
    ran = fracpool("pool in --mask --json --resume -o", Path("out").resolve())
    assert statuses(ran) == {
        "a.png": "ok",
        "b.png": "ok",
        "c.png": "ok",
        "d.png": "skipped",
        "e.png": "skipped",
    }
    assert {record["seed"] for record in ran.records} == {seed}
    assert files_in("out") == before
    assert all(
        json.loads(line) is not None for line in Path("out/manifest.jsonl").read_text().splitlines()
    )
    assert set(statuses(fracpool("pool in -o out --mask --json --resume")).values()) == {"skipped"}
    assert set(statuses(fracpool("pool in -o out --mask --json --resume -s 5")).values()) == {"ok"}


def test_resume_notices_a_changed_grid_file(fracpool):
    make("in/a.png")
    for size, status in ((5, "ok"), (None, "skipped"), (6, "ok")):
        if size:
            fracpool(f"grid 20x30 -s {size} --save-grid g.json")
        assert fracpool("pool in --load-grid g.json --resume --json").records[0]["status"] == status


def test_resume_notices_a_world_file_that_comes_changes_or_goes(fracpool):
    def resumed():
        return fracpool("pool in -r 2 --resume --json").records[0]["status"]

    make("in/a.png")
    assert (resumed(), resumed()) == ("ok", "skipped")
    for size in (10, 300):
        Path("in/a.pgw").write_text(f"{size}\n0\n0\n-{size}\n5\n5\n")
        assert (resumed(), resumed()) == ("ok", "skipped")
        with rasterio.open("fracpool-out/a.pooled.tiff") as result:
            assert result.res == (2 * size, 2 * size)
    os.unlink("in/a.pgw")
    assert (resumed(), resumed()) == ("ok", "skipped")


def test_a_full_disk_stops_the_run(fracpool, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    make(*(f"in/{n}.png" for n in range(50)))
    monkeypatch.setattr(
        os, "replace", lambda old, new: (fail if "npy" in new else os.rename)(old, new)
    )
    ran = fracpool("pool in -o out --format npy -j 1 --json", status=1)
    assert len(ran.records) <= 2 and "no space left" in ran.err and "--resume" in ran.err
    assert not files_in("out")


@pytest.mark.parametrize(
    "options", ["--exclude in/a", "--exclude ./in/a/", "--include b", "--include in/b/*"]
)
def test_patterns_may_name_folders_as_they_are_typed(fracpool, options):
    make("in/a/1.png", "in/b/2.png")
    assert list(statuses(fracpool(f"pool in --json {options}"))) == ["2.png"]


def test_a_dry_run_finds_what_is_no_image(fracpool):
    Path("notes.png").write_text("text")
    assert "notes.png" in fracpool("pool notes.png --dry-run", status=1).err


def test_files_of_one_size_are_each_planned_by_their_own_header(fracpool):
    os.mkdir("in")
    for name, options in {"a": {}, "b": {"dpi": (100, 100)}, "c": {"dpi": (300, 300)}}.items():
        Image.new("L", (8, 8)).save(f"in/{name}.png", **options)
    for name, colour in (("d", [255, 0, 0]), ("e", [0, 0, 255])):
        (image := Image.new("P", (8, 8))).putpalette(colour)
        image.save(f"in/{name}.png")
    fracpool("pool in -r 2 --labels -j 1 -o out")
    a, b, c, d, e = (Image.open(f"out/{name}.pooled.png") for name in "abcde")
    assert "dpi" not in a.info and [round(each.info["dpi"][0]) for each in (b, c)] == [50, 150]
    assert [each.getpalette()[:3] for each in (d, e)] == [[255, 0, 0], [0, 0, 255]]


def test_unpool_takes_the_size_from_the_manifest_and_refuses_another(fracpool):
    make("in/a.png", "in/deep/b.png")
    fracpool("pool in --mask -s none,9 -o out")
    words = "unpool out/deep/b.pooled.png out/deep/b.mask.npy -o back.npy"
    for size in ("", "-s 20x30", "-s none,30"):
        fracpool(f"{words} {size}")
        back = np.load("back.npy")
        assert back.any() and np.array_equal(back, noise((20, 30)) * (back > 0))
    for size in ("30x20", "21x30", "30", "none,31", "1x20x30"):
        assert "20x30" in fracpool(f"{words} -s {size}", status=2).err
    shutil.copytree("out/deep", "elsewhere")
    assert "-s" in fracpool(words.replace("out/deep", "elsewhere"), status=2).err


def test_unpool_reads_changed_values_as_their_mask_was_laid_out(fracpool):
    x = noise((2, 9, 12, 20), "float32")
    np.save("x.npy", x)
    fracpool("pool x.npy --layout NHWC --mask -o out")
    np.save("doubled.npy", 2 * np.load("out/x.pooled.npy"))
    fracpool("unpool doubled.npy out/x.mask.npy -o back.npy")
    back = np.load("back.npy")
    assert back.any() and np.array_equal(back, 2 * x * (back != 0))


@pytest.mark.parametrize("wide", [False, True])
def test_a_table_is_written_without_holding_a_python_object_for_each_value(monkeypatch, wide):
    monkeypatch.setattr(table, "_LISTED_AT_ONCE", 100)
    count = 10_000
    values, mask = np.arange(count, dtype=float)[None], np.arange(count)[None]
    rows = table.Rows(values, mask, np.empty((1, count, 0)), (0,), (), (), count // 2, False)
    tracemalloc.start()
    table.write_table("t.csv", {"long.npy": rows}, wide, Readers())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * count
    assert Path("t.csv").read_text().count(".0") == count


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has unlinked files")
@pytest.mark.parametrize("trouble", [None, "no unlinked files", "names are taken meanwhile"])
def test_many_small_files_are_written_like_one(fracpool, monkeypatch, trouble):
    Path("in").mkdir()
    for number in range(12):
        np.save(f"in/{number}.npy", np.arange(30.0).reshape(5, 6) * number)
    words = "--seed 1 --mask --format npy,tiff,h5 -j 1 --root in"
    for path in Path("in").iterdir():
        fracpool(f"pool {path} {words} -o alone")
    link, linked = os.link, []

    def watched_link(old, new, **keywords):
        linked.append(new)
        if trouble and not new.endswith(".tmp"):
            Path(new).touch()
        link(old, new, **keywords)

    monkeypatch.setattr(os, "link", watched_link)
    if trouble == "no unlinked files":
        monkeypatch.setattr(os, "O_TMPFILE", os.O_DIRECTORY)
    fracpool(f"pool in {words} -o out")
    assert bool(linked) == (trouble != "no unlinked files")
    assert files_in("out") == files_in("alone")
    assert len({path.stat().st_mode for path in Path().glob("*/*.pooled.*")}) == 1
    records = fracpool(f"pool in {words} -o out --resume --json").records
    assert {record["status"] for record in records} == {"skipped"}
