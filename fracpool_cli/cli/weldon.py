"""`fracpool weldon`."""

from __future__ import annotations

from typing import Any

import click

from fracpool_cli.cli import options, values


@click.command(short_help="The k highest and k lowest values of each channel.")
@options.inputs
@click.option(
    "-k",
    "--weldon-k",
    "k",
    type=values.COUNT,
    required=True,
    help="A count, or between 0 and 1 a share of the instances.",
)
@options.weldon_head
@options.ranking
@click.option("--channels", type=values.COLUMNS, help="Pool only these channels: 2, 3: or 0:8.")
@click.option(
    "--coords",
    type=values.COORDS,
    help="Each tile's x and y: a key in the file, or two columns like 1:3.",
)
@click.option(
    "--table", type=options.PATH, metavar="FILE", help="Gather all inputs in one .csv or .npz."
)
@options.reading
@options.writing
@options.folders
@options.reporting
def weldon(**given: Any) -> int:
    """Keep the k highest and k lowest values of each channel of each INPUT.

    \b
    Examples:
      fracpool weldon slide.h5 -k 5 --overlay
      fracpool weldon slides -k 0.01 --score --table scores.csv
      fracpool weldon features -k 5 --channels 3: --coords 1:3 --table cohort.npz
    """
    recipe = options.recipe(given, pools=False)
    from fracpool_cli.cli.running import run_recipe

    return run_recipe(recipe, given)
