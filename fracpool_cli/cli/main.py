"""The `fracpool` command. Nothing that it imports here loads NumPy or Pillow."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any

import click

from fracpool_cli import __version__
from fracpool_cli.cli.commands import check, grid, info, pool, unpool, weldon
from fracpool_cli.cli.terminal import FAILED, INTERRUPTED, PIPE_CLOSED, WRONG_USAGE, say
from fracpool_cli.errors import FatalError, FracpoolError, UsageError, describe


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="fracpool")
def fracpool() -> None:
    """Fractional max pooling and Weldon pooling for images and arrays.

    \b
    Examples:
      fracpool pool photo.jpg --seed 7 --overlay
      fracpool weldon slides -k 5 --table cohort.csv
      fracpool grid 7 -s 5 -u 0.3
    """


for _command in (pool, weldon, grid, unpool, check, info):
    fracpool.add_command(_command)


def main(arguments: Sequence[str]) -> int:
    """Run a command line and return its exit status."""
    try:
        # Click's own `main` would turn a closed pipe into status 1, and print its errors at length.
        with fracpool.make_context("fracpool", list(arguments)) as context:
            status: int = fracpool.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.exceptions.NoArgsIsHelpError as bare:
        bare.show()
        return WRONG_USAGE
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "fracpool"
        say(f"error: {' '.join(error.format_message().split())} (see {command} --help)", "red")
        return WRONG_USAGE
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        return PIPE_CLOSED
    except FracpoolError as error:
        say(f"error: {error}", "red")
        return WRONG_USAGE if isinstance(error, UsageError) else FAILED
    except (OSError, MemoryError) as error:
        path = getattr(error, "filename", None)
        say(f"error: {f'{path}: ' if path else ''}{describe(error)}", "red")
        return FAILED
    return status


def run() -> None:
    """Run the process's command line and exit. Ctrl-C and SIGTERM clean up first."""
    if "_FRACPOOL_COMPLETE" in os.environ:
        fracpool.main(prog_name="fracpool")
    # We use no linear algebra, and its threads take longer to start than a small job to run.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()  # Imports make many objects and no garbage. `launch` turns it on again.
    _prepare_streams()
    received: list[int] = []

    def terminate(number: int, frame: object) -> None:
        received.append(number)
        signal.signal(number, signal.SIG_DFL)
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, terminate)
    status = main(sys.argv[1:])
    try:
        sys.stdout.flush()
    except (OSError, FracpoolError) as error:
        os._exit(status or (PIPE_CLOSED if isinstance(error, BrokenPipeError) else FAILED))
    if status == INTERRUPTED:
        from fracpool_cli.disk.staging import remove_unfinished

        # An ordinary exit would wait for the job that is under way.
        remove_unfinished()
        for number in received:
            signal.raise_signal(number)
        os._exit(status)
    gc.freeze()
    sys.exit(status)


class _Output(io.FileIO):
    """Standard output, on which a failed write ends the run."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise FatalError(f"cannot write standard output: {describe(error)}") from error


def _prepare_streams() -> None:
    """Make the standard streams fail loudly, however the process was started."""
    # A closed stream's number would go to the next file opened. Writing to this output fails.
    for name, flags in (("stdin", os.O_RDONLY), ("stdout", os.O_RDONLY), ("stderr", os.O_WRONLY)):
        if getattr(sys, name) is None:
            mode = "r" if name == "stdin" else "w"
            number = os.open(os.devnull, flags)
            setattr(sys, name, os.fdopen(number, mode, errors="replace", closefd=False))
    if not sys.stdout.isatty():
        # Under PYTHONUNBUFFERED, Python's own stream takes a short write for a whole one.
        raw = _Output(sys.stdout.fileno(), "w", closefd=False)
        sys.stdout = io.TextIOWrapper(
            io.BufferedWriter(raw), sys.stdout.encoding, sys.stdout.errors
        )
