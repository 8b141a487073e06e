"""Open any input as an image: find its format, call its codec, and apply the user's settings."""

from __future__ import annotations

import io
import math
import os
import stat
import sys
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import BinaryIO, TypeVar

from fracpool_cli.disk.sidecars import sidecars
from fracpool_cli.disk.staging import work_folder
from fracpool_cli.engine.arrays.dtypes import (
    BFLOAT16,
    check_dtype,
    dtype_name,
    is_bfloat16,
    is_float,
)
from fracpool_cli.engine.arrays.layouts import check_elements
from fracpool_cli.engine.arrays.missing import held_value
from fracpool_cli.errors import FracpoolError, UsageError, describe
from fracpool_cli.files.codecs import damaged, unsupported
from fracpool_cli.files.formats import FORMATS, NAMED, Format, folder_problem, format_in, titles
from fracpool_cli.files.spilling import spooling
from fracpool_cli.image import Image
from fracpool_cli.image.axes import with_pooled
from fracpool_cli.image.kinds import CELL_AREAS, CLASSES
from fracpool_cli.image.pixels import Reader
from fracpool_cli.settings.files import NO_NODATA, STDIO, ReadSettings

_T = TypeVar("_T")
_PIPE_HEAD = (1 << 24) + 8
"""What a pipe gives before it is refused: room for a large HDF5 user block, yet never endless."""


def open_image(
    source: str,
    settings: ReadSettings,
    stack: ExitStack,
    prefix: str = "",
    may_have_sidecars: bool = True,
) -> Image:
    """Open a path, or standard input for "-", until `stack` is closed.

    Errors start with `prefix`, and name no file. A caller that has listed the folder can spare the
    look for sidecars.
    """
    try:
        file = _open_file(source, settings, stack)
        row = _choose_format(file, source, settings)
        has_sidecars = may_have_sidecars and row.is_picture and bool(sidecars(file.name))
        image = _call_codec(row.name, "", _read_header, file, row, settings, has_sidecars)
        stack.callback(image.close)
        image = _apply_settings(image, settings)
    except FracpoolError as error:
        raise type(error)(f"{prefix}{error}") from error
    return _guard_readers(image, row.name, prefix, stack)


def _open_file(source: str, settings: ReadSettings, stack: ExitStack) -> BinaryIO:
    """Open a file that can seek, and has a path. A pipe is first copied to disk."""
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
    _choose_format(io.BytesIO(head), source, settings)
    folder = stack.enter_context(work_folder())
    copy = stack.enter_context(open(os.path.join(folder, "input"), "w+b"))  # noqa: SIM115
    copy.write(head)
    shutil.copyfileobj(file, copy)
    copy.seek(0)
    return copy


def _choose_format(file: BinaryIO, source: str, settings: ReadSettings) -> Format:
    """The file's format. Raises if the settings pick among arrays that it cannot have."""
    is_keyed = settings.key is not None or settings.names_bags
    row = NAMED["raw"] if settings.shape else format_in(file, source, is_keyed)
    if settings.key is not None and not row.keyed:
        keyed = titles(each for each in FORMATS if each.keyed)
        raise FracpoolError(f"--key picks an array in {keyed}, but this is {row.name}")
    if settings.group_by is not None and not row.container:
        raise FracpoolError(f"--group-by names a column of a CSV file, but this is {row.name}")
    if settings.valid is not None and not row.container:
        raise FracpoolError(f"--valid names an array beside the features, but this is {row.name}")
    return row


def _read_header(file: BinaryIO, row: Format, settings: ReadSettings, has_sidecars: bool) -> Image:
    """Let GDAL read a picture that may say where it lies, and the format's own codec all else."""
    codec = row.codec()
    if has_sidecars or (hasattr(codec, "is_georeferenced") and codec.is_georeferenced(file)):
        from fracpool_cli.files.codecs.geo import read_raster

        if raster := read_raster(file, row.name, settings):
            return raster
    file.seek(0)
    image: Image = codec.read(file, row.name, settings)
    return image


