"""For libraries that write only to a path."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Callable
from typing import BinaryIO

from fracpool_cli.errors import FracpoolError, describe


def write_by_path(file: BinaryIO, write: Callable[[str], None]) -> None:
    """Let `write` make a file in the temporary folder, and copy that into `file`."""
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "result")
        try:
            write(path)
        except (OSError, RuntimeError) as error:
            raise FracpoolError(
                f"cannot put the result together in {tempfile.gettempdir()}: {describe(error)}; "
                "if that is full, set TMPDIR to another folder"
            ) from error
        with open(path, "rb") as written:
            shutil.copyfileobj(written, file)
