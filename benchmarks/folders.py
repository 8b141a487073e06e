"""Many files."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import data
from benchmarks.processes import (
    FRACPOOL,
    LIKE_TORCH,
    TORCH_SCRIPT,
    check_same_images,
    execute,
    watch,
)
from benchmarks.timing import heading, medians, row

# The product's own command, but with a thread pool in place of its worker processes.
ON_THREADS = """
from concurrent.futures import ThreadPoolExecutor
from fracpool_cli.batch import executors
from fracpool_cli.cli.main import run
def threads(count):
    pool = ThreadPoolExecutor(count)
    return executors.Workers(pool, count, pool.shutdown)
executors.processes = threads
run()
"""


def run(rounds: int) -> None:
    rounds = min(rounds, 3)
    threads = [sys.executable, "-c", ON_THREADS]
    copies("photos", 24, ".jpg", data.save_photo)
    copies("tiny", 10_000, ".png", save_tiny)
    photos = medians(
        {
            "one": fresh(FRACPOOL, "pool photos -j 1 -o"),
            "two": fresh(FRACPOOL, "pool photos -j 2 -o"),
            "threads": fresh(threads, "pool photos -j 2 -o"),
        },
        rounds,
    )
    execute(FRACPOOL, f"pool tiny {LIKE_TORCH} -o ours")
    execute(TORCH_SCRIPT, "tiny theirs")
    check_same_images("ours", "theirs")
    tiny = medians(
        {
            "ours": fresh(FRACPOOL, f"pool tiny {LIKE_TORCH} -o"),
            "threads": fresh(threads, f"pool tiny {LIKE_TORCH} -o"),
            "script": fresh(TORCH_SCRIPT, "tiny"),
        },
        rounds,
    )
    heading("Folders", "Work", "s", "Beside", "s", "Speed-up")
    for work, ours, beside, theirs in (
        ("24 photos of 12 megapixels, `-j 2`", photos["two"], "`-j 1`", photos["one"]),
        ("The same", photos["two"], "threads instead of processes", photos["threads"]),
        ("10,000 PNGs of 32 by 32", tiny["ours"], "a PyTorch and Pillow loop", tiny["script"]),
        ("The same", tiny["ours"], "threads instead of processes", tiny["threads"]),
    ):
        row(work, ours / 1000, beside, theirs / 1000, theirs / ours)

    heading("Growth with the number of files", "Work", "Files", "s", "Memory of all processes, MB")
    for work, words, counts, suffix, save in (
        ("PNGs of 32 by 32", "pool", (10_000, 100_000), ".png", save_tiny),
        (
            "Slides of 10,000 by 64, `--table`",
            "weldon -k 5 --table t.csv",
            (50, 500),
            ".npz",
            _save_slide,
        ),
    ):
        for count in counts:
            copies("many", count, suffix, save)
            usage = watch(f"{words} many -o out")
            row(work, f"{count:,}", usage.seconds, usage.anonymous)
            shutil.rmtree("out")


def fresh(command: list[str], words: str) -> Callable[[], None]:
    """Each call writes to a new folder, as replacing files costs more than making them."""
    return lambda: execute(command, f"{words} out-{os.urandom(4).hex()}")


def copies(folder: str, count: int, suffix: str, save: Callable[[Path], object]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    os.mkdir(folder)
    save(first := Path(folder, f"0{suffix}"))
    for number in range(1, count):
        shutil.copyfile(first, Path(folder, f"{number}{suffix}"))
    os.sync()


def save_tiny(path: Path) -> None:
    Image.fromarray(data.photo(32, 32)).save(path)


def _save_slide(path: Path) -> None:
    rng = np.random.default_rng(0)
    np.savez(
        path,
        features=rng.standard_normal((10_000, 64), np.float32),
        coords=rng.integers(0, 10**5, (10_000, 2)),
    )
