"""Open any input, by its content."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib import import_module
from typing import BinaryIO

from fracpool_cli.engine.arrays.dtypes import BFLOAT16, check_dtype, is_bfloat16
from fracpool_cli.engine.arrays.layouts import check_elements
from fracpool_cli.errors import FracpoolError, describe
from fracpool_cli.files.loaded import Loaded, damaged
from fracpool_cli.files.sniff import HEAD_BYTES, identify
from fracpool_cli.settings.runs import STDIO, ReadSettings

# Imported on use: most of them bring a heavy library with them.
_READERS = {
    "png": "png",
    "jpeg": "pillow",
    "webp": "pillow",
    "gif": "pillow",
    "bmp": "pillow",
    "tiff": "tiff",
    "pnm": "pnm",
    "jpeg2000": "jpeg2000",
    "avif": "heif",
    "heic": "heif",
    "npy": "npy",
    "npz": "containers",
    "hdf5": "containers",
}


def read(source: str, settings: ReadSettings) -> Loaded:
    """Read a path, or standard input for "-". Errors leave naming the file to the caller."""
    with _opened(source) as file:
        kind = identify(file.read(HEAD_BYTES))
        if settings.key is not None and _READERS[kind] != "containers":
            raise FracpoolError(f"--key picks an array in .npz or HDF5, but this is {kind}")
        file.seek(0)
        reader = import_module(f"fracpool_cli.files.readers.{_READERS[kind]}")
        try:
            loaded: Loaded = reader.read(file, kind, settings)
        except (FracpoolError, MemoryError, ImportError):
            raise
        except Exception as error:  # Decoders raise every type there is on damaged data.
            raise damaged(kind, describe(error)) from error
    check_dtype(loaded.data.dtype)
    if loaded.data.ndim == 0:
        raise FracpoolError("the array is a single number (0-d), so it has no axis to pool")
    check_elements(loaded.data.shape)
    return _as_bfloat16(loaded) if settings.bfloat16 else loaded


@contextmanager
def _opened(source: str) -> Iterator[BinaryIO]:
    """A file that can seek. A pipe is first copied to disk, since it may be of any size."""
    with ExitStack() as stack:
        try:
            file = sys.stdin.buffer if source == STDIO else stack.enter_context(open(source, "rb"))
        except OSError as error:
            raise FracpoolError(f"cannot open it: {describe(error)}") from error
        if source != STDIO and stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            yield file
            return
        if file.isatty():
            raise FracpoolError("it is a terminal; pipe a file in, or name one")
        import shutil
        import tempfile

        head = file.read(HEAD_BYTES)
        identify(head)
        copy = stack.enter_context(tempfile.TemporaryFile())
        copy.write(head)
        shutil.copyfileobj(file, copy)
        copy.seek(0)
        yield copy


def _as_bfloat16(loaded: Loaded) -> Loaded:
    dtype = loaded.data.dtype
    if is_bfloat16(dtype):
        return loaded
    if loaded.layout is not None or dtype.name != "uint16":
        what = "an image" if loaded.layout else f"an array of {dtype.name}"
        raise FracpoolError(f"--bfloat16 is for arrays of uint16, but this is {what}")
    return replace(
        loaded,
        data=loaded.data.astype("=u2", copy=False).view(BFLOAT16),
        conversions=(*loaded.conversions, "uint16 read as bfloat16"),
        bits_as_uint16=True,
    )
