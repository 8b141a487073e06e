"""Know a file under any of its names, so that no input is ever replaced."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from fracpool_cli.errors import UsageError
from fracpool_cli.settings.files import STDIO

Identity = tuple[int, int]


def identity(path: str) -> Identity | None:
    """The same for every name of one file, links included."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def replaced_input(outputs: Iterable[str], inputs: Collection[Identity | None]) -> str | None:
    """The reason to refuse, if one of `outputs` is an input under any name."""
    for path in outputs:
        if path != STDIO and (found := identity(path)) and found in inputs:
            return f"the output {path} is an input, and inputs are never replaced; write elsewhere"
    return None


def check_outputs(outputs: Sequence[str], inputs: Collection[Identity | None]) -> None:
    """For outputs that were named on the command line."""
    if reason := replaced_input(outputs, inputs):
        raise UsageError(reason)
    for path, uses in Counter(map(os.path.realpath, outputs)).items():
        if uses > 1:
            raise UsageError(f"two outputs are both {path}; give each its own name")
