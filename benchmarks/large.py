"""Arrays far larger than the memory that they are pooled in. Needs 10 GB of disk."""

from __future__ import annotations

import math
import os
import shutil
import statistics

import numpy as np
from numpy.lib import format as npy

from benchmarks.processes import watch
from benchmarks.timing import heading, row, shape_text

SHAPES = {
    "Many planes": ((500, 64, 56, 56), (5000, 64, 56, 56), "NCHW"),
    "One plane": ((10_000, 10_000), (31_623, 31_623), "HW"),
    "One signal": ((10**8,), (10**9,), "L"),
}


def run(rounds: int) -> None:
    heading(
        "4 GB of float32",
        "Input",
        "Command",
        "0.4 GB, s",
        "4 GB, s",
        "Growth",
        "Anonymous memory, MB",
    )
    for name, (small, large, layout) in SHAPES.items():
        for path, shape in (("small.npy", small), ("large.npy", large)):
            _write(path, shape)
        for command in ("pool --seed 1 --mask", "weldon -k 5 --mask"):
            seconds, memory = [], 0.0
            for path in ("small.npy", "large.npy"):
                runs = []
                for _ in range(min(rounds, 3)):
                    os.sync()
                    runs.append(watch(f"{command} {path} --layout {layout} -o out"))
                    shutil.rmtree("out")
                seconds.append(statistics.median(each.seconds for each in runs))
                memory = max(memory, *(each.anonymous for each in runs))
            row(
                f"{name}, {shape_text(large)}",
                f"`{command.split()[0]} --mask`",
                *seconds,
                seconds[1] / seconds[0],
                memory,
            )


def _write(path: str, shape: tuple[int, ...]) -> None:
    noise = np.random.default_rng(0).standard_normal(10_000_019, np.float32)
    with open(path, "wb") as file:
        npy.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        for written in range(0, math.prod(shape), len(noise)):
            file.write(noise[: math.prod(shape) - written].data)
