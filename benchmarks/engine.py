"""Fractional max pooling beside Paddle, PyTorch and TensorFlow, and beside a plain copy.

Every timed call of ours gets a new `u` or seed, so that it pays for its grid as the peers do.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import geometric_mean
from timeit import timeit
from typing import Any

import numpy as np
import paddle
import tensorflow as tf
import torch

import fracpool_cli as fp
from benchmarks import data
from benchmarks.data import MAPS
from benchmarks.timing import call_medians, heading, number_text, on_backend, row, shape_text
from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.threads import usable_cores

U = 0.3
PHOTO = MAPS[2]
FRAMEWORKS = ("Paddle", "PyTorch", "TensorFlow")
Rivals = dict[str, Callable[[], Any]]

_calls = itertools.count(1)
_us = itertools.cycle(np.random.default_rng(0).uniform(0.001, 0.999, 100_000).tolist())
torch.set_num_threads(usable_cores())


def run(rounds: int) -> None:
    for table in (values, masks, shrinking, layouts, small):
        table(rounds)


def values(rounds: int) -> None:
    _fractional("Ratio 1.41", MAPS, 2, False, rounds)


def masks(rounds: int) -> None:
    _fractional("Ratio 1.41, with masks", MAPS, 2, True, rounds)


def shrinking(rounds: int) -> None:
    _fractional("Down to 224", [(PHOTO[0], (224, 224))], 18, False, rounds)


def _fractional(
    title: str, shapes: list[tuple[Any, Any]], kernel: int, masked: bool, rounds: int
) -> None:
    table = _Table(title, rounds)
    for (shape, size), k in itertools.product(shapes, (None, kernel)):
        cases = (_pool_rivals(data.tensor(kind, shape), size, k, masked) for kind in data.KINDS)
        table.add(f"{shape_text(shape)}, {f'kernel {k}' if k else 'disjoint'}", cases)
    table.add_means()


def layouts(rounds: int) -> None:
    table = _Table("Other layouts, dtypes and grids", rounds)
    for shape, ratio in ((MAPS[0][0], 1.4), (PHOTO[0], 2**0.5)):
        inputs = (data.tensor(kind, shape).transpose(0, 2, 3, 1).copy() for kind in data.KINDS)
        name = f"{shape_text(np.take(shape, (0, 2, 3, 1)))}, channels last"
        table.add(name, (_tensorflow_rivals(x, ratio) for x in inputs))
    photo = data.photo(3000, 4000)[None]
    planes = photo.transpose(0, 3, 1, 2).astype(np.uint16, order="C") * 257
    for x, layout in ((photo, "NHWC"), (planes, "NCHW")):
        pool = partial(_with_new_grid, x, PHOTO[1], data_format=layout)
        table.add(f"{shape_text(x.shape)}, {x.dtype} photo", [{"ours": pool, "copy": x.copy}])
    shape, size = MAPS[1]
    cases = (_plane_rivals(data.tensor(kind, shape), size) for kind in data.KINDS)
    table.add(f"{shape_text(shape)}, a grid for each plane", cases)


def small(rounds: int) -> None:
    """Calls back to back, as in a loop over samples."""
    x = data.tensor("noise", (1, 3, 28, 28))
    tensor, grid = torch.from_numpy(x), fp.make_grid((28, 28), 20, kernel_size=2, seed=0)
    theirs = partial(torch.nn.functional.fractional_max_pool2d, tensor, 2, 20)
    columns = "Grid", "Compiled", "NumPy", "PyTorch", "Speed-up"
    heading("One call on `[1,3,28,28]`, microseconds", *columns)
    for name, ours in (
        ("A new one from a given `u`", partial(_with_new_grid, x, 20, 2)),
        ("A new one, drawn", partial(fp.fractional_max_pool2d, x, 20, 2)),
        ("Made beforehand", partial(fp.pool, x, grid)),
    ):
        loops = {
            b: on_backend(b, partial(timeit, ours, number=1000)) for b in ("compiled", "numpy")
        }
        loops["PyTorch"] = partial(timeit, theirs, number=1000)
        us = call_medians(loops, rounds)  # Milliseconds for 1,000 calls.
        row(name, *us.values(), us["PyTorch"] / us["compiled"])


class _Table:
    """A row is the geometric mean over kinds of data. Its peer is the fastest framework."""

    def __init__(self, title: str, rounds: int) -> None:
        self._rounds = rounds
        self._runs: list[dict[str, float]] = []
        ratios = ("Speed-up", "Lowest", "NumPy's speed-up", "Over split Paddle", "Time in copies")
        heading(title, "Input", "Compiled, ms", "NumPy, ms", "Peer, ms", *ratios)

    def add(self, name: str, cases: Iterable[Rivals]) -> None:
        runs = [self._measure(rivals) for rivals in cases]
        mean = _mean_times(runs)
        peer = min((each for each in FRAMEWORKS if each in mean), key=mean.__getitem__, default="")
        theirs = peer and f"{peer} {number_text(mean[peer])}"
        row(name, mean["compiled"], mean["numpy"], theirs, *_ratios(runs))
        self._runs += runs

    def add_means(self) -> None:
        row("All", "", "", "", *_ratios(self._runs))

    def _measure(self, rivals: Rivals) -> dict[str, float]:
        ours = rivals.pop("ours")
        times = call_medians({"compiled": on_backend("compiled", ours)} | rivals, self._rounds)
        times |= call_medians({"numpy": on_backend("numpy", ours)}, 1)
        peers = [times[name] for name in FRAMEWORKS if name in times]
        return times | ({"peer": min(peers)} if peers else {})


def _ratios(runs: list[dict[str, float]]) -> list[float | str]:
    mean = _mean_times(runs)

    def ratio(slower: str, faster: str) -> float | str:
        return mean[slower] / mean[faster] if slower in mean else ""

    lowest = min(run["peer"] / run["compiled"] for run in runs) if "peer" in mean else ""
    speedups = [ratio("peer", "compiled"), lowest, ratio("peer", "numpy")]
    return [*speedups, ratio("split", "compiled"), ratio("compiled", "copy")]


def _with_new_grid(x: Array, size: Any, kernel: int | None = None, **options: Any) -> Any:
    return fp.fractional_max_pool2d(x, size, kernel, next(_us), **options)


def _pool_rivals(x: Array, size: tuple[int, int], kernel: int | None, masks: bool) -> Rivals:
    # One plane to a sample is the layout that PyTorch spreads best over threads.
    planes = x.reshape(-1, 1, *x.shape[2:])
    whole, count = paddle.to_tensor(x), 3 if len(planes) == 3 else usable_cores()
    shares = [paddle.to_tensor(part) for part in np.array_split(planes, count)]

    def with_paddle(tensor: Any) -> Any:
        return paddle.nn.functional.fractional_max_pool2d(tensor, size, kernel, U, masks)

    def split_paddle() -> list[Any]:
        with ThreadPoolExecutor(len(shares)) as threads:
            return list(threads.map(with_paddle, shares))

    rivals: Rivals = {
        "ours": partial(_with_new_grid, x, size, kernel, return_mask=masks),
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


def _plane_rivals(x: Array, size: tuple[int, int]) -> Rivals:
    samples = torch.rand((*x.shape[:2], 2), generator=torch.Generator().manual_seed(0))
    tensor, us = torch.from_numpy(x), samples.numpy()[..., ::-1]
    rivals: Rivals = {
        "ours": lambda: fp.fractional_max_pool2d(x, size, 2, us, scheme="torch"),
        "PyTorch": lambda: torch.nn.functional.fractional_max_pool2d(
            tensor, 2, size, _random_samples=samples
        ),
        "copy": x.copy,
    }
    _check(rivals["ours"](), rivals["PyTorch"]())
    return rivals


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


def _check(ours: Any, theirs: Any) -> None:
    pairs = zip(ours, theirs, strict=True) if isinstance(ours, tuple) else [(ours, theirs)]
    if not all(np.array_equal(a, np.asarray(b)) for a, b in pairs):
        raise SystemExit("the results differ, so their times cannot be compared")


def _mean_times(runs: list[dict[str, float]]) -> dict[str, float]:
    names = [name for name in runs[0] if all(name in run for run in runs)]
    return {name: geometric_mean([run[name] for run in runs]) for name in names}
