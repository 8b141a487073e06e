"""What a command shows: text and an exit status. Rich is slow to load, so it comes late."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

DONE, FAILED, WRONG_USAGE, DIFFERENT, INTERRUPTED, PIPE_CLOSED = 0, 1, 2, 3, 130, 141

# Control characters, those that reorder text, and the stand-ins for bytes that are not UTF-8.
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    r"""Escape the characters of a file's name that would act on the terminal.

    >>> print(printable("a\x1b[2J\n.png"))
    a\x1b[2J\n.png
    """
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def say(line: str, style: str = "") -> None:
    """Print one line on standard error."""
    if sys.stderr.isatty():
        console(stderr=True).print(printable(line), style=style, soft_wrap=True)
    else:
        print(printable(line), file=sys.stderr)


def show(line: str) -> None:
    """Print one line on standard output."""
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(line).encode(encoding, "backslashreplace").decode(encoding))


def console(stderr: bool) -> Console:
    """Rich's console for standard error or standard output."""
    return _console(stderr, (sys.stderr if stderr else sys.stdout).isatty())


@cache
def _console(stderr: bool, is_terminal: bool) -> Console:
    from rich.console import Console

    class Pipeable(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError

    width = None if is_terminal else 200
    return Pipeable(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def table(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> Table:
    from rich import box
    from rich.table import Column, Table

    columns = (Column(heading, justify="right") for heading in headings)
    result = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        result.add_row(*(printable(str(cell)) for cell in row))
    return result
