"""Awkward inputs beside the ordinary one of the same size."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import ml_dtypes
import numpy as np

import fracpool_cli as fp
from benchmarks import data
from benchmarks.timing import heading, medians, row, shape_text
from fracpool_cli.engine.arrays.dtypes import Array

Calls = dict[str, Callable[[], object]]


def run(rounds: int) -> None:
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
        times = medians(calls, rounds)
        name = f"{shape_text(shape)} to {np.ravel(size)[0]}{', masks' * masks}"
        tables[name] = {case: time / times["float32"] for case, time in times.items()}
        if "Kernel 2" in times:
            tables[name]["Kernel 101, against kernel 2"] = times["Kernel 101"] / times["Kernel 2"]
    _print("Fractional pooling: time over float32's", tables)

    tables = {}
    for bags, k in (
        ((1, 12_000_000, 3), 10),
        ((64, 10_000, 8), 5),
        ((32, 196, 2048), 5),
        ((16, 100_000, 1), 100),
    ):
        x = data.series("noise", bags)
        inputs = _variants(x) | {"Constant": np.ones_like(x), "Sorted": np.sort(x, 1)}
        times = medians(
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
