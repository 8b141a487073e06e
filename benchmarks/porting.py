"""How long `check` takes to infer a grid, and to name a cause."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import fracpool_cli as fp
from benchmarks import data
from benchmarks.timing import heading, medians, row, shape_text

_SHAPE = (8, 64, 224, 224)
_KINDS: dict[str, dict[str, Any]] = {
    "`paddle`": {},
    "`paddle`, kernel 2": {"kernel_size": 2},
    "`torch`, kernel 2": {"scheme": "torch", "kernel_size": 2},
    "`paddle-docs`": {"scheme": "paddle-docs"},
    "`pseudorandom`, overlapping": {"scheme": "pseudorandom", "overlap": True},
    "`random`": {"scheme": "random"},
    "A grid for each plane": {"like": "torch", "kernel_size": 2},
}


def run(rounds: int) -> None:
    x, rounds = data.tensor("noise", _SHAPE), min(rounds, 3)
    title = f"Inferring the grid of {shape_text(_SHAPE)} pooled to 158, in ms"
    heading(title, "Grid", "From values", "With their mask")
    for name, kind in _KINDS.items():
        values, mask = fp.fractional_max_pool2d(x, 158, return_mask=True, seed=1, **kind)
        calls = {"values": partial(_infer, x, values), "mask": partial(_infer, x, values, mask)}
        row(name, *medians(calls, rounds).values())
    heading("Naming a cause on the same input, in ms", "Cause", "Time")
    wrong = np.maximum(fp.fractional_max_pool2d(x, 158, seed=1), 0)
    cause = fp.check(x, wrong, seed=1).causes[0]
    row(f"`{cause}`", *medians({cause: partial(fp.check, x, wrong, seed=1)}, rounds).values())


def _infer(*arrays: Any) -> None:
    found = fp.check(*arrays)
    if not (found.agree and found.fits):
        raise SystemExit(f"the grid was not found: {found}")
