"""`unpool` on a file of pooled values and their mask."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import BinaryIO

from fracpool_cli.engine.arrays.layouts import pooled_size
from fracpool_cli.engine.fractional.unpooling import check_width
from fracpool_cli.errors import FracpoolError, UsageError
from fracpool_cli.files.holding import losses
from fracpool_cli.image import Image
from fracpool_cli.library.requests import InputFile, Request, Result, WorkFiles, single_array
from fracpool_cli.library.saving import check_label_formats, result_formats, write_result
from fracpool_cli.operations.layouts import for_pooling
from fracpool_cli.operations.report import Report
from fracpool_cli.operations.unpool import unpool_image, unpooled_header
from fracpool_cli.settings.files import ReadSettings
from fracpool_cli.settings.grids import GridSettings, Sizes
from fracpool_cli.settings.outputs import UNPOOLED, Output
from fracpool_cli.settings.recorded import recorded


@dataclass(frozen=True, kw_only=True)
class UnpoolRequest(Request):
    command = "unpool"
    mask: str
    output_size: Sizes
    sum: bool

    def __post_init__(self) -> None:
        GridSettings(self.output_size)
        self.write.check_single_stream(False)
        if self.read.labels:
            check_label_formats(self.write)
        if folder := self.write.folder:
            raise UsageError(f"-o {folder} must be a file, such as restored.npy or restored.png")

    @property
    def settings(self) -> dict[str, object]:
        own = {"mask": self.mask, "output_size": list(self.output_size), "sum": self.sum}
        return recorded(self.read, self.write) | own

    @property
    def shared_inputs(self) -> tuple[str, ...]:
        return (self.mask,)

    def open(self, source: InputFile, stack: ExitStack) -> list[Image]:
        values = single_array(source.open(self.read, stack))
        mask = source.open_other(
            self.mask, "mask", ReadSettings(max_pixels=self.read.max_pixels), stack
        )
        if mask.header.colour is not None and mask.header.dtype.itemsize < 4:
            raise FracpoolError(f"mask {self.mask}: it is a picture; give the .mask.npy file")
        return [replace(values, header=for_pooling(values.header, self.read.layout)), mask]

    def outputs(self, source: InputFile, images: Sequence[Image]) -> list[Output]:
        if self.sum and images[0].header.is_labels:
            raise FracpoolError("its values are classes, of which --sum would invent more; drop it")
        return [Output(UNPOOLED, result_formats(images[0].header, self.write)[0], is_result=True)]

    def run(self, source: InputFile, images: Sequence[Image], work_files: WorkFiles) -> Result:
        pooled, mask, report = images[0].header, images[1].whole(), Report()
        values = unpool_image(images[0], mask, self.output_size, self.sum).values
        width = pooled_size(values.shape, pooled.layout)[-1]
        check_width(mask, width, pooled.layout)
        header = unpooled_header(pooled, mask, values.shape)
        report.add(*losses(header, result_formats(header, self.write)))
        return _Unpooled(Image(header, values.__getitem__), self.write.stretch, report)


class _Unpooled(Result):
    def __init__(self, image: Image, stretch: bool, report: Report) -> None:
        super().__init__(report, image.header.shape)
        self._image, self._stretch = image, stretch

    def write_output(self, output: Output, file: BinaryIO, name: str) -> None:
        write_result(file, output.extension, self._image, self._stretch)
