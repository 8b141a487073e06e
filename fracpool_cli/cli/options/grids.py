"""How to cut the pooled axes."""

from __future__ import annotations

from dataclasses import fields

import click
from click import option

from fracpool_cli.cli.options import values
from fracpool_cli.cli.options.common import PATH, Given, build, refuse, together
from fracpool_cli.settings.grids import SCHEMES, GridSettings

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


def grid_settings(given: Given) -> GridSettings:
    if given["load_grid"] is not None:
        names = [field.name for field in fields(GridSettings)]
        refuse(
            given,
            [*names, "seed_per_file", "compare"],
            "cannot change a grid from --load-grid; give only one",
        )
    return build(GridSettings, given)
