"""Weldon pooling beside NumPy's `sort` and `partition`, and beside two calls of `topk`."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import Any

import numpy as np
import torch

import fracpool_cli as fp
from benchmarks import data
from benchmarks.timing import call_medians, heading, number_text, on_backend, row, shape_text
from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.threads import usable_cores

SHARES = {
    (32, 1000, 196): (0.02, 0.1, 0.2),
    (16, 1, 100_000): (0.01, 0.1, 0.2),
    (16, 20, 4096): (0.02, 0.1, 0.2),
}
"""Class maps and slides as `[N, C, L]`, each with the shares of L that k is."""
KINDS = ("noise", "relu")
Peers = dict[str, Callable[[], Any]]

torch.set_num_threads(usable_cores())


def run(rounds: int) -> None:
    for table in (values, scores, masks, small_k, sweep):
        table(rounds)


def values(rounds: int) -> None:
    _by_share("`weldon_pool`", fp.weldon_pool, _value_peers, rounds)


def scores(rounds: int) -> None:
    _by_share("`weldon_score`", fp.weldon_score, _score_peers, rounds)


def masks(rounds: int) -> None:
    _by_share("With masks", partial(fp.weldon_pool, return_mask=True), _mask_peers, rounds)


def small_k(rounds: int) -> None:
    """We get `[N, L, C]`, as models give it, and the peers a copy in their best layout."""
    for title, masked in (("A small k", False), ("A small k, with masks", True)):
        _heading(title)
        for (n, length, channels), k in data.BAGS:
            runs = []
            for kind in KINDS:
                series = data.series(kind, (n, channels, length))
                ours = partial(fp.weldon_pool, series.swapaxes(1, 2).copy(), k, return_mask=masked)
                peers = _mask_peers(series, k) if masked else _value_peers(series, k)
                if masked:
                    peers["TensorFlow"] = _tensorflow_top_k(series, k)
                runs.append(_measure(ours, peers, rounds))
            _row(f"{shape_text((n, length, channels))}, k = {k}", runs)


def sweep(rounds: int) -> None:
    """Look for cliffs from k = 1 to half the bag. The peers always get `[N, C, L]`."""
    shares = (0, 0.003, 0.01, 0.03, 0.1, 0.25, 0.5)
    names = ["k = 1", *(f"{share:.1%}" for share in shares[1:])]
    heading("Speed-up over the faster of `sort` and `partition`", "Input", "Data", *names)
    shapes = (128, 512, 49), (16, 200, 1000), (4, 24, 30_000), (1, 3, 10**6), (1, 1, 10**7)
    for shape, kind in itertools.product(shapes, KINDS):
        series = data.series(kind, shape)
        inputs = {"NCL": series} | ({"NLC": series.swapaxes(1, 2).copy()} if shape[1] > 1 else {})
        found: dict[str, list[float]] = {layout: [] for layout in inputs}
        for k in (max(1, int(share * shape[2])) for share in shares):
            rivals: Peers = {f.__name__: partial(f, series, k) for f in (_sorted, _partitioned)}
            for layout, x in inputs.items():
                rivals[layout] = partial(fp.weldon_pool, x, k, data_format=layout)
            times = call_medians(rivals, min(rounds, 3))
            for layout, speedups in found.items():
                speedups.append(min(times["_sorted"], times["_partitioned"]) / times[layout])
        for layout, speedups in found.items():
            row(f"{shape_text(inputs[layout].shape)}, {layout}", kind, *speedups)


def _by_share(
    title: str, pool: Callable[..., Any], peers_of: Callable[[Array, int], Peers], rounds: int
) -> None:
    _heading(title)
    all_runs = []
    for shape, shares in SHARES.items():
        for k in (round(share * shape[2]) for share in shares):
            runs = [
                _measure(partial(pool, x, k, data_format="NCL"), peers_of(x, k), rounds)
                for x in (data.series(kind, shape) for kind in KINDS)
            ]
            _row(f"{shape_text(shape)}, k = {k}", runs)
            all_runs += runs
    _row("All", all_runs)


def _measure(ours: Callable[[], Any], peers: Peers, rounds: int) -> dict[str, float]:
    """Everyone's time, after a check that they all give the same numbers.

    A peer that took over twice as long as the fastest at first is not timed again.
    """
    for name, peer in peers.items():
        if not np.allclose(_numbers(ours()), _numbers(peer()), rtol=0, atol=1e-5):
            raise SystemExit(f"the result of {name} differs, so the times cannot be compared")
    first = call_medians(peers, 1) if len(peers) > 1 else dict.fromkeys(peers, 0.0)
    close = {name: peer for name, peer in peers.items() if first[name] <= 2 * min(first.values())}
    backends = {name: on_backend(name, ours) for name in ("compiled", "numpy")}
    return first | call_medians(backends | close, rounds)


def _numbers(result: Any) -> Array:
    """Scores or values as `[N, -1]`, from our result or from a peer's list of both sides."""
    sides = result if isinstance(result, list) else [result]
    arrays = [np.asarray(side[0] if isinstance(side, tuple) else side) for side in sides]
    return np.hstack([array.reshape(len(array), -1) for array in arrays])


