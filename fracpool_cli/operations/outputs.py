"""The outputs that several commands share, and the choice of their formats and paths."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, BinaryIO, Protocol

from fracpool_cli.disk.protection import Readers, check_outputs, identity
from fracpool_cli.disk.staging import staged
from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.grids.layers import Layers, grid_json
from fracpool_cli.errors import FracpoolError, UsageError
from fracpool_cli.files.formats import EXTENSIONS, READ_SUFFIXES, extension_for
from fracpool_cli.files.spilling import npy_writer
from fracpool_cli.files.writing import (
    choose_formats,
    needs_palette_file,
    write_image,
    write_palette_file,
)
from fracpool_cli.image import Header, Image
from fracpool_cli.settings.building import Given, build
from fracpool_cli.settings.files import SAME, STDIO, WriteSettings, split_suffix, suffix_of
from fracpool_cli.settings.outputs import (
    AUX_XML,
    GRID,
    MASK,
    OVERLAY,
    VIEW,
    Output,
    PictureSettings,
)
from fracpool_cli.settings.validation import check_choice

if TYPE_CHECKING:
    from fracpool_cli.render.views import View


class Drawable(Protocol):
    def view(self, part: str) -> View:
        """What the pictures of one variant or bag show."""


class OnGrid(Protocol):
    @property
    def layers(self) -> Layers:
        """The grids that were used."""


class PictureFile(Output):
    """An overlay, a mask map or a page."""

    def write(self, result: Drawable, file: BinaryIO, name: str) -> None:
        write_picture(file, self.extension, result.view(self.part), self.kind == MASK)


class GridFile(Output):
    """The grids as JSON."""

    def write(self, result: OnGrid, file: BinaryIO, name: str) -> None:
        file.write(grid_json(result.layers))


def grid_files(write: WriteSettings) -> list[Output]:
    """The grid file, if it was asked for."""
    return [GridFile(GRID, "json")] if write.save_grid else []


def palette_files(geotiff: Output, header: Header, write: WriteSettings) -> list[Output]:
    """The palette file that must lie beside an output with this header, if one must."""
    if not needs_palette_file(header, geotiff.extension):
        return []
    if write.file == STDIO:
        raise FracpoolError(
            "a GeoTIFF keeps its palette's transparency in a second file, and -o - carries one; "
            "name a file, or give --format png"
        )
    return [geotiff._replace(extension=geotiff.extension + AUX_XML)]


def still_pictures(look: PictureSettings, part: str, mask_map: bool = False) -> list[Output]:
    """The mask map if there is one, and the overlay if it was asked for, in each format."""
    kinds = [MASK] if mask_map else []
    if look.overlay:
        kinds.append(OVERLAY)
    formats = look.picture_formats or ["png"]
    return [PictureFile(kind, extension, part) for kind in kinds for extension in formats]


def pages(look: PictureSettings, part: str) -> list[Output]:
    """The page, if it was asked for."""
    return [PictureFile(VIEW, "html", part)] if look.view else []


def write_settings(given: Given) -> WriteSettings:
    """The settings for what to write, but not yet where."""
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


def path_beside(file: str, output: Output) -> str:
    """Where an output goes under `-o file`."""
    if not output.is_result:
        return split_suffix(file)[0] + output.ending
    return file + AUX_XML if output.extension.endswith(AUX_XML) else file


def save_outputs(
    result: Any, outputs: Sequence[Output], file: str, inputs: Collection[str]
) -> None:
    """Write a result to `file`, and its companions beside it."""
    wanted = [each for each in outputs if each.kind != GRID and each.applies_to(result)]
    paths = [path_beside(file, output) for output in wanted]
    check_outputs(paths, set(map(identity, inputs)))
    with staged(Readers.of(inputs)) as staging:
        for output, path in zip(wanted, paths, strict=True):
            output.write(result, staging.open(path), os.path.basename(split_suffix(file)[0]))


def write_array(file: BinaryIO, values: Array, source: Header, fortran: bool = False) -> None:
    """Write a `.npy` file that was made from an image with the header `source`."""
    npy_writer(file, values.shape, values.dtype, source, fortran)[()] = values


def write_result(
    file: BinaryIO, extension: str, image: Image, stretch: bool = False, fortran: bool = False
) -> None:
    """Write an image in the format of this extension."""
    if extension == "npy":
        write_array(file, image.whole(), image.header, fortran)
    elif extension.endswith(AUX_XML):
        write_palette_file(file, image.header)
    else:
        write_image(file, extension, image, stretch)


def write_picture(file: BinaryIO, extension: str, view: View, mask_map: bool = False) -> None:
    """Draw a view as PNG or SVG, or write its page."""
    from fracpool_cli.files.codecs.png.writing import write_png
    from fracpool_cli.render.figures.mask_map import mask_map_scene
    from fracpool_cli.render.pictures import page_of, scene_of
    from fracpool_cli.render.raster import to_pixels
    from fracpool_cli.render.svg import to_svg
    from fracpool_cli.render.views import PoolView

    if extension == "html":
        file.write(page_of(view))
        return
    scene = mask_map_scene(view) if mask_map and isinstance(view, PoolView) else scene_of(view)
    if extension == "svg":
        file.write(to_svg(scene).encode())
    else:
        write_png(file, to_pixels(scene))
