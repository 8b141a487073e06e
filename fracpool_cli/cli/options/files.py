"""What to read and write."""

from __future__ import annotations

import os
import sys

from click import option

from fracpool_cli.cli.options import values
from fracpool_cli.cli.options.common import PATH, Given, build, together
from fracpool_cli.errors import UsageError
from fracpool_cli.files.formats import EXTENSIONS, FILE_SUFFIXES, READ_SUFFIXES, extension_for
from fracpool_cli.settings.files import DEFAULT_FOLDER, SAME, STDIO, WriteSettings, suffix_of
from fracpool_cli.settings.validation import check_choice

reading = together(
    option(
        "--layout",
        type=values.LAYOUT,
        help="An array's axes, like NCHW: N and C are kept; L, D, H, W are pooled.",
    ),
    option("--axes", type=values.AXES, help="Pool these of a file's own axes, like ZYX."),
    option("--key", help="The array, series or extension to take from a file of several."),
    option(
        "--nodata",
        type=values.NODATA,
        help="The value that means missing, or none.  [default: the file's own]",
    ),
    option("--no-orient", is_flag=True, help="Ignore EXIF rotation."),
    option("--labels", is_flag=True, help="Class masks: keep raw indices and whole pixels."),
    option("--shape", type=values.SHAPE, help="Read a raw file as this shape, row-major."),
    option("--dtype", help="A raw file's dtype, like float32, bfloat16 or >u2."),
    option("--bfloat16", is_flag=True, help="uint16 data holds bfloat16 bits."),
    option(
        "--max-pixels",
        type=values.LARGE_NUMBER,
        help="The most of an input that is held whole; not for .npy or others read in strips.  "
        "[default: 1e9]",
    ),
)
formats = option(
    "--format",
    "formats",
    type=values.FORMAT_LIST,
    help=f"One or more of {', '.join(EXTENSIONS)}, or same.",
)
stretch = option("--stretch", is_flag=True, help="Rescale image outputs to 8 bits.")
writing = together(
    option(
        "-o",
        "--output",
        type=PATH,
        metavar="OUT",
        help=f"A folder, one file, or - for standard output.  [default: {DEFAULT_FOLDER}]",
    ),
    formats,
    option("--name", metavar="PATTERN", help="Name results so, like '{stem}'."),
    option("--mask", is_flag=True, help="Also write where each value came from."),
)


def write_settings(given: Given) -> WriteSettings:
    """`-o` is a folder, unless it is `-` or has the extension of some type of file."""
    output = DEFAULT_FOLDER if given["output"] is None else given["output"]
    formats, suffix = given["formats"] or (), suffix_of(output)
    for name in formats:
        check_choice("format", name, (*EXTENSIONS, SAME))
    check_grid_name(given.get("save_grid"))
    if suffix_of(given.get("name") or "") in FILE_SUFFIXES:
        raise UsageError(f"--name {given['name']} takes no extension; --format chooses that")
    if not output:
        raise UsageError("-o is empty; give a file, a folder or -")
    if output == STDIO:
        _check_stdout(given["as_json"])
        return build(WriteSettings, given, file=output)
    if suffix not in FILE_SUFFIXES or os.path.isdir(output):
        return build(WriteSettings, given, folder=output)
    if (name := extension_for(suffix[1:])) not in EXTENSIONS:
        raise UsageError(
            f"-o {output}: {suffix} cannot be written; "
            f"use one of .{', .'.join(EXTENSIONS)}, or a folder"
        )
    if formats not in ((), (name,)):
        raise UsageError(
            f"-o {output} is one {name} file, but --format asks for {','.join(formats)}; "
            "drop --format, or give -o a folder"
        )
    return build(WriteSettings, given, file=output, formats=(name,))


def check_grid_name(path: str | None) -> None:
    if path is not None and (path in ("", STDIO) or suffix_of(path) in READ_SUFFIXES | {".svg"}):
        raise UsageError(f"--save-grid {path} must name a file for JSON, such as grid.json")


def _check_stdout(as_json: bool) -> None:
    if as_json:
        raise UsageError("-o - and --json both need standard output; give only one")
    if sys.stdout.isatty():
        raise UsageError("-o - would write binary data to the terminal; redirect it or name a file")
