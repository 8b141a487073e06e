"""The shell's own options, and how rows of options become a Click command with its help."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import click

from fracpool_cli import __version__
from fracpool_cli.settings import values
from fracpool_cli.settings.options import Option

PATH = click.Path(readable=False)
INPUTS = click.Argument(["inputs"], metavar="INPUT...", nargs=-1, type=PATH)

# fmt: off
REPORTING = (
    Option("json", None, "Print one JSON record a line on standard output.", renamed="as_json"),
    Option("quiet", None, "Print only warnings and errors.", "-q"),
)
OUTPUT = Option("output", values.FILE._replace(placeholder="OUT"),
                "A folder, one file, or - for standard output.  [default: fracpool-out]", "-o")
NAME = Option("name", values.TEXT._replace(placeholder="PATTERN"),
              "Name results so, like '{stem}'.")
OVERWRITE = Option("overwrite", None,
                   "Replace files in the output folder that are not our results of the same input.")
FILTERING = (
    Option("files_from", values.FILE,
           "Also take the inputs that this file or - lists, by line or NUL."),
    Option("include", values.GLOB, "Take only such files. May be repeated."),
    Option("exclude", values.GLOB, "Leave out such files and folders. May be repeated."),
)
ROOT = Option("root", values.FOLDER,
              "Mirror paths below this.  [default: the inputs' common parent]")
FOLDERS = (
    Option("jobs", values.INTEGER, "Use this many cores.  [default: all]", "-j"),
    *FILTERING,
    ROOT,
    Option("resume", None, "Skip files whose input, settings and outputs are unchanged."),
    Option("dry_run", None, "List what would be written, and write nothing."),
    Option("scheduler", values.TEXT._replace(placeholder="ADDRESS"),
           "Run on a Dask cluster that shares this file system."),
)
# fmt: on


class Parsed(click.ParamType):  # type: ignore[type-arg]  # Generic only in newer Click.
    """A Click type that parses text as Python's keywords do."""

    def __init__(self, kind: values.Kind) -> None:
        self.name, self._kind = kind.placeholder, kind

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._kind.parse(value) if isinstance(value, str) else value
        except (ValueError, OverflowError):
            self.fail(f"{value!r} is not {self._kind.example}", param, ctx)


class Command(click.Command):
    """A command with a short help and a full one in sections.

    Its function gets the options by their settings' names, with None for those not given.
    """

    def __init__(
        self,
        function: Callable[..., int],
        summary: str,
        arguments: Sequence[click.Parameter],
        groups: Mapping[str, Iterable[Option]],
        common: str,
    ) -> None:
        """`groups` are the sections of `--help`, and `common` names the flags that `-h` shows."""
        self._groups = {
            title: list(map(_click_option, options))
            for title, options in {**groups, "Reporting": REPORTING}.items()
        }
        self._groups["Reporting"] += [
            _exiting(
                "--version", "Show the version.", lambda _: f"fracpool, version {__version__}"
            ),
            _exiting("-h", "Show the examples and the common options.", self._short_help),
            _exiting("--help", "Show all options.", self.get_help),
        ]
        self._common = [*common.split(), "--help"]

        def run(**given: Any) -> int:
            return function(**{name: _or_none(value) for name, value in given.items()})

        super().__init__(
            function.__name__,
            callback=run,
            params=[*arguments, *(option for group in self._groups.values() for option in group)],
            help=function.__doc__,
            short_help=summary,
            add_help_option=False,
        )

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, options in self._groups.items():
            _write_section(title, options, ctx, formatter)

    def _short_help(self, context: click.Context) -> str:
        formatter = context.make_formatter()
        self.format_usage(context, formatter)
        self.format_help_text(context, formatter)
        options = [each for flag in self._common for each in self.params if flag in each.opts]
        _write_section("Common options", options, context, formatter)
        return formatter.getvalue().rstrip("\n")


def command(
    summary: str,
    arguments: Sequence[click.Parameter],
    groups: Mapping[str, Iterable[Option]],
    common: str,
) -> Callable[[Callable[..., int]], Command]:
    """Make the decorated function a `Command`."""
    return lambda function: Command(function, summary, arguments, groups, common)


def _click_option(option: Option) -> click.Option:
    names, kind = [*filter(None, [option.short]), option.flag, option.field], option.kind
    if kind is None:
        return click.Option(names, is_flag=True, help=option.help)
    value_type: Any = Parsed(kind)
    if kind.choices:
        value_type = click.Choice(kind.choices)
    elif kind.is_path:
        value_type = PATH
    return click.Option(
        names,
        type=value_type,
        metavar="|".join(kind.choices) or kind.placeholder,
        multiple=kind is values.GLOB,
        help=option.help,
    )


def _exiting(flag: str, help_text: str, text: Callable[[click.Context], str]) -> click.Option:
    """A flag that prints a text and exits, as `--help` does."""

    def show(context: click.Context, parameter: click.Parameter, is_given: bool) -> None:
        if is_given and not context.resilient_parsing:
            click.echo(text(context))
            context.exit()

    return click.Option(
        [flag], is_flag=True, is_eager=True, expose_value=False, callback=show, help=help_text
    )


def _write_section(
    title: str,
    options: Iterable[click.Parameter],
    context: click.Context,
    formatter: click.HelpFormatter,
) -> None:
    with formatter.section(title):
        rows = [row for option in options if (row := option.get_help_record(context))]
        formatter.write_dl(rows, col_max=24)


def _or_none(value: Any) -> Any:
    """None for a switch that was not given, where Click has False."""
    return None if value is False else value
