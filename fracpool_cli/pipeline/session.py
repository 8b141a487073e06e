"""One job under way: its input, its record and its unfinished outputs."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, BinaryIO, TypeVar

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, dtype_name, is_bfloat16
from fracpool_cli.files.loaded import Loaded
from fracpool_cli.files.staging import Staging
from fracpool_cli.files.writers.images import (
    Content,
    check_format,
    default_format,
    stretched,
    write_image,
)
from fracpool_cli.files.writers.npy import NpyWriter, write_npy
from fracpool_cli.files.writers.png import write_png
from fracpool_cli.pipeline.jobs import Job, Record, Work, display_name
from fracpool_cli.pipeline.layouts import Reading
from fracpool_cli.settings.operators import LABEL_ORDER, PoolSettings, WeldonSettings
from fracpool_cli.settings.runs import STDIO

if TYPE_CHECKING:
    from fracpool_cli.render.views import Source

Ranking = TypeVar("Ranking", PoolSettings, WeldonSettings)


def note_input(record: Record, loaded: Loaded, reading: Reading) -> None:
    record["warnings"] += [*loaded.warnings, *filter(None, [reading.doubt])]
    record.update(
        layout=reading.layout,
        dtype=dtype_name(loaded.data.dtype),
        input_shape=list(loaded.data.shape),
        input_format=loaded.format,
        key=loaded.key,
        conversions=list(loaded.conversions),
    )


@dataclass
class Session:
    work: Work
    job: Job
    loaded: Loaded
    layout: str
    record: Record
    staging: Staging

    def warn(self, message: str) -> None:
        self.record["warnings"].append(message)

    def for_labels(self, settings: Ranking) -> Ranking:
        """Colour-coded labels keep whole pixels, unless a channel to rank by was given."""
        if self.work.recipe.read.labels and settings.rank_by is None and "C" in self.layout:
            return replace(settings, rank_by=LABEL_ORDER)
        return settings

    def open(self, path: str) -> BinaryIO:
        self.record["outputs"].append(path)
        return self.staging.open(path if path == STDIO else self.work.locate(path))

    def companion(self, suffix: str) -> str:
        return self.work.companion(self.job, suffix)

    def stored(self, dtype: DType) -> DType:
        """bfloat16 goes back to uint16 if it came that way."""
        return np.dtype(np.uint16) if self.loaded.bits_as_uint16 and is_bfloat16(dtype) else dtype

    def array_writer(
        self, path: str | None, shape: tuple[int, ...], dtype: DType, fortran: bool = False
    ) -> NpyWriter:
        """A .npy file to fill in strips. Without a path it is a work file."""
        if path is None:
            beside = self.work.result(self.job, "npy")
            return NpyWriter(self.staging.spool(self.work.locate(beside)), shape, dtype, fortran)
        return NpyWriter(self.open(path), shape, self.stored(dtype), fortran)

    def content(self, shape: tuple[int, ...]) -> Content:
        """A result of this shape as image formats will get it."""
        stretch, loaded = self.work.recipe.write.stretch, self.loaded
        dtype = np.dtype(np.uint8) if stretch else loaded.data.dtype
        return Content(shape, self.layout, dtype, loaded.icc, loaded.palette)

    def formats(self, shape: tuple[int, ...]) -> tuple[str, ...]:
        """The formats for a result of this shape, checked before any work is done."""
        content, stretch = self.content(shape), self.work.recipe.write.stretch
        formats = self.work.formats
        if not formats:
            formats = (default_format(content) if self.loaded.layout or stretch else "npy",)
        for name in ("png",) if stretch and formats == ("npy",) else formats:
            check_format(name, content)
        return formats

    def save_result(self, name: str, values: Array) -> None:
        file = self.open(self.work.result(self.job, name))
        if name == "npy":
            write_npy(file, values.view(self.stored(values.dtype)))
        else:
            pixels = stretched(values) if self.work.recipe.write.stretch else values
            write_image(file, name, pixels, self.content(values.shape))

    def save_picture(self, suffix: str, picture: Array) -> None:
        write_png(self.open(self.companion(suffix)), picture)

    def source(self) -> Source:
        from fracpool_cli.render.views import Source

        loaded = self.loaded
        name = os.path.basename(display_name(self.job.source))
        return Source(name, loaded.data, self.layout, loaded.layout is not None, loaded.palette)
