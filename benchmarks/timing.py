"""Time rivals in turns, and print what was found as Markdown tables."""

from __future__ import annotations

import os
import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

REST_SECONDS = 0.05
"""PyTorch's threads spin after a call, and would take a core from whatever runs next."""
_CALLS_IN_A_TURN = 3


def medians(rivals: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each command's median time in milliseconds, after one run to warm up."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds + 1):
        for name, call in rivals.items():
            times[name].append(_milliseconds(call))
    return {name: statistics.median(each[1:]) for name, each in times.items()}


def call_medians(rivals: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each function's median time in milliseconds, in this process.

    Pages that the system has just taken back are several times as quick to get as others. So each
    turn opens with a call that is not timed, which leaves the rival the pages that it needs.
    """
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for done in range(0, rounds, _CALLS_IN_A_TURN):
        for name, call in rivals.items():
            call()
            times[name] += [
                _milliseconds(call) for _ in range(min(_CALLS_IN_A_TURN, rounds - done))
            ]
    return {name: statistics.median(each) for name, each in times.items()}


def _milliseconds(call: Callable[[], object]) -> float:
    time.sleep(REST_SECONDS)
    started = time.perf_counter()
    result = call()
    elapsed = time.perf_counter() - started
    del result
    return 1000 * elapsed


def on_backend(name: str, call: Callable[[], Any]) -> Callable[[], Any]:
    """The call with `FRACPOOL_BACKEND` set while it runs."""

    def forced() -> Any:
        os.environ["FRACPOOL_BACKEND"] = name
        try:
            return call()
        finally:
            del os.environ["FRACPOOL_BACKEND"]

    return forced


def heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    texts = (number_text(cell) if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def number_text(number: float) -> str:
    return f"{number:.{0 if number >= 100 else 1 if number >= 10 else 2}f}"


def shape_text(shape: Iterable[int]) -> str:
    return f"`[{','.join(map(str, shape))}]`"
