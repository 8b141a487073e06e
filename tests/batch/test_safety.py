"""No run destroys a user's file, or tells more than it was told."""

import os
import shutil
import stat
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.conftest import files_in
from tests.files.makers import noise
from tests.files.rasters import geotiff

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs modes and links")


def picture(path, roll=0):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.roll(noise((20, 24, 3)), roll)).save(path)


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@pytest.fixture(autouse=True)
def images(in_scratch_folder):
    picture("images/a.png")
    picture("images/b.png", 1)


@pytest.mark.parametrize(
    ("options", "theirs"),
    [
        ("--name {stem}", "b.png"),
        ("", "b.pooled.png"),
        ("--mask", "a.mask.png"),
        ("--mask", "a.mask.npy"),
        ("--overlay", "a.overlay.png"),
        ("--view", "index.html"),
        ("", "manifest.jsonl"),
    ],
)
def test_a_derived_name_does_not_replace_their_file(fracpool, options, theirs):
    Path("out").mkdir()
    Path("out", theirs).write_bytes(b'{"theirs": 1}\n{"theirs": 2}')
    before, command = everything(), f"pool images -o out --seed 1 {options}"
    for more in ("", "--dry-run", "--resume"):
        error = fracpool(f"{command} {more}", status=2).err
        assert theirs in error
        assert "--overwrite" in error
        assert everything() == before
    fracpool(f"{command} --overwrite")
    assert b"theirs" not in Path("out", theirs).read_bytes()
    fracpool(command)


@posix_only
@pytest.mark.parametrize("name", ["manifest.jsonl", "a.pooled.png"])
def test_nothing_is_written_through_a_link(fracpool, name):
    Path("out").mkdir()
    Path("notes.txt").write_text("mine\nlast line")
    Path("out", name).symlink_to("../notes.txt")
    fracpool("pool images -o out", status=2)
    fracpool("pool images -o out --overwrite")
    assert Path("notes.txt").read_text() == "mine\nlast line"


def test_the_result_of_another_input_of_that_name_is_kept(fracpool):
    picture("u/img.png")
    picture("v/img.png", 1)
    fracpool("pool u/img.png -o d/")
    before = everything()
    assert "img.pooled.png" in fracpool("pool v/img.png -o d/", status=2).err
    assert everything() == before
    fracpool("pool v/img.png -o d/ --overwrite")
    fracpool("pool u/img.png -o d/", status=2)


def test_a_result_that_was_edited_is_theirs(fracpool):
    fracpool("pool images -o out --seed 1")
    picture("out/a.pooled.png", 5)
    assert "a.pooled.png" in fracpool("pool images -o out --seed 1", status=2).err


@pytest.mark.parametrize("side", [20, 1500, 3000])
def test_an_input_is_known_again_only_by_all_of_its_contents(fracpool, side):
    """The largest is too large for a checksum. Both have the same time, as from one archive."""
    for number, folder in enumerate("uv", 1):
        Path(folder).mkdir()
        mask = np.zeros((side, side), np.uint8)
        mask[5, 5] = number
        np.save(f"{folder}/mask.npy", mask)
        os.utime(f"{folder}/mask.npy", (1, 1))
    fracpool("pool u/mask.npy -o d")
    os.rename("u", "renamed")
    assert "u/mask.npy" in fracpool("pool v/mask.npy -o d", status=2).err
    assert np.load("d/mask.pooled.npy").max() == 1
    fracpool("pool renamed/mask.npy -o d")


