"""One file from the shell, start-up included."""

from __future__ import annotations

import compileall
import sys
from functools import partial
from pathlib import Path

from PIL import Image

import fracpool_cli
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


def run(rounds: int) -> None:
    # An installed package has its bytecode, as the peers do; a checkout may not.
    compileall.compile_dir(Path(fracpool_cli.__file__).parent, quiet=1)
    data.save_photo(Path("photo.jpg"))
    Image.fromarray(data.photo(64, 64)).save("small.png")
    photo = medians(
        {
            "ours": partial(execute, FRACPOOL, f"pool photo.jpg {LIKE_TORCH} -o ours"),
            "script": partial(execute, TORCH_SCRIPT, "photo.jpg theirs"),
            "plain": partial(execute, FRACPOOL, "pool photo.jpg"),
            "overlay": partial(execute, FRACPOOL, "pool photo.jpg --overlay"),
        },
        rounds,
    )
    check_same_images("ours", "theirs")
    small = medians(
        {
            "ours": partial(execute, FRACPOOL, "pool small.png"),
            "imports": partial(execute, [sys.executable, "-c", "import numpy, click, PIL.Image"]),
        },
        4 * rounds,
    )
    heading("Whole commands", "Work", "ms", "Beside", "ms", "Result")
    row(
        "12-megapixel JPEG to PNG",
        photo["ours"],
        "a PyTorch and Pillow script",
        photo["script"],
        f"{photo['script'] / photo['ours']:.1f} times faster",
    )
    row(
        "The same with `--overlay`",
        photo["overlay"],
        "the plain run",
        photo["plain"],
        f"{photo['overlay'] / photo['plain']:.2f} times its time",
    )
    row(
        "A 64 by 64 PNG",
        small["ours"],
        "importing NumPy, Click and Pillow",
        small["imports"],
        f"{small['ours'] / small['imports']:.2f} times its time",
    )
    print(f"\nJPEG to PNG peaks at {watch('pool photo.jpg').resident:.0f} MB of resident memory.")
