"""A rerun never misleads."""

import errno
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
import tifffile

from tests.batch.test_disasters import wait_until
from tests.batch.test_folders import make
from tests.batch.test_safety import killed_after_a_result
from tests.conftest import ROOT, files_in
from tests.files.makers import noise, one_of_each

needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs links, locks and signals")


def slides(folder, names="ab"):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name in names:
        np.save(f"{folder}/{name}.npy", noise((9, 2), "float32"))


def inputs_of(ran):
    return sorted(record["input"] for record in ran.records)


@pytest.mark.parametrize(
    "words",
    ["pool", "pool --stretch", "pool --mask --weldon-k 1", "pool -s 25", "weldon -k 1 --mask"],
)
def test_a_dry_run_lists_exactly_what_the_run_writes(fracpool, words):
    Path("in").mkdir()
    for name, data in one_of_each().items():
        Path("in", f"{name}.npz" if name == "npz" else name).write_bytes(data)
    tifffile.imwrite("in/float.tif", noise((30, 40), "float32"))
    status = int("-s" in words.split() or "weldon -k" in words)  # Some arrays do not fit.
    planned = fracpool(f"{words} in -o out --json --dry-run", status=status).records
    assert not Path("out").exists()
    done = fracpool(f"{words} in -o out --json", status=status).records
    assert {r["input"]: r["outputs"] for r in planned} == {r["input"]: r["outputs"] for r in done}
    assert {f"out/{name}" for name in files_in("out")} == {p for r in done for p in r["outputs"]}


def test_our_stale_companions_are_removed(fracpool):
    make("a.png")
    fracpool("pool a.png --seed 1 --mask --weldon-k 1 -o d")
    before = set(files_in("d"))
    planned = fracpool("pool a.png --seed 2 -o d --dry-run").err
    assert "d/a.mask.npy" in planned and set(files_in("d")) == before
    said = fracpool("pool a.png --seed 2 -o d").err
    assert set(files_in("d")) == {"a.pooled.png"}
    assert "d/a.mask.npy" in said and "warning" not in said
    assert "mask" not in fracpool("pool a.png --seed 2 -o d --resume").err


def test_companions_that_still_hold_stay_until_they_do_not(fracpool):
    make("a.png")
    fracpool("pool a.png --seed 1 --mask --weldon-k 1 -o d")
    before = set(files_in("d"))
    assert "mask" not in fracpool("pool a.png --seed 1 --weldon-k 1 --format npy -o d").err
    assert set(files_in("d")) == before | {"a.pooled.npy"}
    fracpool("weldon a.png -k 2 -o d")
    assert set(files_in("d")) == before - {"a.weldon-mask.npy"} | {"a.pooled.npy"}
    make("a.png")
    fracpool("pool a.png --seed 1 --weldon-k 1 -o d")
    assert set(files_in("d")) == {"a.pooled.png", "a.pooled.npy", "a.weldon.npy"}


@pytest.mark.parametrize(
    ("first", "second", "warns"),
    [
        ("--seed 1 --format npy --mask", "--seed 1 --weldon-k 2", False),
        ("--seed 1 --weldon-k 2 --mask", "--seed 1", False),
        ("--seed 1 --labels-from gt", "--seed 1", False),
        ("--seed 1 --mask", "--seed 1 --variants 2", False),
        ("--seed 1 --labels-from gt --variants 2 --name {stem}", "--seed 2", False),
        ("--seed 1 --format npy", "--seed 2", True),
        ("--seed 1 --labels-from gt", "--seed 2 --variants 2", True),
        ("--seed 1 --mask --name {stem}", "--seed 2", True),
    ],
)
def test_results_stay_and_so_does_what_goes_with_them(fracpool, first, second, warns):
    make("a.png", "gt/a.png")
    fracpool(f"pool a.png --scheme random -o d {first}")
    before = files_in("d")
    said = fracpool(f"pool a.png --scheme random -o d -q {second}").err
    assert before.items() <= files_in("d").items()
    assert ("warning" in said) == warns


def test_other_files_are_warned_of_and_never_removed(fracpool):
    make("a.png", "d/a.overlay.png")
    fracpool("pool a.png --seed 1 --mask -o d")
    Path("d/a.mask.npy").write_text("edited")
    said = fracpool("pool a.png --seed 2 -o d -q").err
    assert all(word in said for word in ("warning", "d/a.mask.npy", "d/a.overlay.png"))
    assert set(files_in("d")) == {"a.pooled.png", "a.mask.npy", "a.overlay.png"}
    fracpool("pool a.png --seed 1 --mask -o x.npy")
    assert "x.mask.npy" in fracpool("pool a.png --seed 2 -o x.npy -q").err
    assert Path("x.mask.npy").exists()


def test_another_inputs_result_of_another_format_is_kept(fracpool):
    make("u/img.png")
    slides("v", ["img"])
    fracpool("pool u/img.png -o d")
    assert "d/img.pooled.png" in fracpool("pool v/img.npy -o d -q").err
    assert set(files_in("d")) == {"img.pooled.png", "img.pooled.npy"}