@pytest.mark.parametrize("side", [20, 9000])
def test_an_edit_of_one_value_is_kept_even_if_it_keeps_the_time(fracpool, side):
    np.lib.format.open_memmap("x.npy", "w+", np.uint8, (side, side))
    fracpool("pool x.npy -r 1.01 -o d")
    status = os.stat("d/x.pooled.npy")
    np.load("d/x.pooled.npy", "r+")[side // 70, 7] = 1
    os.utime("d/x.pooled.npy", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "x.pooled.npy" in fracpool("pool x.npy -o d", status=2).err
    assert np.load("d/x.pooled.npy", "r")[side // 70, 7] == 1


def test_only_a_wholly_blank_result_counts_as_lost_to_a_power_cut(fracpool):
    fracpool("pool images -o out")
    size = Path("out/a.pooled.png").stat().st_size
    Path("out/a.pooled.png").write_bytes(bytes(size - 4) + b"mine")
    fracpool("pool images -o out", status=2)
    Path("out/a.pooled.png").write_bytes(bytes(size))
    Path("out/b.pooled.png").write_bytes(b"")
    fracpool("pool images -o out")


def test_reruns_with_other_settings_and_a_changed_input(fracpool):
    fracpool("pool images -o out --seed 1 --mask --view")
    picture("images/a.png", 7)
    fracpool("pool images -o out -s 5 --mask --view")
    fracpool("pool images/a.png -o out -s 4 --mask --view")
    assert Image.open("out/a.pooled.png").size == (4, 4)


@pytest.mark.parametrize("how", ["copy all", "move all", "copy results", "move inputs", "cd"])
def test_reruns_in_a_copied_or_moved_folder(fracpool, how):
    Path("one").mkdir()
    shutil.move("images", "one/images")
    fracpool("pool one/images -o one/out --view")
    inputs, results = "two/images", "two/out"
    if how == "copy all":
        shutil.copytree("one", "two", copy_function=shutil.copyfile)
    elif how == "move all":
        shutil.move("one", "two")
    elif how == "copy results":
        inputs = "one/images"
        shutil.copytree("one/out", results, copy_function=shutil.copyfile)
    elif how == "move inputs":
        results = "one/out"
        shutil.move("one/images", inputs)
    else:
        os.chdir("one/out")
        inputs, results = "../images", "."
    fracpool(f"pool {inputs} -o {results} --view -s 3")
    assert Image.open(f"{results}/b.pooled.png").size == (3, 3)


def killed_after_a_result(fracpool, words):
    """Run a command in a process that is killed as soon as its first result has its name."""

    def rename_and_die(old, new):
        os.rename(old, new)
        if new.endswith(".png"):
            os.kill(os.getpid(), 9)

    if (child := os.fork()) == 0:
        os.replace = rename_and_die
        try:
            fracpool(f"{words} -j 1")
        finally:
            os._exit(0)
    assert os.waitpid(child, 0)[1] == 9


@posix_only
@pytest.mark.parametrize("earlier", [False, True])
def test_a_rerun_after_a_kill_between_a_result_and_its_record(fracpool, earlier):
    if earlier:
        fracpool("pool images -o out -s 9")
    killed_after_a_result(fracpool, "pool images -o out -s 7")
    assert Image.open("out/a.pooled.png").size == (7, 7)
    fracpool("pool images -o out -s 5")
    assert Image.open("out/a.pooled.png").size == (5, 5)
    assert sorted(files_in("out")) == ["a.pooled.png", "b.pooled.png"]


NAMED = [
    ("pool images/a.png -o named.npy", "named.npy"),
    ("pool images/a.png -o named.npy --mask", "named.mask.npy"),
    ("pool images/a.png -o named.npy --save-grid grid.json", "grid.json"),
    ("weldon images -k 1 --table table.csv", "table.csv"),
]


@pytest.mark.parametrize(("command", "name"), NAMED)
def test_a_file_that_is_named_is_replaced_unless_it_is_read_only(fracpool, command, name):
    Path(name).write_text("theirs")
    os.chmod(name, 0o444)
    before = everything()
    for more in ("", "--overwrite", "--dry-run"):
        error = fracpool(f"{command} {more}", status=2).err
        assert name in error and "read-only" in error
        assert everything() == before
    os.chmod(name, 0o644)
    fracpool(command)
    assert Path(name).read_bytes() != b"theirs"


@pytest.mark.parametrize(
    "command",
    [
        "weldon --files-from list.csv -k 1 --table list.csv",
        "weldon images -k 1 --names list.csv --table list.csv",
        "pool --files-from list.csv --save-grid list.csv",
        "pool images/a.png -o images/a.png",
        "pool images --name {stem} -o images",
        "pool images --name {stem} --labels-from masks -o masks",
        "weldon images/a.png -k 1 --overlay --on images/x.overlay.png -o images/x.npy",
    ],
)
def test_what_the_run_reads_is_never_replaced(fracpool, command):
    Path("list.csv").write_text("images/a.png\n")
    shutil.copytree("images", "masks")
    if "--on" in command:
        picture("images/x.overlay.png")
    before = everything()
    fracpool(f"{command} --overwrite", status=2)
    assert everything() == before


@pytest.mark.parametrize("output", ["out/x.pooled.tiff", "out"])
def test_a_tiffs_sidecars_go_with_it(fracpool, output):
    geotiff(noise((1, 20, 24)))
    Path("out").mkdir()
    fracpool("pool x.tif -o", output)
    sidecars = [Path(f"out/x.pooled.tiff.{end}") for end in ("ovr", "aux.xml", "msk")]
    sidecars += [Path("out/x.pooled.RPB"), Path("out/x.pooled_rpc.txt")]
    for sidecar in sidecars:
        sidecar.write_text("stale")
    fracpool("pool x.tif --dry-run -o", output)
    assert all(sidecar.exists() for sidecar in sidecars)
    fracpool("pool x.tif -o", output)
    assert not any(sidecar.exists() for sidecar in sidecars)


@pytest.mark.parametrize("output", ["out/x.pooled.tiff", "out"])
def test_rpcs_that_would_stay_beside_a_new_tiff_are_refused(fracpool, output):
    geotiff(noise((1, 20, 24)))
    Path("out").mkdir()
    Path("out/x.pooled.RPB").write_text("theirs")
    assert "x.pooled.RPB" in fracpool("pool x.tif -o", output, status=2).err
    assert files_in("out") == {"x.pooled.RPB": b"theirs"}


def test_an_ome_tiffs_result_keeps_its_ending_and_is_guarded(fracpool):
    tifffile.imwrite("c.ome.tif", noise((20, 24)))
    for _ in range(2):
        fracpool("pool c.ome.tif --mask -o out")
    assert set(files_in("out")) == {"c.pooled.ome.tiff", "c.ome.mask.npy", "c.ome.mask.png"}
    Path("out/c.pooled.ome.tiff").write_text("theirs")
    assert "c.pooled.ome.tiff" in fracpool("pool c.ome.tif -o out", status=2).err
    fracpool("pool c.ome.tif -o named --name {stem}")
    assert set(files_in("named")) == {"c.ome.tiff"}


@pytest.mark.parametrize(
    "command",
    [
        "pool . --mask --view --overlay --picture-format svg --format png,npy,h,tiff,h5",
        "pool a.png --view --save-grid ../../out/grid.json --labels-from ../../masks",
        "weldon . -k 1 --view --table ../../out/table.csv",
        "weldon a.png -k 1 --view --table ../../out/table.npz",
    ],
)
def test_files_hold_no_more_of_a_path_than_was_typed(fracpool, tmp_path, command):
    shutil.copytree("images", "masks")
    shutil.copytree("images", "JaneDoe/biopsy")
    os.chdir("JaneDoe/biopsy")
    fracpool(f"{command} -o ../../out")
    written = [path for path in Path("../../out").rglob("*") if path.is_file()]
    assert len(written) > 2
    for path in written:
        for secret in ("JaneDoe", "biopsy", tmp_path.name):
            assert secret.encode() not in path.read_bytes(), path


@posix_only
@pytest.mark.parametrize(
    "command",
    [
        "pool images -o out --mask --view --overlay",
        "pool images/a.png -o out/a.png --mask --view",
        "weldon images -k 1 -o out --view --table out/table.csv",
    ],
)
def test_nothing_is_more_readable_than_its_input(fracpool, command):
    Path("out").mkdir()
    os.chmod("images/a.png", 0o600)
    fracpool(command)
    modes = {path.name: mode(path) for path in Path("out").rglob("*") if path.is_file()}
    assert {modes[name] for name in modes if not name.startswith("b.")} == {0o600}
    assert all(modes[name] == mode("images/b.png") for name in modes if name.startswith("b."))


def set_acl(path, kind, user, group, other):
    """Give these rights to the user 12345, the file's group and all others."""
    entries = [(1, 7, -1), (2, user, 12345), (4, group, -1), (16, 7, -1), (32, other, -1)]
    value = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(path, f"system.posix_acl_{kind}", value)
    except (AttributeError, OSError):
        pytest.skip("needs POSIX ACLs")


@pytest.mark.parametrize(
    ("user", "group", "other", "expected"),
    [(4, 0, 0, 0o600), (4, 0, 4, 0o600), (0, 4, 4, 0o600), (0, 4, 0, 0o600), (4, 4, 0, 0o640)],
)
def test_those_whom_an_acl_shuts_out_cannot_read_the_result(fracpool, user, group, other, expected):
    set_acl("images/a.png", "access", user, group, other)
    fracpool("pool images/a.png -o out")
    assert mode("out/a.pooled.png") == mode("out/manifest.jsonl") == expected


def test_the_output_folders_acl_does_not_open_a_private_result(fracpool):
    Path("out").mkdir()
    set_acl("out", "default", 4, 4, 4)
    os.chmod("images/a.png", 0o640)
    fracpool("pool images/a.png -o out")
    assert mode("out/a.pooled.png") == mode("out/manifest.jsonl") == 0o600


@posix_only
def test_a_manifest_stays_as_private_as_any_input_that_it_lists(fracpool):
    for name, allowed in (("a", 0o604), ("b", 0o640)):
        os.chmod(f"images/{name}.png", allowed)
        fracpool(f"pool images/{name}.png -o out")
    assert mode("out/a.pooled.png") == mode("out/manifest.jsonl") == 0o600


@posix_only
@pytest.mark.parametrize("name", ["out/manifest.jsonl", "out/a.pooled.png", "images/a.png"])
def test_a_file_that_may_not_be_read_is_named(fracpool, name):
    fracpool("pool images/a.png -o out")
    os.chmod(name, 0o200)
    user = os.geteuid()
    for path in (Path(), *Path().rglob("*")):  # An administrator may read anything.
        os.chown(path, user or 65534, -1)
    os.seteuid(user or 65534)
    try:
        error = fracpool("pool images/a.png -o out", status=1).err
    finally:
        os.seteuid(user)
    assert name in error and "permission denied" in error


@posix_only
@pytest.mark.parametrize("output", ["out", "out/a.pooled.png"])
def test_nothing_is_more_readable_than_the_file_it_replaces(fracpool, output):
    Path("out").mkdir()
    fracpool("pool images/a.png -o", output)
    os.chmod("out/a.pooled.png", 0o600)
    fracpool("pool images/a.png -o", output)
    assert mode("out/a.pooled.png") == 0o600


def test_a_file_name_of_no_format_makes_no_folder(fracpool):
    assert "m.onnx" in fracpool("pool images/a.png -o m.onnx", status=2).err
    assert not Path("m.onnx").exists()
    fracpool("pool images/a.png -o m.onnx/")
    assert Path("m.onnx/a.pooled.png").exists()
