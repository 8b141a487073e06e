"""How to cut the pooled axes."""

from __future__ import annotations

from dataclasses import fields
from typing import TYPE_CHECKING

import click
from click import option

from fracpool_cli.cli.options import values
from fracpool_cli.cli.options.common import PATH, Given, build, refuse, together
from fracpool_cli.errors import UsageError
from fracpool_cli.files.formats import FILE_SUFFIXES
from fracpool_cli.settings.files import suffix_of
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.schemes import FRAMEWORKS, SCHEMES

if TYPE_CHECKING:
    from fracpool_cli.tasks.grid_source import GridSource


def _numbers_or_file(text: str) -> object:
    if suffix_of(text) in FILE_SUFFIXES:
        return text
    return tuple(map(float, text.strip("[]()").split(",")))


_US = values.Parsed("u|file", _numbers_or_file, "a number like 0.3, or 0.3,0.7, or a .npy file")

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
        "--fit",
        type=int,
        metavar="N",
        help="Shrink the longest side to N and keep the aspect. Never enlarges.",
    ),
    option(
        "--kernel-size",
        type=values.KERNEL,
        help="Fixed windows, height first: 2 or 2x3.  [default: disjoint windows]",
    ),
    option("--overlap", is_flag=True, help="Extend each disjoint window by one element."),
    option(
        "--scheme",
        type=click.Choice(tuple(SCHEMES)),
        help="Whose rule cuts the axes.  [default: paddle]",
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
        type=_US,
        help="Fix u, between 0 and 1: one for all axes, one each, or a .npy with each plane's.",
    ),
    option(
        "--like",
        type=click.Choice(tuple(FRAMEWORKS)),
        help="Do as this framework does on the CPU. The seed is then its own.",
    ),
    option(
        "--skip", type=int, metavar="N", help="With --like, pass over N draws that were used first."
    ),
    option(
        "--global-seed",
        type=int,
        metavar="N",
        help="With --like tensorflow, what tf.random.set_seed was given.",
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


def grid_settings(given: Given) -> GridSettings:
    like = given["like"]
    if like is not None:
        _check_like(like, given)
    if given["load_grid"] is not None:
        names = [field.name for field in fields(GridSettings) if field.name != "like"]
        refuse(
            given,
            [*names, "seed_per_file", "compare"],
            "cannot change a grid from --load-grid; give only one",
        )
        return GridSettings()
    if isinstance(path := given["random_u"], str):
        return build(GridSettings, given, random_u=None, u_file=path)
    return build(GridSettings, given)


def grid_source(given: Given) -> GridSource:
    from fracpool_cli.tasks.grid_source import GridSource

    settings, per_file = grid_settings(given), given.get("seed_per_file", False)
    return GridSource.of(settings, given["load_grid"], per_file, given["like"])


def _check_like(like: str, given: Given) -> None:
    """Settings take a default for the framework's own, so only here can one be told from a wish."""
    refuse(given, ["compare"], "shows every scheme, and --like picks one; give only one")
    if given.get("nan_policy") == "propagate" and like != "torch" and given.get("reduce") != "mean":
        raise UsageError(
            f"{FRAMEWORKS[like].title} passes over NaN; drop --like or --nan-policy propagate"
        )
