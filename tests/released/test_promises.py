"""What was stored with a release opens in this version. Never regenerate those files."""

import json
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fracpool_cli as fp
from tests.released import freeze

pytestmark = pytest.mark.parametrize("release", ["0.1.0", "0.2.0", "0.3.0", "0.4.0"], indirect=True)


@pytest.fixture
def release(request):
    return Path(__file__).parent / request.param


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


def results_in(folder):
    """Without figures, which may be drawn better, and what only a resumed run reads."""
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    private = ("manifest.jsonl", ".mask.png", "seeds.json", "runs.json", ".pickle")
    return {p for p in found if not (p.name.endswith(private) or ".table-rows" in p.parts)}


def assert_results_are_those_of(release):
    assert results_in(Path()) == results_in(release)
    for path in results_in(release):
        assert holds_all_of(content(path), content(release / path)), path


def test_commands_give_the_released_files(fracpool, release):
    for inputs in ("images", "masks", "bags"):
        if (release / inputs).exists():
            shutil.copytree(release / inputs, inputs)
    if (release / "tiles.csv").exists():
        shutil.copy(release / "tiles.csv", ".")
    for words in content(release / "runs.json"):
        fracpool(words)
    assert_results_are_those_of(release)


def copy_here(release):
    """A checkout keeps no time stamps. Records without checksums get back those of their files."""
    shutil.copytree(release, ".", dirs_exist_ok=True, copy_function=shutil.copyfile)
    for manifest in Path().glob("*/manifest.jsonl"):
        for record in map(json.loads, manifest.read_text().splitlines()):
            state = record["state"]
            stamps = {manifest.parent / name: stamp for name, stamp in state["outputs"].items()}
            stamps[record["input"]] = state["inputs"][0]
            for path, stamp in () if "checksums" in state else stamps.items():
                os.utime(path, ns=(stamp[1], stamp[1]))


def test_a_released_folder_is_known_as_ours(fracpool, release):
    copy_here(release)
    before = {path: path.read_bytes() for path in Path().glob("*/manifest.jsonl")}
    for words in content(release / "runs.json"):
        has_folder = Path(words.split()[-1]).is_dir()
        fracpool(f"{words} --resume" if has_folder else words)
    assert_results_are_those_of(release)
    assert all(path.read_bytes().startswith(lines) for path, lines in before.items())


def test_a_released_result_is_not_replaced_by_another_inputs(fracpool, release):
    copy_here(release)
    Path("other").mkdir()
    shutil.copy("images/deep/b.png", "other/a.png")
    assert "is the result of images/a.png" in fracpool("pool other -o pooled", status=2).err


def test_a_released_result_that_was_edited_is_kept(fracpool, release):
    copy_here(release)
    np.save("pooled/a.mask.npy", edited := np.load("pooled/a.mask.npy") + 1)
    assert "a.mask.npy" in fracpool("pool images --mask -o pooled", status=2).err
    assert np.array_equal(np.load("pooled/a.mask.npy"), edited)


def test_released_grid_files_pool_as_the_runs_that_saved_them(fracpool, release):
    results = list(release.glob("*.npy"))
    saved = [path for path in results if path.with_suffix(".json").exists()]
    assert saved
    for path in saved:
        grid, image = path.with_suffix(".json"), release / "images/a.png"
        fracpool("pool -o again.npy --load-grid", grid, image)
        assert content(Path("again.npy")) == content(path)
        assert np.array_equal(fp.pool_file(image, grid=fp.Grid.load(grid)).values, np.load(path))


def test_a_pickled_grid_loads_and_pickles_the_same_way(release):
    grid = pickle.loads((release / "grid.pickle").read_bytes())
    assert [starts.tolist() for starts in grid.starts] == content(release / "seeds.json")["torch 7"]
    assert (grid.seed, grid.input_size) == (7, (23, 37))
    assert b"fracpool_cli.engine.grid\ngrid_from_windows" in pickle.dumps(grid, 0)
    for path in release.glob("area.pickle"):
        assert pickle.loads(path.read_bytes()) == fp.Grid.load(release / "area.json")
    for path in release.glob("like.pickle"):
        assert pickle.loads(path.read_bytes()).like == "torch"


def test_a_seed_keeps_its_grid(release):
    assert freeze.seeded_grids() == content(release / "seeds.json")
