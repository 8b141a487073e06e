"""Open any input, by its content."""

from __future__ import annotations

import io
import os
import stat
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import BinaryIO

from fracpool_cli.engine.arrays.dtypes import BFLOAT16, Array, check_dtype, is_bfloat16
from fracpool_cli.engine.arrays.layouts import check_elements
from fracpool_cli.engine.tiles import Box
from fracpool_cli.errors import FracpoolError, describe
from fracpool_cli.files.faults import damaged, unsupported
from fracpool_cli.files.formats import (
    FORMATS,
    WRITTEN,
    Format,
    folder_problem,
    format_in,
    titles,
)
from fracpool_cli.files.meaning import with_axes, with_nodata
from fracpool_cli.image import Image
from fracpool_cli.image.pixels import Reader
from fracpool_cli.settings.files import STDIO, ReadSettings

_PIPE_HEAD = (1 << 24) + 8
"""What a pipe gives before it is refused: room for a large HDF5 user block, yet never endless."""


@contextmanager
def open_image(source: str, settings: ReadSettings, prefix: str = "") -> Iterator[Image]:
    """Open a path, or standard input for "-". Errors start with `prefix`, and name no file."""
    with ExitStack() as stack:
        with _blaming(prefix):
            file = stack.enter_context(_opened(source, settings))
            row = _format(file, source, settings)
            if settings.key is not None and not row.keyed:
                keyed = titles(each for each in FORMATS if each.keyed)
                raise FracpoolError(f"--key picks an array in {keyed}, but this is {row.name}")
            file.seek(0)
            with _decoding(row.name):
                stored = stack.enter_context(closing(row.codec().read(file, row.name, settings)))
            check_dtype(stored.header.dtype)
            if not stored.header.axes:
                raise FracpoolError("the array is a single number (0-d), so it has no axis to pool")
            check_elements(stored.header.shape)
            image: Image = _as_bfloat16(stored) if settings.bfloat16 else stored
            image = with_nodata(image, settings.nodata)
            image = with_axes(image, settings.axes) if settings.axes else image

        def guarded(read: Reader) -> Reader:
            def read_box(box: Box) -> Array:
                with _blaming(prefix), _decoding(row.name):
                    return read(box)

            return read_box

        invalid = image.invalid and guarded(image.invalid)
        image = replace(image, read=guarded(image.read), invalid=invalid)
        if image.order is not None and not image.mapped:
            from fracpool_cli.files.spooling import spooling

            image = spooling(image, stack)
        yield image


def _format(file: BinaryIO, source: str, settings: ReadSettings) -> Format:
    if settings.shape:
        return WRITTEN["raw"]
    return format_in(file, source, settings.key is not None)


@contextmanager
def _blaming(prefix: str) -> Iterator[None]:
    try:
        yield
    except FracpoolError as error:
        raise type(error)(f"{prefix}{error}") from error


@contextmanager
def _decoding(kind: str) -> Iterator[None]:
    """Decoders raise every type there is on damaged data, and warn of much that is sound."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (FracpoolError, MemoryError, ImportError):
        raise
    except NotImplementedError as error:
        raise unsupported(f"this kind of {kind} ({describe(error)})", "convert it") from error
    except Exception as error:
        raise damaged(kind, describe(error)) from error


@contextmanager
def _opened(source: str, settings: ReadSettings) -> Iterator[BinaryIO]:
    """A file that can seek. A pipe is first copied to disk, since it may be of any size."""
    with ExitStack() as stack:
        try:
            file = sys.stdin.buffer if source == STDIO else stack.enter_context(open(source, "rb"))
        except OSError as error:
            problem = folder_problem(source) or f"cannot open it: {describe(error)}"
            raise FracpoolError(problem) from error
        if source != STDIO and stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            yield file
            return
        if file.isatty():
            raise FracpoolError("it is a terminal; pipe a file in, or name one")
        import shutil
        import tempfile

        head = file.read(_PIPE_HEAD)
        _format(io.BytesIO(head), source, settings)
        copy = stack.enter_context(tempfile.TemporaryFile())
        copy.write(head)
        shutil.copyfileobj(file, copy)
        copy.seek(0)
        yield copy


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
