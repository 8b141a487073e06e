"""Standard streams that fail loudly, however the process was started."""

from __future__ import annotations

import io
import os
import sys
from typing import Any

from fracpool_cli.errors import FatalError, describe


class _Output(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise FatalError(f"cannot write standard output: {describe(error)}") from error


def prepare_streams() -> None:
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
