"""`fracpool weldon`."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

from fracpool_cli.cli.command import FOLDERS, INPUTS, NAME, OUTPUT, OVERWRITE, command
from fracpool_cli.errors import UsageError
from fracpool_cli.settings import options


@command(
    "The k highest and k lowest values of each channel.",
    [INPUTS],
    {
        "Weldon": (options.K, *options.WELDON, *options.RANKING),
        "Bags": options.BAGS,
        "Evidence": options.EVIDENCE,
        "Reading": options.READING,
        "Writing": (OUTPUT, *options.TABLE, options.FORMAT, options.MASK, NAME, OVERWRITE),
        "Pictures": options.PICTURES,
        "Many files": FOLDERS,
    },
    "-k --score --top --names --on --key --group-by -o --table --mask --overlay --view",
)
def weldon(inputs: tuple[str, ...], **given: Any) -> int:
    """Keep the k highest and k lowest values of each channel of each INPUT.

    \b
    Examples:
      fracpool weldon slide.h5 -k 5 --overlay
      fracpool weldon slides -k 0.01 --score --table scores.csv
      fracpool weldon tiles.csv -k 5 --group-by slide --table cohort.npz
      fracpool weldon cam.npy -k 4 --top 3 --names classes.txt --on photo.jpg --overlay
    """
    if given["k"] is None:
        raise UsageError("-k is missing; give a count, or between 0 and 1 a share of the instances")
    from fracpool_cli.cli.launch import launch
    from fracpool_cli.cli.output import output_settings
    from fracpool_cli.operations.outputs import write_settings
    from fracpool_cli.operations.weldon import WeldonOperation, is_picture_name

    if is_picture_name(given["output"]) and not os.path.isdir(given["output"]):
        write = replace(write_settings(given), file=given["output"])
    else:
        write = output_settings(given)
    return launch(WeldonOperation.of(given, write), inputs, given)
