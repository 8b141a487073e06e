"""The six commands. Each lists its options, and imports what it needs only when it runs."""

from __future__ import annotations

import os
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from fracpool_cli.cli.options import (
    FILTERING,
    FOLDERS,
    INPUTS,
    NAME,
    OUTPUT,
    OVERWRITE,
    PATH,
    ROOT,
    Parsed,
    command,
)
from fracpool_cli.cli.terminal import DONE, say
from fracpool_cli.errors import UsageError
from fracpool_cli.settings import options, values
from fracpool_cli.settings.building import build
from fracpool_cli.settings.files import DEFAULT_FOLDER, ReadSettings, suffix_of

if TYPE_CHECKING:
    from fracpool_cli.operations.record import Record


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
    "-s -r --fit --pixel-size --kernel-size --seed -u --reduce --weldon-k --layout --labels "
    "--labels-from -o --mask --overlay --view",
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
    from fracpool_cli.cli.launch import launch, output_settings
    from fracpool_cli.operations.pool import PoolOperation

    return launch(PoolOperation.of(given, output_settings(given)), inputs, given)


def _is_one_jpeg_to_pool_now(inputs: tuple[str, ...], given: dict[str, Any]) -> bool:
    """Whether a second core may decode the input while the first is still importing."""
    may_not_read = ("dry_run", "resume", "scheduler", "files_from", "max_pixels")
    if len(inputs) != 1 or given["jobs"] == 1 or any(given[name] for name in may_not_read):
        return False
    return inputs[0].lower().endswith((".jpg", ".jpeg"))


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
    from fracpool_cli.cli.launch import launch, output_settings
    from fracpool_cli.operations.outputs import write_settings
    from fracpool_cli.operations.weldon import WeldonOperation, is_picture_name

    if is_picture_name(given["output"]) and not os.path.isdir(given["output"]):
        write = replace(write_settings(given), file=given["output"])
    else:
        write = output_settings(given)
    return launch(WeldonOperation.of(given, write), inputs, given)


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
    from fracpool_cli.engine.grids.layers import grid_json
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
    return DONE


@command(
    "Put pooled values back at their positions.",
    [
        click.Argument(["pooled"], type=PATH),
        click.Argument(["mask_file"], metavar="MASK", type=PATH),
    ],
    {
        "Unpooling": (
            options.SIZE[0]._replace(
                help="The size that was pooled, height first.  [default: from the manifest]"
            ),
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
    Examples:
      fracpool unpool out/photo.pooled.png out/photo.mask.npy -o sparse.png
      fracpool unpool small.png small.mask.npy -s 480x640 -o sparse.png
    """
    if given["output"] is None:
        raise UsageError("-o is missing; give the result's file, such as restored.png")
    from fracpool_cli.batch.history import find_author
    from fracpool_cli.cli.launch import launch, output_settings
    from fracpool_cli.operations.unpool import UnpoolOperation

    of_mask = find_author(mask_file)
    record = None if given["axes"] else of_mask or find_author(pooled)
    layout, size = _as_pooled(pooled, record, given)
    if size is None and given["output_size"] is None:
        raise UsageError(
            f"no manifest says what size of input {mask_file} is from; give it with -s"
        )
    is_of_variable = of_mask and "variables" in of_mask.details and suffix_of(pooled) == ".nc"
    if of_mask and is_of_variable and find_author(pooled):
        if given["key"] and given["key"].lstrip("/") != of_mask.key:
            raise UsageError(
                f"{mask_file} is the mask of {of_mask.key}, not of {given['key']}; drop --key, or "
                f"pool again with --key {given['key']} --mask"
            )
        given["key"] = of_mask.key
    operation = UnpoolOperation(
        read=build(ReadSettings, given, layout=given["layout"] or layout),
        write=output_settings(given),
        shared_inputs=(mask_file,),
        output_size=size or given["output_size"],
        sum=bool(given["sum"]),
        size_is_confirmed=size is not None and given["layout"] in (None, layout),
    )
    return launch(operation, [pooled], given)


def _as_pooled(
    pooled: str, record: Record | None, given: dict[str, Any]
) -> tuple[str | None, tuple[int, ...] | None]:
    """The layout to read `pooled` in and the input's size, if a manifest has their record.

    Another size is refused. Under `--axes`, sizes have an order that the manifest does not know.
    """
    from fracpool_cli.engine.arrays.layouts import pooled_size, size_text

    if not (record and record.command == "pool" and record.layout and record.input_shape):
        return None, None
    size, asked = pooled_size(record.input_shape, record.layout), given["output_size"]
    sizes = asked * len(size) if asked and len(asked) == 1 else asked or size
    kept = pooled_size(record.output_shape or record.input_shape, record.layout)
    if len(sizes) != len(size) or tuple(n or m for n, m in zip(sizes, kept, strict=True)) != size:
        raise UsageError(
            f"-s {size_text(asked)} is not the size that was pooled: the manifest says that "
            f"{record.input} was {size_text(size)}; drop -s"
        )
    # Other formats say themselves what their axes are.
    needs_layout = suffix_of(pooled) == ".npy" or record.settings.get("layout")
    return record.layout if needs_layout else None, size


_HELP_FOR_CHECK = {
    "ratio": "Shrink by this; below 1 it multiplies.  [default: to their size]",
    "seed": "Their seed. Without it, the grid is inferred.",
    "weldon_k": "Check Weldon pooling instead, with this k.",
    "output": f"A folder for the pictures, or the one picture's file.  [default: {DEFAULT_FOLDER}]",
}


def _for_check(*group: options.Option) -> list[options.Option]:
    """These options, with the help that they have in `check`."""
    return [
        option._replace(help=_HELP_FOR_CHECK.get(option.keyword, option.help)) for option in group
    ]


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
    from fracpool_cli.cli.launch import launch, names_a_file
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


@command(
    "How each file would be read.",
    [INPUTS],
    {"Reading": options.READING, "Many files": FILTERING},
    "--key --layout --labels --include --json",
)
def info(inputs: tuple[str, ...], **given: Any) -> int:
    """Show each INPUT's format, shape, layout, dtype and range, and every conversion applied.

    \b
    Examples:
      fracpool info scan.tif
      fracpool info slides --key attention_scores --json
    """
    from fracpool_cli.cli.launch import launch
    from fracpool_cli.operations.info import InfoOperation

    return launch(InfoOperation(read=build(ReadSettings, given)), inputs, given)
