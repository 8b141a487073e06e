"""Open any input, by its content."""

from __future__ import annotations

import io
import os
import stat
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import BinaryIO, TypeVar

from fracpool_cli.engine.arrays.dtypes import BFLOAT16, Array, check_dtype, is_bfloat16
from fracpool_cli.engine.arrays.layouts import check_elements
from fracpool_cli.engine.tiles import Box
from fracpool_cli.errors import FracpoolError, describe
from fracpool_cli.files.codecs.geo.detection import is_for_gdal
from fracpool_cli.files.formats import (
    FORMATS,
    WRITTEN,
    Format,
    folder_problem,
    format_in,
    titles,
)
from fracpool_cli.files.meaning import with_axes, with_labels, with_nodata
from fracpool_cli.files.refusals import damaged, unsupported
from fracpool_cli.files.spilling import spooling
from fracpool_cli.files.staging import work_folder
from fracpool_cli.image import Image
from fracpool_cli.image.pixels import Reader
from fracpool_cli.settings.files import STDIO, ReadSettings

_T = TypeVar("_T")
_PIPE_HEAD = (1 << 24) + 8
"""What a pipe gives before it is refused: room for a large HDF5 user block, yet never endless."""


@contextmanager
def open_image(source: str, settings: ReadSettings, prefix: str = "") -> Iterator[Image]:
    """Open a path, or standard input for "-". Errors start with `prefix`, and name no file."""
    with ExitStack() as stack:
        try:
            image, kind = _image(source, settings, stack)
        except FracpoolError as error:
            raise _named(error, prefix) from error
        yield _guarded(image, kind, prefix, stack)


def _guarded(image: Image, kind: str, prefix: str, stack: ExitStack) -> Image:
    """An image whose reading raises only our own errors, and holds no large box in memory."""

    def guarded(read: Reader) -> Reader:
        def read_box(box: Box) -> Array:
            try:
                return _decoded(kind, read, box)
            except FracpoolError as error:
                raise _named(error, prefix) from error

        return read_box

    found = replace(
        image,
        read=guarded(image.read),
        invalid=image.invalid and guarded(image.invalid),
        indices=image.indices and guarded(image.indices),
        weights=image.weights and guarded(image.weights),
        companions=tuple(_guarded(each, kind, prefix, stack) for each in image.companions),
    )
    return found if found.order is None or found.mapped else spooling(found, stack)


def _image(source: str, settings: ReadSettings, stack: ExitStack) -> tuple[Image, str]:
    file = _opened(source, settings, stack)
    row = _format(file, source, settings)
    if settings.key is not None and not row.keyed:
        keyed = titles(each for each in FORMATS if each.keyed)
        raise FracpoolError(f"--key picks an array in {keyed}, but this is {row.name}")
    if settings.group_by is not None and not row.container:
        raise FracpoolError(f"--group-by names a column of a CSV file, but this is {row.name}")
    if settings.valid is not None and not row.container:
        raise FracpoolError(f"--valid names an array beside the features, but this is {row.name}")
    image = _decoded(row.name, _read, file, row, settings)
    stack.callback(image.close)
    return _as_asked(image, settings), row.name


def _as_asked(image: Image, settings: ReadSettings) -> Image:
    check_dtype(image.header.dtype)
    if not image.header.axes:
        raise FracpoolError("the array is a single number (0-d), so it has no axis to pool")
    check_elements(image.header.shape)
    image = with_labels(image, settings.labels)
    image = with_nodata(_as_bfloat16(image) if settings.bfloat16 else image, settings.nodata)
    if settings.axes:
        image = with_axes(image, settings.axes)
    return replace(image, companions=tuple(_as_asked(each, settings) for each in image.companions))


def _read(file: BinaryIO, row: Format, settings: ReadSettings) -> Image:
    if is_for_gdal(file, row.name):
        from fracpool_cli.files.codecs.geo import reading as geo

        if raster := geo.read(file, row.name, settings):
            return raster
    file.seek(0)
    image: Image = row.codec().read(file, row.name, settings)
    return image


def _format(file: BinaryIO, source: str, settings: ReadSettings) -> Format:
    if settings.shape:
        return WRITTEN["raw"]
    return format_in(file, source, settings.key is not None or settings.names_bags)


def _named(error: FracpoolError, prefix: str) -> FracpoolError:
    return type(error)(f"{prefix}{error}")


def _decoded(kind: str, decode: Callable[..., _T], *arguments: object) -> _T:
    """Decoders raise every type there is on damaged data, and warn of much that is sound."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return decode(*arguments)
    except (FracpoolError, MemoryError, ImportError):
        raise
    except NotImplementedError as error:
        raise unsupported(f"this kind of {kind} ({describe(error)})", "convert it") from error
    except Exception as error:
        raise damaged(kind, describe(error)) from error


def _opened(source: str, settings: ReadSettings, stack: ExitStack) -> BinaryIO:
    """A file that can seek, and has a path. A pipe is first copied to disk."""
    try:
        file = sys.stdin.buffer if source == STDIO else stack.enter_context(open(source, "rb"))  # noqa: SIM115
    except OSError as error:
        problem = folder_problem(source) or f"cannot open it: {describe(error)}"
        raise FracpoolError(problem) from error
    if source != STDIO and stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        return file
    if file.isatty():
        raise FracpoolError("it is a terminal; pipe a file in, or name one")
    import shutil

    head = file.read(_PIPE_HEAD)
    _format(io.BytesIO(head), source, settings)
    folder = stack.enter_context(work_folder())
    copy = stack.enter_context(open(os.path.join(folder, "input"), "w+b"))  # noqa: SIM115
    copy.write(head)
    shutil.copyfileobj(file, copy)
    copy.seek(0)
    return copy


def _as_bfloat16(image: Image) -> Image:
    dtype, origin = image.header.dtype, image.header.origin
    if is_bfloat16(dtype):
        return image
    if image.header.colour is not None or dtype.name != "uint16":
        what = "an image" if image.header.colour else f"an array of {dtype.name}"
        raise FracpoolError(f"--bfloat16 is for arrays of uint16, but this is {what}")
    conversions = (*origin.conversions, "uint16 read as bfloat16")
    origin = origin._replace(conversions=conversions, bits_as_uint16=True)
    return replace(
        image,
        header=image.header._replace(dtype=BFLOAT16, origin=origin),
        read=lambda box: image.read(box).astype("=u2", copy=False).view(BFLOAT16),
    )
