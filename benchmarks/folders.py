"""Time folders of many files."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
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
from fracpool_cli.batch import workers
from fracpool_cli.cli.main import run
def threads(count):
    pool = ThreadPoolExecutor(count)
    return workers.Workers(pool, count, pool.shutdown)
workers.processes = threads
run()
"""
PILLOW_POOL = [sys.executable, str(Path(__file__).with_name("pillow_pool_script.py"))]


def run(rounds: int) -> None:
    pillow(rounds)
    cores(rounds)
    growth(rounds)


def pillow(rounds: int) -> None:
    """Whole commands, start-up included, beside a Pillow script on two processes."""
    heading("Folders beside Pillow in a `Pool(2)`", "Work", "s", "Pillow, s", "Speed-up")
    save_crops("icons", ".png", [(32, 32)] * 4000)
    sizes = np.random.default_rng(0).integers((300, 450), (401, 551), (600, 2))
    save_crops("snapshots", ".jpg", sizes.tolist())
    for work, folder, options in (
        ("4,000 PNGs of 32 by 32, to PNG", "icons", ""),
        ("600 JPEGs of about 500 by 350, in many sizes, to JPEG", "snapshots", "--format jpg"),
    ):
        ours, theirs = fresh(FRACPOOL, f"pool {folder} {options} -o"), fresh(PILLOW_POOL, folder)
        times = medians({"ours": ours, "theirs": theirs}, rounds)
        row(work, times["ours"] / 1000, times["theirs"] / 1000, times["theirs"] / times["ours"])


def cores(rounds: int) -> None:
    """Worker processes beside one core, beside threads, and beside a PyTorch loop."""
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


def growth(rounds: int) -> None:
    """Time and memory for ten times as many files."""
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
    """A call that runs the command into a new folder, since replacing files costs more."""
    return lambda: execute(command, f"{words} out-{os.urandom(4).hex()}")


def copies(folder: str, count: int, suffix: str, save: Callable[[Path], object]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    os.mkdir(folder)
    save(first := Path(folder, f"0{suffix}"))
    for number in range(1, count):
        shutil.copyfile(first, Path(folder, f"{number}{suffix}"))
    os.sync()


def save_crops(folder: str, suffix: str, sizes: Iterable[Sequence[int]]) -> None:
    """Fill a folder with different parts of a photo, of these heights and widths."""
    os.mkdir(folder)
    photo, rng = data.photo(1500, 2000), np.random.default_rng(0)
    for number, (height, width) in enumerate(sizes):
        top, left = rng.integers((1500 - height, 2000 - width))
        crop = Image.fromarray(photo[top : top + height, left : left + width])
        crop.save(Path(folder, f"{number}{suffix}"), quality=90)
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
