"""What programs and stored files from a release can count on. Never regenerate these files."""

import json
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.released import freeze

RELEASE = Path(__file__).parent / "0.1.0"
RESUMABLE = [run for run in freeze.RUNS if (RELEASE / run.split()[-1] / "manifest.jsonl").exists()]
NOT_FOR_PROGRAMS = {"version", "state", "grid"}


def frozen(name, release=RELEASE.name):
    return json.loads((RELEASE.parent / release / f"{name}.json").read_text())


def content(path):
    """What a file holds, whichever encoder wrote it."""
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            return {name: (array.dtype, array.tolist()) for name, array in arrays.items()}
    if path.suffix == ".png":
        return np.asarray(Image.open(path)).tolist()
    return json.loads(path.read_text()) if path.suffix == ".json" else path.read_bytes()


def holds_all_of(new, old):
    """Later versions may add fields and arrays."""
    if isinstance(old, dict):
        return all(key in new and holds_all_of(new[key], old[key]) for key in old)
    return new == old


def test_commands_give_the_released_records_and_files(fracpool):
    for inputs in ("images", "bags"):
        shutil.copytree(RELEASE / inputs, inputs)
    for words, records in frozen("records").items():
        found = fracpool(words + " --json").records
        ordered = (sorted(each, key=lambda r: r.get("input", "")) for each in (found, records))
        for new, old in zip(*ordered, strict=True):
            for field in old.keys() - NOT_FOR_PROGRAMS:
                assert holds_all_of(new[field], old[field]), (words, field)
    written = [path for path in Path().rglob("*") if path.is_file()]
    assert len(written) == 36
    for path in written:
        # The mask map is a figure, which may be drawn better.
        if path.name != "manifest.jsonl" and not path.name.endswith(".mask.png"):
            assert holds_all_of(content(path), content(RELEASE / path)), path


def restamp(manifest):
    """A checkout keeps no time stamps, so put the copies' own into the records."""

    def stamp(path):
        status = os.stat(path)
        return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]

    records = [json.loads(line) for line in manifest.read_text().splitlines()]
    for record in records:
        state, inputs = record["state"], (record["input"], record["settings"].get("load_grid"))
        state["inputs"] = [stamp(path) for path in inputs if path]
        state["outputs"] = {name: stamp(manifest.parent / name)[:2] for name in state["outputs"]}
    manifest.write_text("".join(json.dumps(record) + "\n" for record in records))


@pytest.mark.parametrize("words", RESUMABLE)
def test_resume_skips_what_the_release_finished(fracpool, words):
    shutil.copytree(RELEASE, ".", dirs_exist_ok=True)
    restamp(Path(words.split()[-1], "manifest.jsonl"))
    tables = [Path(word) for word in words.split() if word.startswith("cohort.")]
    for table in tables:
        table.unlink()
    assert {r["status"] for r in fracpool(words + " --resume --json").records} == {"skipped"}
    for table in tables:
        assert holds_all_of(content(table), content(RELEASE / table))


def test_a_released_grid_file_pools_as_the_run_that_saved_it(fracpool):
    fracpool("pool -o again.npy --load-grid", RELEASE / "kernel.json", RELEASE / "images/a.png")
    assert content(Path("again.npy")) == content(RELEASE / "kernel.npy")


def test_a_pickled_grid_loads_and_pickles_the_same_way():
    grid = pickle.loads((RELEASE / "grid.pickle").read_bytes())
    assert [starts.tolist() for starts in grid.starts] == frozen("seeds")["torch 7"]
    assert (grid.seed, grid.input_size) == (7, (23, 37))
    assert b"fracpool_cli.engine.grid\ngrid_from_windows" in pickle.dumps(grid, 0)


def test_a_seed_keeps_its_grid():
    assert freeze.seeded_grids() == frozen("seeds")


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_released_flags_and_signatures_remain(release):
    today = freeze.interface()
    assert holds_all_of(today["flags"], frozen("flags", release))
    assert set(today["grid_attributes"]) >= set(frozen("grid_attributes", release))
    for name, released in frozen("signatures", release).items():
        now = today["signatures"][name]
        positional = [each for each in released if each[1] != "KEYWORD_ONLY"]
        assert now[: len(positional)] == positional, name
        assert all(each in now for each in released), name
        assert all("_empty" not in each[2] for each in now if each not in released), name