def _call_codec(kind: str, prefix: str, function: Callable[..., _T], *arguments: object) -> _T:
    """Call a decoder so that it raises only our own errors, which start with `prefix`.

    Decoders raise every type there is on damaged data, and warn of much that is sound.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            return function(*arguments)
    except (MemoryError, ImportError):
        raise
    except Exception as error:
        if isinstance(error, FracpoolError):
            own = error
        elif isinstance(error, NotImplementedError):
            own = unsupported(f"this kind of {kind} ({describe(error)})", "convert it")
        else:
            own = damaged(kind, describe(error))
        raise type(own)(f"{prefix}{own}") from error


def _apply_settings(image: Image, settings: ReadSettings) -> Image:
    """Check that an image can be pooled, and apply what the user says of its values and axes."""
    header = image.header
    check_dtype(header.dtype)
    if not header.axes:
        raise FracpoolError("the array is a single number (0-d), so it has no axis to pool")
    check_elements(header.shape)
    image = with_labels(image, settings.labels)
    image = with_nodata(_as_bfloat16(image) if settings.bfloat16 else image, settings.nodata)
    if settings.axes:
        image = _with_axes(image, settings.axes)
    if not image.companions:
        return image
    companions = tuple(_apply_settings(each, settings) for each in image.companions)
    return replace(image, companions=companions)


def _guard_readers(image: Image, kind: str, prefix: str, stack: ExitStack) -> Image:
    """Make an image's readers raise only our own errors, and hold no large box in memory."""

    def guarded(read: Reader) -> Reader:
        return partial(_call_codec, kind, prefix, read)

    image = replace(
        image,
        read=guarded(image.read),
        invalid=image.invalid and guarded(image.invalid),
        indices=image.indices and guarded(image.indices),
        weights=image.weights and guarded(image.weights),
        companions=tuple([_guard_readers(each, kind, prefix, stack) for each in image.companions]),
    )
    return image if image.order is None or image.mapped else spooling(image, stack)


def _as_bfloat16(image: Image) -> Image:
    """Take an array of uint16 for the bits of bfloat16 values."""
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


def with_labels(image: Image, given: bool) -> Image:
    """Take the values for classes if `--labels` is given. Cell areas stay what they are."""
    if not given or image.header.is_labels or image.header.kind == CELL_AREAS:
        return image
    return replace(image, header=image.header._replace(kind=CLASSES))


def _with_axes(image: Image, given: str) -> Image:
    """Pool the axes that `--axes` names, and keep the others."""
    if image.header.origin.asked_axes:
        return image  # Its reader knows its axes by whole names, and has chosen them.
    names = given.upper().replace(",", "")
    if len(set(names)) < len(names):
        raise UsageError(f"--axes {given} must name each axis once, by its letter, as ZYX does")
    image = image.unfolded()
    origin = image.header.origin._replace(asked_axes=names)
    header = image.header._replace(axes=with_pooled(image.header.axes, names), origin=origin)
    return replace(image, header=header)


def with_nodata(image: Image, given: float | str | None) -> Image:
    """Set the missing value to the one given, or else to the file's own.

    If the dtype cannot hold it, a given one is refused, and the file's marks nothing.
    """
    header = image.header
    if given == NO_NODATA:
        header = header._replace(
            nodata=None, masked=False, masked_by_channel=False, nan_is_missing=False
        )
        return replace(image, header=header, invalid=None)
    value = header.nodata if given is None else float(given) if isinstance(given, str) else given
    if value is None:
        return image
    if held_value(value, header.dtype) is not None:
        value = float(value) if is_float(header.dtype) else int(value)
    elif given is None or math.isnan(value):
        value = None
    else:
        raise FracpoolError(
            f"--nodata {given} cannot occur in {dtype_name(header.dtype)}; give a value that can"
        )
    origin = header.origin._replace(nodata_given=given is not None)
    return replace(image, header=header._replace(nodata=value, origin=origin))