@contextmanager
def another_run(words):
    """A run that has begun to write to `d`, and waits for its standard input until the end."""
    command = [sys.executable, "-m", "fracpool_cli", "pool", "-", "-qo", "d", *words.split()]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        wait_until(lambda: list(Path().glob("d/.*.run")))
        yield
        process.communicate(Path("a.png").read_bytes())
    assert process.returncode == 0


@needs_posix
def test_a_run_beside_another_warns_if_their_settings_differ(fracpool):
    make("a.png")
    with another_run("--seed 1"):
        assert not fracpool("pool a.png -o d --seed 1 -q").err
        assert "another run" in fracpool("pool a.png -o d --seed 2 -q").err
    assert not fracpool("pool a.png -o d --seed 3 -q").err


@needs_posix
@pytest.mark.parametrize("file_system", ["NFS", "without locks"])
def test_a_living_run_keeps_its_journal_on_a_network_file_system(
    fracpool, monkeypatch, file_system
):
    import fcntl

    def flock(descriptor, how, real=fcntl.flock):
        if file_system == "without locks":
            raise OSError(errno.ENOLCK, "No locks available")
        if how & fcntl.LOCK_EX and fcntl.fcntl(descriptor, fcntl.F_GETFL) & 3 == os.O_RDONLY:
            raise OSError(errno.EBADF, "Bad file descriptor")
        real(descriptor, how)

    make("a.png")
    monkeypatch.setattr(fcntl, "flock", flock)
    with another_run("--seed 1"):
        fracpool("pool a.png -o d --seed 1")
    for name in ("0123456789abcdef.01234567.run", "0123456789abcdef.tmp"):
        Path(f"d/.fracpool-{name}").touch()
        if file_system == "without locks":
            os.utime(f"d/.fracpool-{name}", (0, 0))
    fracpool("pool a.png -o d --seed 1")
    assert set(files_in("d")) == {"a.pooled.png", "stdin.pooled.png"}


@pytest.mark.parametrize("side", [30, 4400])
def test_resume_does_not_keep_another_runs_file_of_the_same_size_and_time(fracpool, side):
    np.save("a.npy", np.resize(noise((997,)), (side, side)))
    words = "pool a.npy --scheme random --json -o"
    fracpool(f"{words} d --seed 1")
    os.rename("d/a.pooled.npy", "theirs.npy")
    fracpool(f"{words} d --seed 2")
    ours, status = files_in("d"), os.stat("d/a.pooled.npy")
    assert fracpool(f"{words} d --resume").records[0]["status"] == "skipped"
    os.utime("theirs.npy", ns=(status.st_atime_ns, status.st_mtime_ns))
    os.replace("theirs.npy", "d/a.pooled.npy")
    assert fracpool(f"{words} d --resume").records[0]["status"] == "ok"
    assert files_in("d") == ours


def test_resume_takes_up_only_a_seed_of_the_same_framework(fracpool):
    make("a.png")
    words = "pool a.png --json --resume"
    fracpool(f"{words} --seed 0")
    (first,), (again,) = (fracpool(f"{words} --like tensorflow").records for _ in range(2))
    assert (again["status"], again["seed"]) == ("skipped", first["seed"])
    assert fracpool(words).records[0]["seed"] == 0


@pytest.mark.parametrize("blank", ["\n", " \r\n\r\n"])
def test_blank_lines_in_the_manifest_do_not_matter(fracpool, blank):
    make("in/a.png", "in/b.png")
    fracpool("pool in -o d")
    manifest = Path("d/manifest.jsonl")
    manifest.write_text(blank + manifest.read_text().replace("\n", f"\n{blank}"))
    assert [r["status"] for r in fracpool("pool in -o d --resume --json").records] == [
        "skipped"
    ] * 2


def test_a_companion_that_its_record_does_not_describe_is_warned_of(fracpool):
    """Records before 0.4.0 do not say which of their files is the result."""
    shutil.copytree(ROOT / "tests/released/0.3.0", ".", dirs_exist_ok=True)
    said = fracpool("pool images -r 2 --seed 8 --format png,npy -o pooled").err
    assert ".mask.npy" in said and "warning" in said
    assert Path("pooled/a.mask.npy").exists()


@pytest.mark.parametrize("first", ["", "-o .", "--table first.npz"])
def test_a_search_passes_over_listed_results(fracpool, first):
    slides(".")
    fracpool(f"weldon . -k 1 {first}")
    ran = fracpool("weldon . -k 1 -o second --table c.csv --json")
    assert inputs_of(ran) == ["./a.npy", "./b.npy"]
    assert f"{2 + ('table' in first)} earlier result" in ran.err


def test_a_folder_of_results_that_is_named_is_read(fracpool):
    slides("in")
    fracpool("pool in -o out")
    assert len(fracpool("pool out -o again --json").records) == 2


