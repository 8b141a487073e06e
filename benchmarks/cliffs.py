"""Awkward inputs beside the ordinary one of the same size."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from statistics import median

import ml_dtypes
import numpy as np

import fracpool_cli as fp
from benchmarks import data
from benchmarks.processes import watch
from benchmarks.timing import call_medians, heading, on_backend, row, shape_text
from fracpool_cli.engine.arrays.dtypes import Array

Calls = dict[str, Callable[[], object]]


def run(rounds: int) -> None:
    for table in (awkward, wide):
        table(rounds)


def wide(rounds: int) -> None:
    np.save("plane.npy", data.tensor("noise", (3000, 3000)))
    np.save("signal.npy", data.tensor("noise", (10_000_000,)))
    np.save("bag.npy", data.tensor("noise", (50, 4)))
    heading("Wide windows", "Command", "Compiled, s", "MB", "NumPy, s", "MB")
    for words in (
        *(f"pool plane.npy -s 1000 --kernel-size {k}" for k in (3, 1000, 1025, 2000)),
        *(f"pool signal.npy -s 5000000 --kernel-size {k}" for k in (2, 4_000_000)),
        "weldon bag.npy -k 100000000 --pad-short --score",
    ):
        cells: list[float] = []
        for backend in ("compiled", "numpy"):
            runs = [on_backend(backend, partial(watch, words))() for _ in range(min(rounds, 3))]
            cells += median(run.seconds for run in runs), max(run.resident for run in runs)
        row(f"`{words}`", *cells)


def awkward(rounds: int) -> None:
    tables: dict[str, dict[str, float]] = {}
    for shape, size, masks in (
        ((32, 64, 56, 56), 40, False),
        ((1, 3, 3000, 4000), (2121, 2828), False),
        ((1, 3, 3000, 4000), (2121, 2828), True),
        ((1, 3, 3000, 4000), 224, False),
    ):
        x = data.tensor("noise", shape)
        pool = partial(fp.fractional_max_pool2d, random_u=0.3, return_mask=masks)
        calls: Calls = {name: partial(pool, each, size) for name, each in _variants(x).items()}
        calls["Output 1 by 1"] = partial(pool, x, 1)
        if isinstance(size, tuple):
            calls |= {f"Kernel {k}": partial(pool, x, size, k) for k in (2, 101)}
        times = call_medians(calls, rounds)
        name = f"{shape_text(shape)} to {np.ravel(size)[0]}"
        if masks:
            name += ", masks"
        tables[name] = {case: time / times["float32"] for case, time in times.items()}
        if "Kernel 2" in times:
            tables[name]["Kernel 101, against kernel 2"] = times["Kernel 101"] / times["Kernel 2"]
    _print("Fractional pooling: time over float32's", tables)

    tables = {}
    for bags, k in data.BAGS:
        x = data.series("noise", bags)
        inputs = _variants(x) | {"Constant": np.ones_like(x), "Sorted": np.sort(x, 1)}
        times = call_medians(
            {n: partial(fp.weldon_pool, v, k, return_mask=True) for n, v in inputs.items()}, rounds
        )
        tables[shape_text(bags)] = {case: time / times["float32"] for case, time in times.items()}
    _print("Weldon: time over float32's", tables)


def _variants(x: Array) -> dict[str, Array]:
    holes = x.copy()
    holes[np.random.default_rng(0).random(x.shape, np.float32) < 0.01] = np.nan
    return {
        "float32": x,
        "uint8": (x * 30 + 128).clip(0, 255).astype(np.uint8),
        "uint16": (x * 5000 + 32768).clip(0, 65535).astype(np.uint16),
        "float16": x.astype(np.float16),
        "bfloat16": x.astype(ml_dtypes.bfloat16),
        "Fortran order": np.asfortranarray(x),
        "1% NaN": holes,
    }


def _print(title: str, tables: dict[str, dict[str, float]]) -> None:
    heading(title, "Case", *tables)
    for case in dict.fromkeys(case for table in tables.values() for case in table):
        if case not in ("float32", "Kernel 2", "Kernel 101"):
            row(case, *(table.get(case, "") for table in tables.values()))
