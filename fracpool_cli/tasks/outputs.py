"""The files that a task planned for one job, while they are being written."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, is_bfloat16
from fracpool_cli.engine.tiles import Box
from fracpool_cli.files.codecs.npy import NpyWriter
from fracpool_cli.files.staging import Staging
from fracpool_cli.files.writing import write_image
from fracpool_cli.image import Image
from fracpool_cli.settings.files import STDIO

ROWS = "rows"
"""The kind of a job's part of a table, which is no output of its own."""


class Canvas:
    """An array that is filled strip by strip. A single strip stays in memory; more go to a file."""

    def __init__(
        self, shape: tuple[int, ...], dtype: DType, start: Callable[[], NpyWriter]
    ) -> None:
        self._shape, self._dtype, self._start = shape, dtype, start
        self._file: NpyWriter | None = None
        self._only: Array | None = None

    def __setitem__(self, box: Box, values: Array) -> None:
        if values.shape == self._shape:
            self._only = values
        else:
            self._writer()[box] = values

    def array(self) -> Array:
        return self._writer().mapped().view(self._dtype) if self._only is None else self._only

    @property
    def is_held(self) -> bool:
        return self._only is not None

    def flush(self) -> None:
        if self._only is not None:
            self._writer()[()] = self._only

    def _writer(self) -> NpyWriter:
        self._file = self._file or self._start()
        return self._file


class Outputs:
    """A task can open only what it planned, by kind, such as `mask.npy`."""

    def __init__(
        self, paths: Mapping[str, str], staging: Staging, directory: str, bits_as_uint16: bool
    ) -> None:
        self._paths, self._directory = paths, directory
        self._staging, self._bits_as_uint16 = staging, bits_as_uint16
        self._unwritten = list(paths)
        self._canvases: dict[str, Canvas] = {}

    def __contains__(self, kind: str) -> bool:
        return kind in self._paths

    def formats(self, result: str) -> list[str]:
        """The planned extensions of a result, such as `pooled`."""
        return [kind[len(result) + 1 :] for kind in self._paths if kind.startswith(f"{result}.")]

    def paths_of(self, prefix: str) -> list[str]:
        return [path for kind, path in self._paths.items() if kind.startswith(prefix)]

    def open(self, kind: str) -> BinaryIO:
        self._unwritten.remove(kind)
        return self._staging.open(self._locate(self._paths[kind]))

    def canvas(
        self, kind: str, shape: tuple[int, ...], dtype: DType, fortran: bool = False
    ) -> Canvas:
        """The one canvas of this kind. It becomes that .npy file, if one was planned."""
        stored = np.dtype(np.uint16) if self._bits_as_uint16 and is_bfloat16(dtype) else dtype

        def start() -> NpyWriter:
            beside = self._locate(next(iter(self._paths.values()), STDIO))
            file = self.open(kind) if kind in self else self._staging.spool(beside)
            return NpyWriter(file, shape, stored, fortran)

        return self._canvases.setdefault(kind, Canvas(shape, dtype, start))

    def save(self, result: str, image: Image, stretch: bool = False) -> None:
        """Write each planned format of a result, such as `pooled`, that is not written yet."""
        for extension in self.formats(result):
            if (kind := f"{result}.{extension}") not in self._unwritten:
                continue
            if extension == "npy":
                canvas = self.canvas(kind, image.header.shape, image.header.dtype)
                canvas[()] = image.whole()
                canvas.flush()
            else:
                write_image(self.open(kind), extension, image, stretch)

    def finish(self) -> None:
        for kind in [kind for kind in self._canvases if kind in self._unwritten]:
            self._canvases[kind].flush()
        assert not self._unwritten, f"{self._unwritten} planned but not written"

    def _locate(self, path: str) -> str:
        return path if path == STDIO else os.path.join(self._directory, path)
