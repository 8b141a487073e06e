"""The NumPy backend beside the library of another install, whose command is $FRACPOOL_EARLIER.

Each runs in a process of its own, and they take turns.
"""

from __future__ import annotations

import itertools
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import fracpool_cli as fp
from benchmarks import data
from benchmarks.processes import earlier_command
from benchmarks.timing import REST_SECONDS, heading, row

# Each install imports its own fracpool first, and then these benchmarks.
_SERVE = (
    f"import sys, fracpool_cli; sys.path.insert(0, {str(Path(__file__).parents[1])!r}); "
    "from benchmarks.numpy_backend import serve; serve(int(sys.argv[1]))"
)
_calls = itertools.count(1)


def run(rounds: int) -> None:
    if not (earlier := earlier_command()):
        return
    ratios: dict[str, list[float]] = {}
    with (
        _started(sys.executable, rounds) as now,
        _started(str(Path(earlier).with_name("python")), rounds) as then,
    ):
        while (turns := [(_turn(now), _turn(then)) for _ in range(rounds + 1)])[0][0]:
            ours, theirs = (median(float(t[side][0]) for t in turns[1:]) for side in (0, 1))
            ratios.setdefault(turns[0][0][1], []).append(ours / theirs)
    heading("The NumPy backend", "Work", "Time over the earlier version's")
    for work, each in (ratios | {"All": [*itertools.chain(*ratios.values())]}).items():
        row(work, geometric_mean(each))


def _started(python: str, rounds: int) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [python, "-c", _SERVE, str(rounds)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        bufsize=1,
        env=os.environ | {"FRACPOOL_BACKEND": "numpy"},
    )


def _turn(server: subprocess.Popen[str]) -> list[str]:
    """The seconds that its next call took and the kind of work, or nothing after the last."""
    assert server.stdin and server.stdout
    server.stdin.write("\n")
    if not (answer := server.stdout.readline()):
        raise SystemExit("a process ended before its work did")
    return answer.strip().split(maxsplit=1)


def serve(rounds: int) -> None:
    calls = (case for case in _cases() for _ in range(rounds + 1))
    for _ in sys.stdin:
        if (case := next(calls, None)) is None:
            print(flush=True)
            continue
        time.sleep(REST_SECONDS)
        started = time.perf_counter()
        result = case[1]()
        seconds = time.perf_counter() - started
        del result
        print(seconds, case[0], flush=True)


def _cases() -> Iterator[tuple[str, Callable[[], object]]]:
    def pool(x: Any, size: Any, kernel: int | None = None, **options: Any) -> object:
        u = 0.3 + next(_calls) * 1e-9
        return fp.fractional_max_pool2d(x, size, kernel, u, **options)

    for kind in data.KINDS:
        for (shape, size), kernel in itertools.product(data.MAPS, (None, 2)):
            x = data.tensor(kind, shape)
            yield "Ratio 1.41", partial(pool, x, size, kernel)
            yield "The same with masks", partial(pool, x, size, kernel, return_mask=True)
        for kernel in (None, 18):
            yield "Down to 224", partial(pool, x, 224, kernel)
        for shape, size in data.MAPS[::2]:
            x = data.tensor(kind, shape).transpose(0, 2, 3, 1).copy()
            yield "Channels last", partial(pool, x, size, data_format="NHWC")
        for (n, length, channels), k in data.BAGS:
            x = data.series(kind, (n, channels, length)).transpose(0, 2, 1).copy()
            yield "Weldon with masks", partial(fp.weldon_pool, x, k, return_mask=True)
