"""`fracpool grid`."""

from __future__ import annotations

import sys
from typing import Any

import click

from fracpool_cli.cli.options import common, files, grids, values
from fracpool_cli.cli.terminal import say
from fracpool_cli.errors import UsageError
from fracpool_cli.settings.files import suffix_of
from fracpool_cli.settings.pictures import PICTURE_FORMATS


@click.command(short_help="Show a grid, without any input file.")
@click.argument("size", type=values.INPUT_SIZE, required=False)
@grids.grid
@click.option("--compare", is_flag=True, help="Show every scheme that fits the settings.")
@click.option(
    "-o", "--output", type=common.PATH, metavar="FILE", help="Draw it as .png, .svg or .html."
)
@common.reporting
def grid(size: tuple[int, ...] | None, output: str | None, **given: Any) -> int:
    """Show the windows for an input of SIZE, height first. One number is one axis.

    \b
    Examples:
      fracpool grid 7 -s 5 -u 0.3
      fracpool grid 36x36 --seed 1 --compare -o schemes.svg
      fracpool grid 480x640 -s 224 --seed 7 --save-grid grid.json
    """
    settings, load, save = grids.grid_settings(given), given["load_grid"], given["save_grid"]
    files.check_grid_name(save)
    if size is None and load is None:
        raise UsageError("give the input's SIZE, like 36x36, or --load-grid")
    if given["compare"]:
        common.refuse(given, ["scheme", "save_grid"], "is for one scheme, and --compare shows all")
    if output is not None and suffix_of(output)[1:] not in PICTURE_FORMATS:
        raise UsageError(f"-o {output} must end in .png, .svg or .html; for JSON, use --save-grid")
    from fracpool_cli.files.identities import check_outputs, identity
    from fracpool_cli.tasks import grid as showing

    written = [path for path in (output, save) if path is not None]
    check_outputs(written, {identity(load or "")})
    stacks = (
        showing.loaded(load, size) if load else showing.made(size or (), settings, given["compare"])
    )
    showing.save(stacks, output, save)
    if given["as_json"]:
        sys.stdout.write("".join(stack.as_json().decode() for stack in stacks))
    elif output is None and not given["quiet"]:
        from fracpool_cli.cli.grid_text import show_grids

        show_grids(stacks)
    elif not given["quiet"]:
        for stack in stacks:
            say(", ".join(stack.facts))
    for stack in stacks:
        scheme = f"{stack.facts[0]}: " if len(stacks) > 1 else ""
        for warning in stack.warnings():
            say(f"warning: {scheme}{warning}", "yellow")
        for note in [] if given["quiet"] else stack.notes():
            say(f"note: {scheme}{note}", "dim")
    for path in [] if given["quiet"] else written:
        say(f"  wrote {path}", "green")
    return 0
