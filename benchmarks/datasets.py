"""Images with their class masks."""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path
from timeit import timeit

import numpy as np
from PIL import Image

from benchmarks import data
from benchmarks.folders import copies, fresh
from benchmarks.processes import FRACPOOL
from benchmarks.timing import heading, row

PILLOW_SCRIPT = [sys.executable, str(Path(__file__).with_name("pillow_script.py"))]
PAIRED = "pool images --fit 512 --labels-from masks --nodata 255 --priority rare --seed 1 -j 1"
COUNT = 1000


def run(rounds: int) -> None:
    copies("images", COUNT, ".jpg", partial(data.save_photo, height=768, width=1024))
    labels = data.regions(768, 1024, 19).astype(np.uint8)
    copies("masks", COUNT, ".png", Image.fromarray(labels).save)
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
