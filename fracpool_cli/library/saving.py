"""Write results: an array, an image or a picture, and one named file with its companions."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, BinaryIO

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.errors import UsageError
from fracpool_cli.files.formats import EXTENSIONS, READ_SUFFIXES, extension_for
from fracpool_cli.files.holding import choose_formats
from fracpool_cli.files.protection import Readers, check_outputs, identity
from fracpool_cli.files.staging import staged
from fracpool_cli.files.writing import write_image
from fracpool_cli.image import Header, Image
from fracpool_cli.library.options import Given, build
from fracpool_cli.library.requests import Result
from fracpool_cli.operations.buffers import npy_writer
from fracpool_cli.settings.files import SAME, STDIO, WriteSettings, split_suffix, suffix_of
from fracpool_cli.settings.outputs import GRID_FILE, MASK, Output
from fracpool_cli.settings.validation import check_choice

if TYPE_CHECKING:
    from fracpool_cli.render.views import View


def write_settings(given: Given) -> WriteSettings:
    """What to write, but not yet where."""
    formats = tuple(dict.fromkeys(map(extension_for, given.get("formats") or ())))
    for name in formats:
        check_choice("format", name, (*EXTENSIONS, SAME))
    check_grid_name(given.get("save_grid"))
    return build(WriteSettings, given, formats=formats)


def check_grid_name(path: str | None) -> None:
    if path is not None and (path in ("", STDIO) or suffix_of(path) in READ_SUFFIXES | {".svg"}):
        raise UsageError(f"--save-grid {path} must name a file for JSON, such as grid.json")


def to_one_file(write: WriteSettings, path: str) -> WriteSettings:
    """The settings for a result at `path`, whose extension chooses the format."""
    suffix = suffix_of(path)
    if (name := extension_for(suffix[1:])) not in EXTENSIONS:
        raise UsageError(
            f"{path}: {suffix or 'a name without an extension'} cannot be written; "
            f"use one of .{', .'.join(EXTENSIONS)}"
        )
    if write.formats not in ((), (name,)):
        raise UsageError(
            f"{path} is one {name} file, but --format asks for {','.join(write.formats)}; "
            "drop --format, or give -o a folder"
        )
    return replace(write, file=path, formats=(name,))


def path_beside(file: str, output: Output) -> str:
    return file if output.is_result else split_suffix(file)[0] + output.ending


def save_result(
    result: Result, outputs: Sequence[Output], file: str, inputs: Collection[str]
) -> None:
    """Write a result to `file`, and its companions beside it."""
    paths = {output: path_beside(file, output) for output in outputs if output != GRID_FILE}
    check_outputs(list(paths.values()), set(map(identity, inputs)))
    with staged(Readers.of(inputs)) as staging:
        for output, path in paths.items():
            result.write_output(output, staging.open(path), os.path.basename(split_suffix(file)[0]))


def result_formats(result: Header, write: WriteSettings) -> list[str]:
    """The extensions of a result's files. Labels are never stored in a way that changes them."""
    names = choose_formats(result, write.formats, write.stretch)
    if not result.is_labels:
        return names
    check_label_formats(write)
    (default,) = choose_formats(result, (), False)
    return list(dict.fromkeys(default if name == "jpg" else name for name in names))


def check_label_formats(write: WriteSettings) -> None:
    if "jpg" in write.formats or write.stretch:
        what = "--stretch" if write.stretch else "lossy jpg"
        raise UsageError(f"{what} would invent classes, so it is refused for labels")


def write_array(file: BinaryIO, values: Array, source: Header, fortran: bool = False) -> None:
    npy_writer(file, values.shape, values.dtype, source, fortran)[()] = values


def write_result(
    file: BinaryIO, extension: str, image: Image, stretch: bool = False, fortran: bool = False
) -> None:
    if extension == "npy":
        write_array(file, image.whole(), image.header, fortran)
    else:
        write_image(file, extension, image, stretch)


def write_picture(file: BinaryIO, output: Output, view: View) -> None:
    from fracpool_cli.files.codecs.png.bands import write_png
    from fracpool_cli.render.figures.mask_map import mask_map_scene
    from fracpool_cli.render.pictures import page_of, scene_of
    from fracpool_cli.render.raster import to_pixels
    from fracpool_cli.render.svg import to_svg
    from fracpool_cli.render.views import PoolView

    if output.extension == "html":
        file.write(page_of(view))
        return
    if output.kind == MASK and isinstance(view, PoolView):
        scene = mask_map_scene(view)
    else:
        scene = scene_of(view)
    if output.extension == "svg":
        file.write(to_svg(scene).encode())
    else:
        write_png(file, to_pixels(scene))
