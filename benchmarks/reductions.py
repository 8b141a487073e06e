"""Means, modes and even grids beside OpenCV, tinybrain and PyTorch."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import Any

import numpy as np

import fracpool_cli as fp
from benchmarks import data
from benchmarks.timing import call_medians, heading, on_backend, row, shape_text
from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.threads import usable_cores

COLUMNS = ("Compiled, ms", "NumPy, ms", "Peer, ms", "Speed-up", "Time in copies")


def run(rounds: int) -> None:
    for table in (area, volumes, adaptive, labels):
        table(rounds)


def area(rounds: int) -> None:
    import cv2

    cv2.setNumThreads(usable_cores())
    photo = data.photo(4440, 4440)
    images = [
        photo[:3000, :4008].copy(),
        photo[..., :1] * np.uint16(257),
        photo[:3000, :3000, :1] / np.float32(255),
    ]
    for ratios in ((1.6, 3.7), (2, 12)):
        heading("Area means beside `cv2.resize`", "Input", "Ratio", *COLUMNS)
        speedups = []
        for x in images:
            for ratio in ratios:
                height, width = (int(side / ratio) for side in x.shape[:2])
                ours = partial(_pool_evenly, x, (height, width), "area", "mean", "HWC")
                theirs = partial(cv2.resize, x, (width, height), interpolation=cv2.INTER_AREA)
                _check(ours(), theirs(), 1e-5 if x.dtype.kind == "f" else 1)
                names = f"{shape_text(x.shape)}, {x.dtype}", f"{ratio:g}"
                speedups.append(_compare(names, x, ours, theirs, rounds))
        row("All", "", "", "", "", geometric_mean(speedups), "")


def volumes(rounds: int) -> None:
    """In Fortran order, which is tinybrain's own."""
    import tinybrain

    rng, plane = np.random.default_rng(0), data.regions(512, 512, 1000).astype(np.uint32)
    regions = np.stack([np.roll(plane, (z // 2, z // 3), (0, 1)) for z in range(128)], -1)
    noise = rng.integers(0, 8, regions.shape, np.uint32)
    grey = rng.integers(0, 1 << 16, regions.shape, np.uint16)
    peers = {"mode": tinybrain.downsample_segmentation, "mean": tinybrain.downsample_with_averaging}
    heading(f"Volumes of {shape_text(regions.shape)} beside tinybrain", "Work", "By", *COLUMNS)
    for name, values, reduce, factors in (
        ("Mode of uint32 regions", regions, "mode", (2, 2, 2)),
        ("Mode of uint32 regions", regions, "mode", (2, 2, 1)),
        ("Mode of uint32 noise", noise, "mode", (2, 2, 2)),
        ("Mode of uint32 noise", noise, "mode", (2, 2, 1)),
        ("Mean of uint16", grey, "mean", (2, 2, 1)),
    ):
        x = np.asfortranarray(values)
        ours = partial(_pool_evenly, x, np.floor_divide(x.shape, factors), "area", reduce, "DHW")
        theirs = partial(peers[reduce], x, factors)
        if reduce == "mean":
            _check(ours(), theirs()[0], 1)
        else:  # Ties go their own way in each, so compare how many votes the winners have.
            _check(_votes(x, ours(), factors), _votes(x, theirs()[0], factors), 0)
        _compare((name, ",".join(map(str, factors))), x, ours, theirs, rounds)


def adaptive(rounds: int) -> None:
    import torch

    torch.set_num_threads(usable_cores())
    functions = torch.nn.functional
    peers = {"max": functions.adaptive_max_pool2d, "mean": functions.adaptive_avg_pool2d}
    for reduce, peer in peers.items():
        heading(f"Adaptive {reduce} of float32 beside PyTorch", "Input", *COLUMNS)
        speedups = []
        for shape, size in data.MAPS:
            x = data.tensor("photo", shape)
            ours = partial(_pool_evenly, x, size, "adaptive", reduce, "NCHW")
            theirs = partial(peer, torch.from_numpy(x), size)
            _check(ours(), theirs(), 1e-6)
            speedups.append(_compare([shape_text(shape)], x, ours, theirs, rounds))
        row("All", "", "", "", geometric_mean(speedups), "")


def labels(rounds: int) -> None:
    columns = "Labels", "Ratio", "`max`, ms", "`mode` over `max`", "`rare` over `max`"
    heading("Labels of 3000 by 4000", *columns)
    regions = data.regions(3000, 4000, 19)
    for name, x in (
        ("uint8 regions", regions.astype(np.uint8)),
        ("uint16 regions, 300 classes", data.regions(3000, 4000, 1000)),
        ("int32 regions", regions.astype(np.int32)),
        ("uint8 noise", np.random.default_rng(0).integers(0, 19, regions.shape, np.uint8)),
    ):
        for ratio in (1.41, 2, 16):
            grid = fp.make_grid(x.shape, ratio=ratio, seed=1)
            pool = partial(fp.pool, x, grid, data_format="HW")
            mode, rare = partial(pool, reduce="mode"), partial(pool, priority="rare")
            ms = call_medians({"max": pool, "mode": mode, "rare": rare}, rounds)
            row(name, f"{ratio:g}", ms["max"], ms["mode"] / ms["max"], ms["rare"] / ms["max"])


def _pool_evenly(x: Array, size: Any, scheme: str, reduce: str, layout: str) -> Array:
    pooled = [n for n, letter in zip(x.shape, layout, strict=True) if letter not in "NC"]
    return fp.pool(x, fp.make_grid(pooled, size, scheme=scheme), reduce=reduce, data_format=layout)


def _compare(
    names: Any, x: Array, ours: Callable[[], Any], theirs: Callable[[], Any], rounds: int
) -> float:
    """Print a row, and return its speed-up."""
    rivals = {"ours": on_backend("compiled", ours), "peer": theirs, "copy": lambda: x.copy("K")}
    ms = call_medians(rivals, rounds)
    numpy = call_medians({"numpy": on_backend("numpy", ours)}, 1)["numpy"]
    row(*names, ms["ours"], numpy, ms["peer"], ms["peer"] / ms["ours"], ms["ours"] / ms["copy"])
    return ms["peer"] / ms["ours"]


def _votes(x: Array, winners: Array, factors: tuple[int, ...]) -> Array:
    votes = np.zeros(winners.shape, np.uint8, "F")
    for first in np.ndindex(*factors):
        votes += x[tuple(map(slice, first, x.shape, factors))] == winners
    return votes


def _check(ours: Array, theirs: Any, tolerance: float) -> None:
    if abs(ours.astype(np.float64) - np.asarray(theirs).reshape(ours.shape)).max() > tolerance:
        raise SystemExit("the results differ, so their times cannot be compared")
