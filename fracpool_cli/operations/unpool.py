"""`unpool`: put an image's values back where its mask says that they came from."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import pooled_axes, pooled_size
from fracpool_cli.engine.fractional.unpooling import check_width, unpool_array, unpool_missing
from fracpool_cli.errors import FracpoolError, UsageError
from fracpool_cli.files.writing import describe_losses
from fracpool_cli.image import PRINTED, Header, Image
from fracpool_cli.operations.layouts import for_pooling
from fracpool_cli.operations.operation import InputFile, Operation, Plan, WorkFiles, single_array
from fracpool_cli.operations.outputs import (
    check_label_formats,
    palette_files,
    result_formats,
    write_result,
)
from fracpool_cli.operations.record import Record
from fracpool_cli.settings.files import ReadSettings
from fracpool_cli.settings.grids import GridSettings, Sizes
from fracpool_cli.settings.outputs import UNPOOLED, Output
from fracpool_cli.settings.recorded import recorded


@dataclass(frozen=True, kw_only=True)
class UnpoolOperation(Operation[Image]):
    """Its images are the pooled values and their mask, which is its one shared input."""

    command = "unpool"
    output_size: Sizes
    sum: bool
    size_is_confirmed: bool = False
    """True if a manifest gives this size, so that the mask's order need not bear it out."""

    def __post_init__(self) -> None:
        GridSettings(self.output_size)
        self.write.check_single_stream(False)
        if self.read.labels:
            check_label_formats(self.write)
        if folder := self.write.folder:
            raise UsageError(f"-o {folder} must be a file, such as restored.npy or restored.png")

    @property
    def settings(self) -> dict[str, object]:
        (mask,), size = self.shared_inputs, list(self.output_size)
        return recorded(self.read, self.write) | {
            "mask": mask,
            "output_size": size,
            "sum": self.sum,
        }

    def open(self, source: InputFile, stack: ExitStack) -> list[Image]:
        (path,), values = self.shared_inputs, single_array(source.open(self.read, stack))
        mask = source.open_other(path, "mask", ReadSettings(max_pixels=self.read.max_pixels), stack)
        if mask.header.colour is not None and mask.header.dtype.itemsize < 4:
            raise FracpoolError(f"mask {path}: it is a picture; give the .mask.npy file")
        return [replace(values, header=for_pooling(values.header, self.read.layout)), mask]

    def plan(self, source: InputFile, images: Sequence[Image], last: Plan | None = None) -> Plan:
        if self.sum and images[0].header.is_labels:
            raise FracpoolError("its values are classes, of which --sum would invent more; drop it")
        extension = result_formats(images[0].header, self.write)[0]
        writer = _StretchedFile if self.write.stretch else _ValuesFile
        values = writer(UNPOOLED, extension, is_result=True)
        return Plan(source, images, [values, *palette_files(values, images[0].header, self.write)])

    def run(self, plan: Plan, work_files: WorkFiles, record: Record) -> Image:
        pooled, mask = plan.images[0], plan.images[1].whole()
        values, _ = unpool_image(pooled, mask, self.output_size, self.sum)
        if not self.size_is_confirmed:
            layout = pooled.header.layout
            check_width(mask, pooled_size(values.shape, layout)[-1], layout)
        header = _unpooled_header(pooled.header, mask, values.shape)
        record.add(*describe_losses(header, result_formats(header, self.write)))
        record.output_shape = list(values.shape)
        return Image(header, values.__getitem__)


class _ValuesFile(Output):
    def write(self, result: Image, file: BinaryIO, name: str) -> None:
        write_result(file, self.extension, result)


class _StretchedFile(Output):
    def write(self, result: Image, file: BinaryIO, name: str) -> None:
        write_result(file, self.extension, result, stretch=True)


def unpool_image(image: Image, mask: Array, size: Sizes, add: bool) -> tuple[Array, Array | None]:
    """Put each value where the mask says. Returns the values and the empty positions.

    The empty positions are None unless the image can have missing values.
    With `add`, values that share a position are added up. Otherwise the last one stays.
    """
    header, missing = image.header, image.missing()
    size = header.in_file_order(size)
    if missing is None:
        return unpool_array(image.whole(), mask, size, header.layout, add), None
    return unpool_missing(image.whole(), mask, size, header.layout, add, missing)


def _unpooled_header(pooled: Header, mask: Array, shape: tuple[int, ...]) -> Header:
    """The header of the input that was pooled, with its own position and scale."""
    size = pooled_size(shape, pooled.layout)
    has_scale = any(axis.spacing and axis.unit != PRINTED for axis in pooled.pooled_axes)
    is_placed = has_scale or (pooled.metadata is not None and pooled.metadata.is_placed)
    says_where = any(axis.sampling for axis in pooled.pooled_axes)
    if is_placed and not says_where and _windows_overlap(mask, size, pooled.layout):
        raise FracpoolError(
            "its windows overlapped, or -s is not the size that was pooled, and the file does not "
            "say where they lay in the input; pool the input again, or unpool a .npy result"
        )
    header = pooled.unpooled(size)._replace(masked=False)
    if header.colour is None:
        return header
    return header._replace(colour=header.colour._replace(expanded_from=None))


def _windows_overlap(mask: Array, size: tuple[int, ...], layout: str) -> bool:
    """True if, along some axis, a window won at or beyond a winner of the next one."""
    places = np.unravel_index(np.maximum(mask, 0), size)
    for axis, place in zip(pooled_axes(layout), places, strict=True):
        others = tuple(each for each in range(mask.ndim) if each != axis)
        lowest = place.min(others, where=mask >= 0, initial=max(size))
        highest = place.max(others, where=mask >= 0, initial=-1)
        if (highest[:-1] >= lowest[1:]).any():
            return True
    return False
