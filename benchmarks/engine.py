"""The library beside Paddle, PyTorch and TensorFlow, and beside a plain copy of the input.

Every timed call of ours gets a new `u` or seed, so that it pays for its grid as the peers do.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from statistics import geometric_mean
from typing import Any

import numpy as np
import paddle
import tensorflow as tf
import torch

import fracpool_cli as fp
from benchmarks import data
from benchmarks.timing import heading, medians, row, shape_text
from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.threads import usable_cores

U = 0.3
MAPS = [
    ((32, 64, 56, 56), (40, 40)),
    ((256, 160, 32, 32), (22, 22)),
    ((1, 3, 3000, 4000), (2121, 2828)),
]
BAGS = [
    ((1, 12_000_000, 3), 10),
    ((64, 10_000, 8), 5),
    ((32, 196, 2048), 5),
    ((16, 100_000, 1), 100),
]
Rivals = dict[str, Callable[[], Any]]

_calls = itertools.count(1)


def run(rounds: int) -> None:
    torch.set_num_threads(usable_cores())
    fractional(rounds)
    channels_last(rounds)
    weldon(rounds)


def fractional(rounds: int) -> None:
    groups = [("Ratio 1.41", MAPS, 2, False), ("Ratio 1.41, with masks", MAPS, 2, True)]
    for title, shapes, kernel, masks in [
        *groups,
        ("Down to 224", [(MAPS[2][0], (224, 224))], 18, False),
    ]:
        heading(
            title,
            "Input",
            "Windows",
            "Ours, ms",
            "Paddle, ms",
            "PyTorch, ms",
            "Speed-up",
            "Lowest",
            "Over split Paddle",
            "Time in copies",
        )
        speedups = []
        for (shape, size), k in itertools.product(shapes, (None, kernel)):
            runs = [
                medians(_pool_rivals(data.tensor(kind, shape), size, k, masks), rounds)
                for kind in data.KINDS
            ]
            ratios = [min(t["Paddle"], t.get("PyTorch", np.inf)) / t["ours"] for t in runs]
            mean = _mean_times(runs)
            speedups += ratios
            row(
                shape_text(shape),
                f"kernel {k}" if k else "disjoint",
                mean["ours"],
                mean["Paddle"],
                mean.get("PyTorch", "none"),
                geometric_mean(ratios),
                min(ratios),
                mean["split"] / mean["ours"],
                mean["ours"] / mean["copy"],
            )
        row("All", "", "", "", "", geometric_mean(speedups), min(speedups), "", "")


def _pool_rivals(x: Array, size: tuple[int, int], kernel: int | None, masks: bool) -> Rivals:
    # One plane to a sample is the layout that PyTorch spreads best over threads.
    planes = x.reshape(-1, 1, *x.shape[2:])
    whole, shares = (
        paddle.to_tensor(x),
        [
            paddle.to_tensor(part)
            for part in np.array_split(
                planes, max(3, usable_cores()) if len(planes) == 3 else usable_cores()
            )
        ],
    )

    def with_paddle(tensor: Any) -> Any:
        return paddle.nn.functional.fractional_max_pool2d(tensor, size, kernel, U, masks)

    def split_paddle() -> list[Any]:
        with ThreadPoolExecutor(len(shares)) as threads:
            return list(threads.map(with_paddle, shares))

    rivals: Rivals = {
        "ours": lambda: fp.fractional_max_pool2d(x, size, kernel, U + next(_calls) * 1e-9, masks),
        "Paddle": lambda: with_paddle(whole),
        "split": split_paddle,
        "copy": x.copy,
    }
    _check(fp.fractional_max_pool2d(x, size, kernel, U, masks), rivals["Paddle"]())
    if kernel:
        tensor, samples = torch.from_numpy(planes), torch.full((len(planes), 1, 2), U)
        pool = torch.nn.functional.fractional_max_pool2d
        rivals["PyTorch"] = lambda: pool(tensor, kernel, size, None, masks, samples)
        _check(
            fp.fractional_max_pool2d(planes, size, kernel, U, masks, scheme="torch"),
            rivals["PyTorch"](),
        )
    return rivals


def channels_last(rounds: int) -> None:
    heading(
        "Channels last",
        "Input",
        "Ours, ms",
        "TensorFlow, ms",
        "Speed-up",
        "Lowest",
        "Time in copies",
    )
    for shape, ratio in ((MAPS[0][0], 1.4), (MAPS[2][0], 2**0.5)):
        inputs = (data.tensor(kind, shape).transpose(0, 2, 3, 1).copy() for kind in data.KINDS)
        runs = [medians(_tensorflow_rivals(x, ratio), rounds) for x in inputs]
        ratios, mean = [t["TensorFlow"] / t["ours"] for t in runs], _mean_times(runs)
        row(
            shape_text(np.take(shape, (0, 2, 3, 1))),
            mean["ours"],
            mean["TensorFlow"],
            geometric_mean(ratios),
            min(ratios),
            mean["ours"] / mean["copy"],
        )


def _tensorflow_rivals(x: Array, ratio: float) -> Rivals:
    tensor = tf.constant(x)

    def theirs() -> Any:
        return tf.nn.fractional_max_pool(tensor, [1, ratio, ratio, 1], pseudo_random=True, seed=1)

    values, *boundaries = theirs()
    _check(fp.pool(x, fp.Grid.from_boundaries(boundaries), data_format="NHWC"), values)
    size = tuple(values.shape[1:3])
    return {
        "ours": lambda: fp.fractional_max_pool2d(
            x, size, seed=next(_calls), scheme="pseudorandom", data_format="NHWC"
        ),
        "TensorFlow": theirs,
        "copy": x.copy,
    }


def weldon(rounds: int) -> None:
    heading(
        "Weldon, with masks",
        "Input",
        "k",
        "Ours, ms",
        "PyTorch, ms",
        "TensorFlow, ms",
        "Speed-up",
        "Lowest",
        "Time in copies",
    )
    for (n, length, channels), k in BAGS:
        inputs = (data.series(kind, (n, channels, length)) for kind in data.KINDS)
        runs = [medians(_top_k_rivals(series, k), rounds) for series in inputs]
        ratios, mean = (
            [min(t["PyTorch"], t["TensorFlow"]) / t["ours"] for t in runs],
            _mean_times(runs),
        )
        row(
            shape_text((n, length, channels)),
            k,
            mean["ours"],
            mean["PyTorch"],
            mean["TensorFlow"],
            geometric_mean(ratios),
            min(ratios),
            mean["ours"] / mean["copy"],
        )


def _top_k_rivals(series: Array, k: int) -> Rivals:
    """The peers get `[N, C, L]`, their best layout, and TensorFlow its negated copy ready made."""
    x, tensor = series.transpose(0, 2, 1).copy(), torch.from_numpy(series)
    plus, minus = tf.constant(series), tf.constant(-series)
    rivals: Rivals = {
        "ours": lambda: fp.weldon_pool(x, k, return_mask=True),
        "PyTorch": lambda: (tensor.topk(k), tensor.topk(k, largest=False)),
        "TensorFlow": lambda: (tf.nn.top_k(plus, k), tf.nn.top_k(minus, k)),
        "copy": x.copy,
    }
    for ours, peer, part in zip(rivals["ours"](), ("PyTorch", "TensorFlow"), (0, 1), strict=True):
        _check(
            ours,
            np.hstack([np.reshape(side[part].numpy(), (len(x), -1)) for side in rivals[peer]()]),
        )
    return rivals


def _check(ours: Any, theirs: Any) -> None:
    pairs = zip(ours, theirs, strict=True) if isinstance(ours, tuple) else [(ours, theirs)]
    if not all(np.array_equal(a, np.asarray(b)) for a, b in pairs):
        raise SystemExit("the results differ, so their times cannot be compared")


def _mean_times(runs: Iterable[dict[str, float]]) -> dict[str, float]:
    first, *rest = runs
    return {name: geometric_mean([run[name] for run in (first, *rest)]) for name in first}
