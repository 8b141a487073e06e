"""`fracpool pool`."""

from __future__ import annotations

from typing import Any

import click

from fracpool_cli.cli.head_start import head_start
from fracpool_cli.cli.options import common, files, grids, labels, operators, pictures, values
from fracpool_cli.errors import UsageError
from fracpool_cli.settings.files import ReadSettings
from fracpool_cli.settings.operators import PoolSettings
from fracpool_cli.settings.pictures import PictureSettings
from fracpool_cli.settings.reductions import REDUCTIONS


def _refuse_k(context: click.Context, parameter: click.Parameter, value: str | None) -> None:
    if value is not None and not context.resilient_parsing:
        raise UsageError("-k could mean two things here; say --kernel-size or --weldon-k")


@click.command(short_help="Fractional pooling of files or folders.")
@common.inputs
@grids.grid
@click.option(
    "--seed-per-file", is_flag=True, help="Derive each file's seed from the seed and its path."
)
@click.option("--variants", type=int, metavar="N", help="Pool each input on N random grids.")
@click.option(
    "--reduce",
    type=click.Choice(tuple(REDUCTIONS)),
    help="What to keep of each window.  [default: max]",
)
@labels.classes
@operators.ranking
@click.option(
    "--weldon-k", "k", type=values.COUNT, help="Then apply Weldon pooling to the pooled map."
)
@click.option("-k", "short_k", hidden=True, expose_value=False, callback=_refuse_k)
@operators.weldon_head
@files.reading
@files.writing
@pictures.drawing
@files.stretch
@common.folders
@common.reporting
def pool(**options: Any) -> int:
    """Shrink each INPUT on a pseudorandom grid. An INPUT is a file, a folder, or - for stdin.

    \b
    Examples:
      fracpool pool photo.jpg --seed 7 --overlay
      fracpool pool maps.npy -s 40x30 --kernel-size 2 -u 0.3 --mask -o small.npy
      fracpool pool masks --labels -s 224 --seed 7 -o masks-224 --resume
    """
    given, pair = labels.split_pair(options)
    reading = common.build(ReadSettings, given)
    early = head_start(given, reading)
    from fracpool_cli.cli.launch import launch
    from fracpool_cli.tasks.pool import PoolTask

    task = PoolTask(
        reading,
        files.write_settings(given),
        pool=common.build(PoolSettings, given),
        weldon=operators.weldon_settings(given),
        pictures=common.build(PictureSettings, given),
        grid=grids.grid_source(given),
        variants=given["variants"],
        pair=pair,
    )
    return launch(task, given["inputs"], given, early=early)
