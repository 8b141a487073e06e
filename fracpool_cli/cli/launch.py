"""Carry out a command: decide where its results go, run its batch, and show the progress."""

from __future__ import annotations

import gc
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

from fracpool_cli.batch.batch import Batch
from fracpool_cli.cli.report import Summary
from fracpool_cli.cli.terminal import DIFFERENT, DONE, FAILED, console, say
from fracpool_cli.errors import FatalError, UsageError
from fracpool_cli.files.formats import FILE_SUFFIXES
from fracpool_cli.operations.operation import Operation
from fracpool_cli.operations.outputs import to_one_file, write_settings
from fracpool_cli.settings.building import Given, build
from fracpool_cli.settings.files import (
    DEFAULT_FOLDER,
    STDIO,
    BatchSettings,
    WriteSettings,
    suffix_of,
)

_LINE_SECONDS, _BAR_SECONDS = 5.0, 0.1
_DATA_SUFFIXES = (
    ".onnx .pb .ckpt .keras .tflite .gguf .engine .mlmodel .joblib .dill .tfrecord .pdmodel "
    ".zarr .nrrd .mha .mhd .mrc .czi .nd2 .lif .ims .hdf .grib .grb .vrt .gpkg .shp .asc .img .dat "
    ".feather .arrow .sqlite .rds .yaml .yml .toml .log .ipynb .docx .bz2 .xz .zst .7z .mkv"
)
"""Types of file that neither our table of formats nor Python's table of media types has."""


def output_settings(given: Given) -> WriteSettings:
    """What to write, and where. `-o` is a folder, unless it is `-` or looks like a file's name."""
    output, write = given["output"], write_settings(given)
    if suffix_of(write.name or "") in FILE_SUFFIXES:
        raise UsageError(f"--name {write.name} takes no extension; --format chooses that")
    if output == STDIO:
        _check_stdout(bool(given["as_json"]))
        return replace(write, file=output)
    if output == "":
        raise UsageError("-o is empty; give a file, a folder or -")
    if output is None or not names_a_file(output):
        return replace(write, folder=output or DEFAULT_FOLDER)
    try:
        return to_one_file(write, output)
    except UsageError as error:
        raise UsageError(f"-o {error}; for a folder, end it with {os.sep}") from error


def names_a_file(path: str) -> bool:
    """Whether the path has the extension of some type of file, and is no existing folder."""
    suffix = suffix_of(path)
    if not suffix or os.path.isdir(path):
        return False
    if suffix in FILE_SUFFIXES or suffix in _DATA_SUFFIXES.split():
        return True
    import mimetypes

    return len(suffix) > 2 and suffix in mimetypes.types_map


def _check_stdout(as_json: bool) -> None:
    if as_json:
        raise UsageError("-o - and --json both need standard output; give only one")
    if sys.stdout.isatty():
        raise UsageError("-o - would write binary data to the terminal; redirect it or name a file")


def launch(operation: Operation[Any], inputs: Sequence[str], given: Given) -> int:
    """Apply an operation to the inputs, and tell the user how it goes. Returns the exit status."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
    settings, quiet = build(BatchSettings, given), bool(given["quiet"])
    folder = operation.write.folder
    batch = Batch(operation, inputs, settings)
    total = len(batch.jobs)
    if total > 1:
        # Lets Pillow reuse its memory; fresh pages for each photo are slow, more so on many cores.
        os.environ.setdefault("PILLOW_BLOCKS_MAX", "8")
    summary = Summary(total, folder, bool(given["as_json"]), quiet)
    again = "; run it again with --resume to go on" if folder and total > 1 else ""
    try:
        with (
            closing(batch.run(_warn)) as running,
            _progress(total, quiet or settings.dry_run or not folder) as advance,
        ):
            for records in running:
                for record in records:
                    summary.add(record)
                advance(len(records))
    except KeyboardInterrupt:
        summary.list_problems()
        say(f"interrupted after {summary.seen} of {total} files{again}", "yellow")
        raise
    except FatalError as error:
        summary.list_problems()
        if not summary.has_shown(str(error)):
            say(f"error: {error}", "red")
        if total > 1 and (summary.seen or settings.scheduler):
            say(f"stopped after {summary.seen} of {total} files{again}", "red")
        return FAILED
    summary.close(batch.operation.phrases, batch.passed_over)
    for warning in batch.cohort.warnings():
        _warn(warning)
    for path in batch.gathered if settings.dry_run else batch.gather():
        if not quiet:
            say(f"  {'would write' if settings.dry_run else 'wrote'} {path}")
    if summary.failed:
        return FAILED
    return DIFFERENT if summary.differing else DONE


def _warn(message: str) -> None:
    say(f"warning: {message}", "yellow")


@contextmanager
def _progress(total: int, quiet: bool) -> Iterator[Callable[[int], None]]:
    """Show a bar on a terminal, or else plain lines. Call what it gives with each count done."""
    if quiet or total == 1:
        yield lambda count: None
    elif sys.stderr.isatty():
        with _bar(total) as draw:
            yield _every(_BAR_SECONDS, total, draw)
    else:
        yield _every(_LINE_SECONDS, total, lambda done, text: say(text))


def _every(seconds: float, total: int, draw: Callable[[int, str], None]) -> Callable[[int], None]:
    """A function that counts the files done, and draws the count and rate at most so often."""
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
