"""`fracpool unpool`."""

from __future__ import annotations

from typing import Any

import click

from fracpool_cli.cli.options import common, files, values
from fracpool_cli.settings.files import ReadSettings


@click.command(short_help="Put pooled values back at their positions.")
@click.argument("pooled", type=common.PATH)
@click.argument("mask_file", metavar="MASK", type=common.PATH)
@click.option(
    "-s",
    "--output-size",
    type=values.SIZES,
    required=True,
    help="The size of the input that was pooled, height first.",
)
@click.option(
    "-o",
    "--output",
    type=common.PATH,
    metavar="FILE",
    required=True,
    help="The result file, or - for standard output.",
)
@click.option(
    "--sum", is_flag=True, help="Add up values that share a position, as a gradient needs."
)
@files.formats
@files.stretch
@files.reading
@common.reporting
def unpool(pooled: str, mask_file: str, **given: Any) -> int:
    """Put each value of POOLED back where MASK says it came from, with zeros elsewhere.

    Where windows overlap, several values can share a position. The last one stays, unless --sum
    adds them up.

    \b
    Example:
      fracpool unpool small.png small.mask.npy -s 480x640 -o sparse.png
    """
    from fracpool_cli.cli.launch import launch
    from fracpool_cli.tasks.unpool import UnpoolTask

    reading, write = common.build(ReadSettings, given), files.write_settings(given)
    task = UnpoolTask(
        reading, write, mask=mask_file, output_size=given["output_size"], sum=given["sum"]
    )
    return launch(task, [pooled], given, partners=[mask_file])
