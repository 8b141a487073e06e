"""Turning options into settings, and the options of a batch and its report."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, TypeVar

import click
from click import option

from fracpool_cli.errors import UsageError

Given = Mapping[str, Any]
Command = TypeVar("Command", bound=Callable[..., Any])
Settings = TypeVar("Settings")

PATH = click.Path(readable=False)


def together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def build(settings: type[Settings], given: Given, **others: Any) -> Settings:
    """Settings from the options that have their fields' names. The rest keep their defaults."""
    names = (field.name for field in fields(settings))  # type: ignore[arg-type]
    return settings(**{name: given[name] for name in names if given.get(name) is not None} | others)


inputs = click.argument("inputs", metavar="INPUT...", nargs=-1, type=PATH)
filtering = together(
    option(
        "--files-from",
        type=PATH,
        metavar="FILE",
        help="Also take the inputs that this file or - lists, by line or NUL.",
    ),
    option(
        "--include", multiple=True, metavar="GLOB", help="Take only such files. May be repeated."
    ),
    option(
        "--exclude",
        multiple=True,
        metavar="GLOB",
        help="Leave out such files and folders. May be repeated.",
    ),
)
folders = together(
    option("-j", "--jobs", type=int, metavar="N", help="Use this many cores.  [default: all]"),
    filtering,
    option(
        "--root",
        type=PATH,
        metavar="DIR",
        help="Mirror paths below this.  [default: the inputs' common parent]",
    ),
    option(
        "--resume", is_flag=True, help="Skip files whose input, settings and outputs are unchanged."
    ),
    option("--dry-run", is_flag=True, help="List what would be written, and write nothing."),
    option(
        "--scheduler", metavar="ADDRESS", help="Run on a Dask cluster that shares this file system."
    ),
)
reporting = together(
    option(
        "--json", "as_json", is_flag=True, help="Print one JSON record a line on standard output."
    ),
    option("-q", "--quiet", is_flag=True, help="Print only warnings and errors."),
)


def refuse(given: Given, names: list[str], reason: str) -> None:
    """Refuse the first of these options that was given."""
    for name in names:
        if given.get(name) is not None and given[name] is not False:
            raise UsageError(f"--{name.replace('_', '-')} {reason}")