@needs_posix
def test_each_real_folder_is_searched_once_under_its_own_name(fracpool):
    slides("in/run1")
    os.symlink("run1", "in/latest")
    for words in ("in", "in/latest in/run1", "in --include *.npy"):
        found = inputs_of(fracpool(f"weldon {words} -k 1 --json --dry-run"))
        assert found == ["in/run1/a.npy", "in/run1/b.npy"]
    for words in ("--include latest", "--exclude run1"):
        found = inputs_of(fracpool(f"weldon in {words} -k 1 --json --dry-run"))
        assert found == ["in/latest/a.npy", "in/latest/b.npy"]


@needs_posix
@pytest.mark.parametrize("options", ["", "--include to1 --include a.npy"])
def test_folders_that_all_link_to_each_other(fracpool, options):
    for number in range(8):
        slides(f"in/{number}", "a")
    for here, there in itertools.permutations(range(8), 2):
        os.symlink(f"../{there}", f"in/{here}/to{there}")
    assert len(fracpool(f"info in --json {options}").records) == 8


def test_a_table_among_the_inputs_can_be_written_again(fracpool):
    slides("b")
    for inputs in ("b", "b", "b/a.npy b/b.npy b/cohort.npz"):
        fracpool(f"weldon {inputs} -k 2 --table b/cohort.npz -o b/out")
        assert np.load("b/cohort.npz")["names"].tolist() == ["b/a.npy", "b/b.npy"]
    np.savez("b/slide.npz", noise((9, 2)))
    assert "b/slide.npz" in fracpool("weldon b -k 2 --table b/slide.npz", status=2).err


def has_data(path):
    with suppress(FileNotFoundError):
        return path.stat().st_size > 0


@contextmanager
def writing_a_large_result(output):
    np.lib.format.open_memmap("x.npy", "w+", np.uint8, (40_000, 40_000))
    command = [sys.executable, "-m", "fracpool_cli", "pool", "x.npy", "--mask", "-o", output]
    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: any(map(has_data, Path().rglob(".fracpool-*.tmp"))))
            yield process
            process.wait(30)
        finally:
            process.kill()


@needs_posix
@pytest.mark.parametrize("output", ["y.npy", ".", "out"])
@pytest.mark.parametrize("number", [signal.SIGTERM, getattr(signal, "SIGKILL", None)])
def test_a_killed_run_leaves_nothing_for_good(fracpool, output, number):
    with writing_a_large_result(output) as process:
        process.send_signal(number)
    assert process.returncode == -number
    assert bool(list(Path().rglob(".fracpool-*"))) == (number != signal.SIGTERM)
    np.save("x.npy", noise((9, 9)))
    fracpool(f"pool x.npy -o {output}")
    assert not list(Path().rglob(".fracpool-*"))


@needs_posix
def test_a_living_runs_files_are_left_alone(fracpool):
    make("a.png")
    with writing_a_large_result("y.npy") as process:
        process.send_signal(signal.SIGSTOP)
        theirs = {path for path in Path().glob(".fracpool-*.tmp") if has_data(path)}
        fracpool("pool a.png -o z.npy")
        assert theirs and theirs <= set(Path().glob(".fracpool-*.tmp"))
        process.kill()


@needs_posix
def test_results_among_the_inputs_are_known_before_they_are_recorded(fracpool):
    make("in/a.png")
    killed_after_a_result(fracpool, "pool in -o in")
    assert Path("in/a.pooled.png").exists() and not Path("in/manifest.jsonl").read_text()
    assert inputs_of(fracpool("pool in -o in --json")) == ["in/a.png"]
    assert set(files_in("in")) == {"a.png", "a.pooled.png"}


def test_a_grid_file_for_other_axes_names_both_sizes(fracpool):
    make("a.png")
    Path("g.json").write_text(json.dumps({"boundaries": [[0, 3, 7]]}))
    said = fracpool("pool a.png --load-grid g.json", status=1).err
    assert "size 7," in said and "is 20x30" in said


def test_importing_a_codec_changes_nothing_for_the_process():
    program = """
import warnings, numpy, PIL.Image, imagecodecs, tifffile
import numcodecs  # astropy imports it where Zarr is installed, and it adds a filter of its own.
from fracpool_cli.files.formats import FORMATS
state = lambda: (PIL.Image.MAX_IMAGE_PIXELS, list(warnings.filters))
before = state()
for row in FORMATS:
    row.codec()
assert state() == before
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    "change",
    [
        {"input_shape": True},
        {"layout": [None]},
        {"layout": "NLC"},
        {"key": {}},
        {"error": True},
        {"outputs": 0},
        {"backend": float("inf")},
        {"input": "\ud800"},
    ],
)
def test_a_job_with_a_damaged_record_is_done_again(fracpool, change):
    words = "weldon a.npy -k 1 -o out --resume --json"
    np.save("a.npy", np.ones((4, 2)))
    (record,) = fracpool(words).records
    Path("out/manifest.jsonl").write_text(json.dumps(record) + "\n")
    assert fracpool(words).records[0]["status"] == "skipped"
    Path("out/manifest.jsonl").write_text(json.dumps(record | change) + "\n")
    assert fracpool(words).records[0]["status"] == "ok"
