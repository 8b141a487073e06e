"""Inputs that stand for several: a wildcard, or a list in a file."""

from __future__ import annotations

import glob
import os
import sys
from collections.abc import Sequence

from fracpool_cli.errors import FracpoolError, describe
from fracpool_cli.settings.files import STDIO


def expanded(inputs: Sequence[str]) -> list[str]:
    """Windows shells leave wildcards to the program. Only inputs are expanded, not `--include`."""
    found = []
    for path in inputs:
        is_pattern = ("*" in path or "?" in path) and not os.path.lexists(path)
        found += (is_pattern and sorted(glob.glob(path.replace("[", "[[]")))) or [path]
    return found


def listed_in(path: str) -> list[str]:
    """One path a line, or if there is any NUL, paths between those."""
    where = f"--files-from {path}"
    try:
        with open(
            sys.stdin.fileno() if path == STDIO else path, "rb", closefd=path != STDIO
        ) as file:
            text = file.read().decode("utf-8-sig", "surrogateescape")
    except OSError as error:
        raise FracpoolError(f"{where}: cannot open it: {describe(error)}") from error
    if text[:2] in ("\udcff\udcfe", "\udcfe\udcff"):
        raise FracpoolError(f"{where}: it is UTF-16; save it as UTF-8")
    names = text.split("\0") if "\0" in text else text.replace("\r", "\n").split("\n")
    found = [os.path.join(".", name) if name == STDIO else name for name in names if name.strip()]
    if not found:
        raise FracpoolError(f"{where}: it lists no file")
    return found
