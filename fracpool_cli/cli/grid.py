"""`fracpool grid`."""

from __future__ import annotations

import sys
from typing import Any

import click

from fracpool_cli.cli.command import OUTPUT, Parsed, command
from fracpool_cli.cli.terminal import say
from fracpool_cli.settings import options, values


@command(
    "Show a grid, without any input file.",
    [click.Argument(["size"], type=Parsed(values.INPUT_SIZE), required=False)],
    {
        "Size": options.SIZE,
        "Grid": (
            *options.GRID,
            options.Option("compare", None, "Show every scheme that fits the settings."),
        ),
        "Like a framework": options.FRAMEWORK,
        "Writing": (OUTPUT._replace(help="Draw it as .png, .svg or .html."),),
    },
    "-s -r --seed -u --scheme --kernel-size --compare --save-grid -o",
)
def grid(size: tuple[int, ...] | None, output: str | None, **given: Any) -> int:
    """Show the windows for an input of SIZE, height first. One number is one axis.

    \b
    Examples:
      fracpool grid 7 -s 5 -u 0.3
      fracpool grid 36x36 --seed 1 --compare -o schemes.svg
      fracpool grid 480x640 -s 224 --seed 7 --save-grid grid.json
    """
    from fracpool_cli.files.gridfile import grid_json
    from fracpool_cli.operations.grid_command import grids_to_show, save_grids
    from fracpool_cli.operations.grid_report import grid_facts, grid_notes, grid_warnings

    grids, quiet = grids_to_show(size, given), given["quiet"]
    written = save_grids(grids, output, given["save_grid"], given["load_grid"])
    if given["as_json"]:
        sys.stdout.write("".join(grid_json(layers).decode() for layers in grids))
    elif output is None and not quiet:
        from fracpool_cli.cli.grid_text import show_grids

        show_grids(grids)
    elif not quiet:
        for layers in grids:
            say(", ".join(grid_facts(layers)))
    is_chosen = given["seed"] is not None or given["random_u"] is not None
    for layers in grids:
        scheme = f"{layers.facts[0]}: " if len(grids) > 1 else ""
        for warning in grid_warnings(layers):
            say(f"warning: {scheme}{warning}", "yellow")
        for note in [] if quiet or not is_chosen else grid_notes(layers):
            say(f"note: {scheme}{note}", "dim")
    for path in [] if quiet else written:
        say(f"  wrote {path}", "green")
    return 0
