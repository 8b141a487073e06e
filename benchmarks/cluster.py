"""A Zarr store of 4 GB on two Dask workers, beside `dask.array.coarsen`. Needs 6 GB of disk."""

from __future__ import annotations

import resource
import shutil
import statistics
import time
from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import fracpool_cli as fp
from benchmarks.timing import heading, row

SIDE, CHUNK = 32_000, 2_000
MOST_ROUNDS = 3


def run(rounds: int) -> None:
    heading(
        f"A Zarr store of {SIDE:,} by {SIDE:,} float32, on two workers",
        *("Work", "Peer", "Ours, s", "Peer, s", "Speed-up", "A worker's peak, MB", "The peer's"),
    )
    noise = da.random.default_rng(0).random((SIDE, SIDE), np.float32, chunks=CHUNK)
    noise.to_zarr("x.zarr", compressors=None)
    x = da.from_zarr("x.zarr")
    even = fp.make_grid(x.shape, ratio=4, scheme="adaptive")
    drawn = fp.make_grid(x.shape, ratio=4.4, seed=1)

    def coarsened() -> Any:
        return _stored(da.coarsen(np.max, x, {0: 4, 1: 4}))

    def extremes() -> Any:
        sides = [x.topk(k, axis=1).topk(k, axis=0).ravel().topk(k) for k in (5, -5)]
        return np.concatenate(dask.compute(*sides))

    rivals = {
        ("Ratio 4, to Zarr", "`coarsen`"): (lambda: _pooled(x, even), coarsened),
        ("Ratio 4.4, to Zarr", "`coarsen` by 4"): (lambda: _pooled(x, drawn), coarsened),
        ("Weldon, k = 5", "`topk`"): (lambda: _ranked(x), extremes),
    }
    for (work, peer), calls in rivals.items():
        turns = [[_on_new_workers(call) for call in calls] for _ in range(min(rounds, MOST_ROUNDS))]
        seconds, peaks, results = (
            [[turn[side][field] for turn in turns] for side in (0, 1)] for field in range(3)
        )
        if "by 4" not in peer and not np.array_equal(results[0][0], results[1][0]):
            raise SystemExit(f"{work} differs, so the times cannot be compared")
        ours, theirs = map(statistics.median, seconds)
        row(work, peer, ours, theirs, theirs / ours, *map(max, peaks))


def _pooled(x: Any, grid: fp.Grid) -> Any:
    return _stored(fp.pool(x, grid, data_format="HW"))


def _ranked(x: Any) -> Any:
    lazy: Any = fp.weldon_pool(x, 5, data_format="HW")
    return lazy[0].compute()


def _stored(result: Any) -> Any:
    """Write it, and give some of its rows to compare."""
    shutil.rmtree("y.zarr", ignore_errors=True)
    result.to_zarr("y.zarr", compressors=None)
    return da.from_zarr("y.zarr")[499:501].compute()


def _on_new_workers(call: Callable[[], Any]) -> tuple[float, float, Any]:
    """The seconds, the higher of the workers' peak resident MB, and the result."""
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **local) as cluster, Client(cluster) as client:
        started = time.perf_counter()
        result = call()
        seconds = time.perf_counter() - started
        peaks = client.run(_peak_megabytes)
    return seconds, max(peaks.values()), result


def _peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
