"""`fracpool pool`."""

from __future__ import annotations

from typing import Any

import click

from fracpool_cli.cli import options, values
from fracpool_cli.errors import UsageError
from fracpool_cli.settings.operators import REDUCTIONS


def _refuse_k(context: click.Context, parameter: click.Parameter, value: str | None) -> None:
    if value is not None and not context.resilient_parsing:
        raise UsageError("-k could mean two things here; say --kernel-size or --weldon-k")


@click.command(short_help="Fractional pooling of files or folders.")
@options.inputs
@options.grid
@click.option(
    "--seed-per-file", is_flag=True, help="Derive each file's seed from the seed and its path."
)
@click.option(
    "--reduce", type=click.Choice(REDUCTIONS), help="What to keep of each window.  [default: max]"
)
@options.ranking
@click.option(
    "--weldon-k", "k", type=values.COUNT, help="Then apply Weldon pooling to the pooled map."
)
@click.option("-k", "short_k", hidden=True, expose_value=False, callback=_refuse_k)
@options.weldon_head
@options.reading
@options.writing
@options.stretch
@options.folders
@options.reporting
def pool(**given: Any) -> int:
    """Shrink each INPUT on a pseudorandom grid. An INPUT is a file, a folder, or - for stdin.

    \b
    Examples:
      fracpool pool photo.jpg --seed 7 --overlay
      fracpool pool maps.npy -s 40x30 --kernel-size 2 -u 0.3 --mask -o small.npy
      fracpool pool masks --labels -s 224 --seed 7 -o masks-224 --resume
    """
    recipe = options.recipe(given, pools=True)
    from fracpool_cli.cli.running import run_recipe

    return run_recipe(recipe, given)
