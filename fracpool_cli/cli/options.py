"""Options that commands share, and the settings that each group turns into."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, TypeVar

import click
from click import option

from fracpool_cli.cli import values
from fracpool_cli.errors import UsageError
from fracpool_cli.settings.grids import SCHEMES, GridSettings
from fracpool_cli.settings.operators import NAN_POLICIES, PoolSettings, WeldonSettings
from fracpool_cli.settings.runs import DEFAULT_FOLDER, ReadSettings, Recipe, WriteSettings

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


inputs = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=PATH)
grid = together(
    option(
        "-s",
        "--output-size",
        type=values.SIZES,
        help="Height first: 224, 480x640, or none,640 to keep the height.",
    ),
    option(
        "-r",
        "--ratio",
        type=values.RATIO,
        help="Shrink by this; below 1 it multiplies.  [default: sqrt2]",
    ),
    option(
        "--kernel-size",
        type=values.KERNEL,
        help="Fixed windows, height first: 2 or 2x3.  [default: disjoint windows]",
    ),
    option("--overlap", is_flag=True, help="Extend each disjoint window by one element."),
    option(
        "--scheme", type=click.Choice(SCHEMES), help="Whose rule cuts the axes.  [default: paddle]"
    ),
    option(
        "--seed",
        type=int,
        metavar="N",
        help="Repeat a grid. Without it, one is drawn and reported.",
    ),
    option(
        "-u",
        "--random-u",
        type=values.US,
        help="Fix u, between 0 and 1: one for all axes, or one each.",
    ),
    option("--layers", type=int, metavar="L", help="Pool this many times.  [default: 1]"),
    option("--save-grid", type=PATH, metavar="FILE", help="Write the grid as JSON."),
    option(
        "--load-grid",
        type=PATH,
        metavar="FILE",
        help="Use a saved grid, or TensorFlow's boundaries.",
    ),
)
ranking = together(
    option(
        "--rank-by",
        type=values.CHANNEL,
        help="Rank by this channel, or luma, and keep whole pixels or rows.",
    ),
    option(
        "--nan-policy",
        type=click.Choice(NAN_POLICIES),
        help="NaN wins, is passed over, or is an error.  [default: propagate]",
    ),
)
weldon_head = together(
    option("--k-low", type=values.COUNT, help="The low side's own k. Either side may be 0."),
    option("--score", is_flag=True, help="Give (mean of top + alpha * mean of bottom) / 2."),
    option(
        "--alpha", type=float, metavar="A", help="The low side's weight in --score.  [default: 1]"
    ),
    option("--pad-short", is_flag=True, help="Fill the ranks that a short bag lacks with NaN."),
)
reading = together(
    option(
        "--layout",
        type=values.LAYOUT,
        help="An array's axes, like NCHW: N and C are kept; L, D, H, W are pooled.",
    ),
    option("--key", help="The array to take from .npz or HDF5."),
    option("--labels", is_flag=True, help="Class masks: keep raw indices and whole pixels."),
    option("--bfloat16", is_flag=True, help="uint16 data holds bfloat16 bits."),
    option(
        "--max-pixels",
        type=values.LARGE_NUMBER,
        help="Refuse to unpack more than this.  [default: 1e9]",
    ),
)
formats = option(
    "--format",
    "formats",
    type=values.FORMAT_LIST,
    help="One or more of npy, png, tiff, jpg and webp.",
)
stretch = option("--stretch", is_flag=True, help="Rescale image outputs to 8 bits.")
writing = together(
    option(
        "-o",
        "--output",
        type=PATH,
        metavar="OUT",
        help=f"A folder, one file, or - for standard output.  [default: {DEFAULT_FOLDER}]",
    ),
    formats,
    option("--mask", is_flag=True, help="Also write where each value came from."),
    option("--overlay", is_flag=True, help="Also draw what the operator did."),
    option("--zoom", type=values.ZOOM, help="The region that pictures magnify."),
)
filtering = together(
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


def grid_settings(given: Given) -> GridSettings:
    if given["load_grid"] is not None:
        names = [field.name for field in fields(GridSettings)]
        refuse(
            given,
            [*names, "seed_per_file", "compare"],
            "cannot change a grid from --load-grid; give only one",
        )
    return build(GridSettings, given)


def recipe(given: Given, pools: bool) -> Recipe:
    parts = {"read": build(ReadSettings, given), "write": build(WriteSettings, given)}
    pooling = {"grid": grid_settings(given), "pool": build(PoolSettings, given)} if pools else {}
    return build(Recipe, given, **parts, **pooling, weldon=_weldon_settings(given))


def _weldon_settings(given: Given) -> WeldonSettings | None:
    if given["k"] is None:
        refuse(
            given, ["k_low", "score", "alpha", "pad_short"], "is for Weldon pooling; add --weldon-k"
        )
        return None
    if not given["score"]:
        refuse(given, ["alpha"], "weighs the low side of a score; add --score")
        return build(WeldonSettings, given)
    if 0 in (given["k"], given["k_low"]):
        refuse(given, ["alpha"], "weighs one side against the other, but one side's k is 0")
    return build(WeldonSettings, given, alpha=1.0 if given["alpha"] is None else given["alpha"])
