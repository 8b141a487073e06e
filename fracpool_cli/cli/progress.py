"""A bar on a terminal, and plain lines elsewhere."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fracpool_cli.cli.terminal import console, say

_LINE_SECONDS = 5.0
_BAR_SECONDS = 0.1


@contextmanager
def progress(total: int, quiet: bool) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the number of files done since its last call."""
    if quiet or total == 1:
        yield lambda count: None
    elif sys.stderr.isatty():
        with _bar(total) as draw:
            yield _every(_BAR_SECONDS, total, draw)
    else:
        yield _every(_LINE_SECONDS, total, lambda done, text: say(text))


def _every(seconds: float, total: int, draw: Callable[[int, str], None]) -> Callable[[int], None]:
    started = drawn = time.monotonic()
    done = 0

    def advance(count: int) -> None:
        nonlocal done, drawn
        done += count
        if (now := time.monotonic()) - drawn >= seconds:
            drawn, rate = now, done / (now - started)
            left = f", {_duration((total - done) / rate)} left" if done else ""
            draw(done, f"{done}/{total} files, {rate:.1f} files/s{left}")

    return advance


def _duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


@contextmanager
def _bar(total: int) -> Iterator[Callable[[int, str], None]]:
    from rich.progress import BarColumn, Progress, TextColumn

    columns = BarColumn(), TextColumn("{task.description}")
    # No refresh thread: worker processes are forked while the bar is up.
    options = {
        "auto_refresh": False,
        "transient": True,
        "redirect_stdout": False,
        "redirect_stderr": False,
    }
    with Progress(*columns, console=console(stderr=True), **options) as bar:  # type: ignore[arg-type]
        task = bar.add_task(f"0/{total} files", total=total)
        yield lambda done, text: bar.update(task, completed=done, description=text, refresh=True)
