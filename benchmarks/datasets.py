"""Images with their class masks."""

from __future__ import annotations

import sys
import tracemalloc
from functools import partial
from pathlib import Path
from timeit import timeit

import numpy as np
from PIL import Image

import fracpool_cli as fp
from benchmarks import data
from benchmarks.folders import copies, fresh
from benchmarks.processes import FRACPOOL
from benchmarks.timing import heading, medians, row
from fracpool_cli.engine.arrays.dtypes import Array

PILLOW_SCRIPT = [sys.executable, str(Path(__file__).with_name("pillow_script.py"))]
PAIRED = "pool images --fit 512 --labels-from masks --nodata 255 --priority rare --seed 1 -j 1"
COUNT = 1000


def run(rounds: int) -> None:
    pairs(rounds)
    modes(rounds)


def pairs(rounds: int) -> None:
    copies("images", COUNT, ".jpg", partial(data.save_photo, height=768, width=1024))
    copies("masks", COUNT, ".png", Image.fromarray(regions(768, 1024, 19).astype(np.uint8)).save)
    rivals = {
        "one": fresh(FRACPOOL, f"{PAIRED} -o"),
        "four": fresh(FRACPOOL, f"{PAIRED} --variants 4 -o"),
        "script": fresh(PILLOW_SCRIPT, "images masks"),
    }
    # Each takes so long that one timing will do, with no warming up.
    seconds = {name: timeit(call, number=1) for name, call in rivals.items()}
    heading(f"{COUNT:,} pairs of 1024 by 768, on one core", "Work", "s", "Over the first row")
    for work, name in (
        ("`--fit 512 --priority rare`", "one"),
        ("The same with `--variants 4`", "four"),
        ("A Pillow loop, bilinear and nearest", "script"),
    ):
        row(work, seconds[name], seconds[name] / seconds["one"])


def modes(rounds: int) -> None:
    heading("`mode` on 3000 by 4000", "Classes", "Ratio", "ms", "Over `max`", "Peak memory, MB")
    for classes, ratio in ((19, 1.41), (19, 2), (19, 4), (19, 16), (1000, 2)):
        mask = regions(3000, 4000, classes)
        pool = partial(
            fp.pool, mask, fp.make_grid(mask.shape, ratio=ratio, seed=1), data_format="HW"
        )
        ms = medians({"max": pool, "mode": partial(pool, reduce="mode")}, rounds)
        tracemalloc.start()
        pool(reduce="mode")
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        row(classes, f"{ratio:g}", ms["mode"], ms["mode"] / ms["max"], peak)


def regions(height: int, width: int, classes: int) -> Array:
    """uint16 like a street's labels: some 300 regions, whose borders wind."""
    rng = np.random.default_rng(0)
    places = []
    for index, side, cells in zip(
        np.indices((height, width)), (height, width), (15, 20), strict=True
    ):
        bends = Image.fromarray(rng.standard_normal((30, 40), np.float32))
        bend = np.asarray(bends.resize((width, height), Image.Resampling.BICUBIC))
        places.append((index * cells / side + 0.2 * bend).astype(int).clip(0, cells - 1))
    return np.asarray(rng.integers(0, classes, (15, 20), np.uint16)[tuple(places)])
