"""`fracpool pool`."""

from __future__ import annotations

from typing import Any

import click

from fracpool_cli.cli.command import FOLDERS, INPUTS, NAME, OUTPUT, OVERWRITE, command
from fracpool_cli.errors import UsageError
from fracpool_cli.settings import options


@command(
    "Fractional pooling of files or folders.",
    [INPUTS, click.Option(["-k", "short_k"], hidden=True)],
    {
        "Size": options.SIZE,
        "Grid": (*options.GRID, options.VARIANTS, options.SEED_PER_FILE),
        "Like a framework": options.FRAMEWORK,
        "Values": (options.REDUCE, *options.RANKING),
        "Class masks": (options.PRIORITY, *options.PAIRS),
        "Weldon": (
            options.K._replace(short="", help="Then apply Weldon pooling to the pooled map."),
            *options.WELDON,
        ),
        "Reading": options.READING,
        "Writing": (OUTPUT, options.FORMAT, options.MASK, NAME, options.STRETCH, OVERWRITE),
        "Pictures": options.PICTURES,
        "Many files": FOLDERS,
    },
    "-s -r --fit --pixel-size --seed --reduce --labels --labels-from -o --mask --overlay --view",
)
def pool(inputs: tuple[str, ...], short_k: str | None, **given: Any) -> int:
    """Shrink each INPUT on a pseudorandom grid. An INPUT is a file, a folder, or - for stdin.

    \b
    Examples:
      fracpool pool photo.jpg --seed 7 --overlay
      fracpool pool maps.npy -s 40x30 --kernel-size 2 -u 0.3 --mask -o small.npy
      fracpool pool masks --labels -s 224 --seed 7 -o masks-224 --resume
      fracpool pool people.tif --pixel-size 100 --reduce sum -o people-100m.tif
    """
    if short_k is not None:
        raise UsageError("-k could mean two things here; say --kernel-size or --weldon-k")
    if _is_one_jpeg_to_pool_now(inputs, given):
        from fracpool_cli.files.head_start import start_decoding

        start_decoding(inputs[0])
    from fracpool_cli.cli.launch import launch
    from fracpool_cli.cli.output import output_settings
    from fracpool_cli.operations.pool import PoolOperation

    return launch(PoolOperation.of(given, output_settings(given)), inputs, given)


def _is_one_jpeg_to_pool_now(inputs: tuple[str, ...], given: dict[str, Any]) -> bool:
    may_not_read = ("dry_run", "resume", "scheduler", "files_from", "max_pixels")
    if len(inputs) != 1 or given["jobs"] == 1 or any(given[name] for name in may_not_read):
        return False
    return inputs[0].lower().endswith((".jpg", ".jpeg"))
