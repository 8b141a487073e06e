"""`fracpool check`."""

from __future__ import annotations

import os
from dataclasses import fields
from typing import Any

import click

from fracpool_cli.cli.options import common, files, grids, operators, pictures, values
from fracpool_cli.errors import UsageError
from fracpool_cli.settings.comparing import CHECKED_REDUCTIONS, Tolerance
from fracpool_cli.settings.files import DEFAULT_FOLDER, STDIO, ReadSettings, WriteSettings
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.operators import PoolSettings
from fracpool_cli.settings.pictures import PictureSettings


@click.command(short_help="Compare someone's result with the right one.")
@click.argument("source", metavar="INPUT", type=common.PATH)
@click.argument("theirs", type=common.PATH)
@click.option("--their-mask", type=common.PATH, metavar="FILE", help="Check their indices too.")
@click.option("--their-key", metavar="KEY", help="The array to take from THEIRS.")
@click.option("--their-mask-key", metavar="KEY", help="The array to take from --their-mask.")
@click.option("--rtol", type=float, help="Allow this share of the right value.  [default: 0]")
@click.option("--atol", type=float, help="Allow this much besides.  [default: 0]")
@grids.grid
@click.option(
    "--reduce",
    type=click.Choice(CHECKED_REDUCTIONS),
    help="What they keep of each window.  [default: max]",
)
@operators.ranking
@click.option("-k", "--weldon-k", "k", type=values.COUNT, help="Check Weldon pooling instead.")
@operators.weldon_head
@files.reading
@pictures.drawing
@click.option(
    "-o",
    "--output",
    type=common.PATH,
    metavar="OUT",
    help=f"A folder for the pictures, or the one picture's file.  [default: {DEFAULT_FOLDER}]",
)
@common.reporting
def check(source: str, theirs: str, **given: Any) -> int:
    """Pool INPUT, and say where and why THEIRS differs. Exit status 0 if not, and 3 if so.

    Without -u, --seed or --load-grid, the grid is inferred from the two arrays.

    \b
    Examples:
      fracpool check x.npy y.npy --like torch --seed 0 --kernel-size 2 --their-mask i.npy
      fracpool check x.npy y.npy --save-grid found.json
      fracpool check bags.npy ranked.npy -k 5
    """
    from fracpool_cli.cli.launch import launch
    from fracpool_cli.tasks.check import CheckTask

    partners = [theirs, *filter(None, [given["their_mask"]])]
    _check_options([source, *partners], given)
    weldon = operators.weldon_settings(given)
    task = CheckTask.of(
        source,
        common.build(ReadSettings, given),
        WriteSettings(save_grid=given["save_grid"]),
        theirs=theirs,
        their_mask=given["their_mask"],
        their_key=given["their_key"],
        their_mask_key=given["their_mask_key"],
        tolerance=common.build(Tolerance, given),
        grid=None if weldon else grids.grid_source(given),
        scheme_given=given["scheme"] is not None,
        pool=None if weldon else common.build(PoolSettings, given),
        weldon=weldon,
        pictures=common.build(PictureSettings, given),
        output=given["output"],
    )
    return launch(task, [source], given, partners)


_OWN_HELP = {
    "ratio": "Shrink by this; below 1 it multiplies.  [default: to their size]",
    "seed": "Their seed. Without it, the grid is inferred.",
}
for _option in check.params:
    if isinstance(_option, click.Option) and _option.name in _OWN_HELP:
        _option.help = _OWN_HELP[_option.name]


def _check_options(paths: list[str], given: common.Given) -> None:
    files.check_grid_name(given["save_grid"])
    for path in paths:
        if os.path.isdir(path):
            raise UsageError(f"{path} is a folder, but a check is of one input and one result")
    if paths.count(STDIO) > 1:
        raise UsageError("only one file can come from standard input; name the others")
    if given["their_mask"] is None:
        common.refuse(given, ["their_mask_key"], "picks an array in --their-mask; give that file")
    if given["k"] is not None:
        names = [
            *(field.name for field in fields(GridSettings)),
            "load_grid",
            "save_grid",
            "reduce",
        ]
        why = "is for fractional pooling, but -k checks Weldon pooling; a kernel is --kernel-size"
        common.refuse(given, names, why)
