"""`fracpool unpool`."""

from __future__ import annotations

from typing import Any

import click

from fracpool_cli.cli.command import OUTPUT, PATH, command
from fracpool_cli.errors import UsageError
from fracpool_cli.settings import options
from fracpool_cli.settings.files import ReadSettings


@command(
    "Put pooled values back at their positions.",
    [
        click.Argument(["pooled"], type=PATH),
        click.Argument(["mask_file"], metavar="MASK", type=PATH),
    ],
    {
        "Unpooling": (
            options.SIZE[0]._replace(help="The size of the input that was pooled, height first."),
            options.Option(
                "sum", None, "Add up values that share a position, as a gradient needs."
            ),
        ),
        "Reading": options.READING,
        "Writing": (
            OUTPUT._replace(help="The result file, or - for standard output."),
            options.FORMAT,
            options.STRETCH,
        ),
    },
    "-s -o --sum --layout",
)
def unpool(pooled: str, mask_file: str, **given: Any) -> int:
    """Put each value of POOLED back where MASK says it came from, with zeros elsewhere.

    Where windows overlap, several values can share a position. The last one stays, unless --sum
    adds them up.

    \b
    Example:
      fracpool unpool small.png small.mask.npy -s 480x640 -o sparse.png
    """
    if given["output_size"] is None or given["output"] is None:
        raise UsageError("give the size of the input that was pooled with -s, and a file with -o")
    from fracpool_cli.cli.launch import launch
    from fracpool_cli.cli.output import output_settings
    from fracpool_cli.operations.unpool import UnpoolOperation
    from fracpool_cli.settings.building import build

    operation = UnpoolOperation(
        read=build(ReadSettings, given),
        write=output_settings(given),
        shared_inputs=(mask_file,),
        output_size=given["output_size"],
        sum=bool(given["sum"]),
    )
    return launch(operation, [pooled], given)
