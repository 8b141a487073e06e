"""`fracpool check`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import click

from fracpool_cli.cli.command import OUTPUT, OVERWRITE, PATH, ROOT, command
from fracpool_cli.errors import UsageError
from fracpool_cli.settings import options, values
from fracpool_cli.settings.files import DEFAULT_FOLDER

_OWN_HELP = {
    "ratio": "Shrink by this; below 1 it multiplies.  [default: to their size]",
    "seed": "Their seed. Without it, the grid is inferred.",
    "weldon_k": "Check Weldon pooling instead, with this k.",
    "output": f"A folder for the pictures, or the one picture's file.  [default: {DEFAULT_FOLDER}]",
}


def _for_check(*group: options.Option) -> list[options.Option]:
    return [option._replace(help=_OWN_HELP.get(option.keyword, option.help)) for option in group]


@command(
    "Compare someone's result with the right one.",
    [click.Argument(["source"], metavar="INPUT", type=PATH), click.Argument(["theirs"], type=PATH)],
    {
        "Comparison": (
            options.Option("their_mask", values.FILE, "Check their indices too."),
            *options.COMPARING,
        ),
        "Grid": _for_check(*options.SIZE, *options.GRID, options.SEED_PER_FILE, ROOT),
        "Like a framework": options.FRAMEWORK,
        "Values": (options.REDUCE, *options.RANKING, options.PRIORITY),
        "Weldon": _for_check(options.K, *options.WELDON, *options.BAGS),
        "Reading": options.READING,
        "Pictures": _for_check(OUTPUT, *options.PICTURES, OVERWRITE),
    },
    "--their-mask --like --seed --kernel-size --reduce -k --rtol --atol --save-grid --view",
)
def check(source: str, theirs: str, their_mask: str | None, **given: Any) -> int:
    """Pool INPUT, and say where and why THEIRS differs. Exit status 0 if not, and 3 if so.

    Without -u, --seed or --load-grid, the grid is inferred from the two arrays.

    \b
    Examples:
      fracpool check x.npy y.npy --like torch --seed 0 --kernel-size 2 --their-mask i.npy
      fracpool check x.npy y.npy --save-grid found.json
      fracpool check bags.npy ranked.npy -k 5
    """
    from fracpool_cli.cli.launch import launch
    from fracpool_cli.cli.output import names_a_file
    from fracpool_cli.operations.check import CheckOperation
    from fracpool_cli.operations.outputs import write_settings

    write, output = write_settings(given), given["output"]
    if not (given["overlay"] or given["view"]):
        if output is not None:
            raise UsageError("-o says where pictures go; add --overlay or --view")
    elif output and names_a_file(output):
        write = replace(write, file=output)
    else:
        write = replace(write, folder=output or DEFAULT_FOLDER)
    return launch(CheckOperation.of(given, write, source, theirs, their_mask), [source], given)
