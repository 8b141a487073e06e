"""NumPy's .npz: a ZIP archive of .npy files."""

from __future__ import annotations

import math
import posixpath
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from fracpool_cli.errors import FracpoolError
from fracpool_cli.files import pickles
from fracpool_cli.files.codecs import npy
from fracpool_cli.files.codecs.shared.containers import Contents, read_container
from fracpool_cli.files.formats import ZARR, ZARR_FILES
from fracpool_cli.files.refusals import check_pixels, unsupported
from fracpool_cli.image import Image
from fracpool_cli.settings.files import ReadSettings

_ENCRYPTED = 1


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    return read_container(_opened(file, settings), settings)


@contextmanager
def _opened(file: BinaryIO, settings: ReadSettings) -> Iterator[Contents]:
    with zipfile.ZipFile(file) as archive:
        members = {m.filename[:-4]: m for m in archive.infolist() if m.filename.endswith(".npy")}
        if not members and any(posixpath.basename(n) in ZARR_FILES for n in archive.namelist()):
            raise FracpoolError(f"it is a ZIP archive of {ZARR}")
        if not members and any(name.endswith("data.pkl") for name in archive.namelist()):
            raise FracpoolError(f"the file is {pickles.TORCH}")
        if not members:
            raise FracpoolError("it is a ZIP archive with no .npy array in it; unpack it first")

        def pick(key: str) -> Image:
            if members[key].flag_bits & _ENCRYPTED:
                raise unsupported("encryption", "unpack the archive first")
            member = archive.open(members[key])
            stored = npy.read_header(member, members[key].file_size)
            check_pixels(math.prod(stored.shape), settings, "elements")
            header = npy.array_header("npz", stored.shape, stored.dtype, key)
            return Image.held(header, lambda: npy.read_body(member, stored))

        yield Contents(list(members), pick)
