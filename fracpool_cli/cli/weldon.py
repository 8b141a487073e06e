"""`fracpool weldon`."""

from __future__ import annotations

from typing import Any

import click

from fracpool_cli.cli.head_start import head_start
from fracpool_cli.cli.options import common, files, operators, pictures, values
from fracpool_cli.settings.files import ReadSettings
from fracpool_cli.settings.pictures import PictureSettings


@click.command(short_help="The k highest and k lowest values of each channel.")
@common.inputs
@click.option(
    "-k",
    "--weldon-k",
    "k",
    type=values.COUNT,
    required=True,
    help="A count, or between 0 and 1 a share of the instances.",
)
@operators.weldon_head
@operators.ranking
@click.option("--channels", type=values.COLUMNS, help="Pool only these channels: 2, 3: or 0:8.")
@click.option(
    "--coords",
    type=values.COORDS,
    help="Each tile's x and y: one name, two like x,y, or channels like 1:3.",
)
@click.option(
    "--table", type=common.PATH, metavar="FILE", help="Gather all inputs in one .csv or .npz."
)
@click.option("--wide", is_flag=True, help="Give the CSV table one row a slide.")
@files.reading
@files.writing
@pictures.drawing
@common.folders
@common.reporting
def weldon(**given: Any) -> int:
    """Keep the k highest and k lowest values of each channel of each INPUT.

    \b
    Examples:
      fracpool weldon slide.h5 -k 5 --overlay
      fracpool weldon slides -k 0.01 --score --table scores.csv
      fracpool weldon features -k 5 --channels 3: --coords 1:3 --table cohort.npz
    """
    settings = operators.weldon_settings(given)
    assert settings is not None  # -k is required.
    reading = common.build(ReadSettings, given)
    early = head_start(given, reading)
    from fracpool_cli.cli.launch import launch
    from fracpool_cli.tasks.weldon import WeldonTask

    task = WeldonTask(
        reading,
        files.write_settings(given),
        weldon=settings,
        pictures=common.build(PictureSettings, given),
        channels=given["channels"],
    )
    return launch(task, given["inputs"], given, early=early)