def _heading(title: str) -> None:
    ratios = "Speed-up", "Lowest", "NumPy's speed-up"
    heading(title, "Input", "Compiled, ms", "Peer, ms", *ratios)


def _row(name: str, runs: list[dict[str, float]]) -> None:
    """Geometric means over the runs, each beside its own fastest peer."""
    peers = [min(run.keys() - {"compiled", "numpy"}, key=run.__getitem__) for run in runs]
    theirs = [run[peer] for run, peer in zip(runs, peers, strict=True)]
    compiled, plain = ([run[backend] for run in runs] for backend in ("compiled", "numpy"))
    peer = geometric_mean(theirs)
    row(
        name,
        geometric_mean(compiled),
        f"{' or '.join(sorted(set(peers)))} {number_text(peer)}",
        peer / geometric_mean(compiled),
        float(np.divide(theirs, compiled).min()),
        peer / geometric_mean(plain),
    )


def _sorted(x: Array, k: int) -> list[Array]:
    ordered = np.sort(x)
    return [ordered[..., : -k - 1 : -1], ordered[..., :k]]


def _partitioned(x: Array, k: int) -> list[Array]:
    """Partition at one rank at a time, since NumPy uses no vector instructions for several."""
    parted = np.partition(x, k - 1)
    parted[..., k:].partition(-k)
    return [np.sort(parted[..., -k:])[..., ::-1], np.sort(parted[..., :k])]


def _top_k(x: Array, k: int, in_order: bool = True) -> list[Any]:
    return [torch.from_numpy(x).topk(k, largest=high, sorted=in_order) for high in (True, False)]


def _tensorflow_top_k(x: Array, k: int) -> Callable[[], Any]:
    """It finds only the highest, so it gets a negated copy ready made."""
    import tensorflow as tf

    plus, minus = tf.constant(x), tf.constant(-x)
    return lambda: [tf.nn.top_k(plus, k), -tf.nn.top_k(minus, k).values]


def _value_peers(x: Array, k: int) -> Peers:
    return {
        "sort": lambda: _numbers(_sorted(x, k)),
        "partition": lambda: _numbers(_partitioned(x, k)),
        "topk": lambda: _top_k(x, k),
    }


def _score_peers(x: Array, k: int) -> Peers:
    """A score needs no order, so these sort no more than they must."""

    def score(high: Any, low: Any) -> Any:
        return (high.mean(-1) + low.mean(-1)) / 2

    def by_partition() -> Any:
        parted = np.partition(x, k - 1)
        parted[..., k:].partition(-k)
        return score(parted[..., -k:], parted[..., :k])

    return {
        "sort": lambda: score(*_sorted(x, k)),
        "partition": by_partition,
        "topk": lambda: score(*(side.values for side in _top_k(x, k, in_order=False))),
    }


def _mask_peers(x: Array, k: int) -> Peers:
    return {"topk": lambda: _top_k(x, k)}
