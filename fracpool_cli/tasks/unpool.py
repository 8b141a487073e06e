"""`fracpool unpool`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from fracpool_cli.engine.arrays.layouts import pooled_size
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.fractional.unpooling import looks_scrambled, unpool_array, unpool_missing
from fracpool_cli.errors import FracpoolError, UsageError
from fracpool_cli.image import Header, Image
from fracpool_cli.settings.files import ReadSettings
from fracpool_cli.settings.grids import GridSettings, Sizes
from fracpool_cli.tasks.labels import check_labels, result_formats
from fracpool_cli.tasks.layouts import arranged
from fracpool_cli.tasks.outputs import Outputs
from fracpool_cli.tasks.record import Record
from fracpool_cli.tasks.task import Job, Task


@dataclass(frozen=True, kw_only=True)
class UnpoolTask(Task):
    """A job is the pooled values, with their mask as its partner."""

    command = "unpool"
    mask: str
    output_size: Sizes
    sum: bool = False

    def __post_init__(self) -> None:
        GridSettings(self.output_size)
        self.write.check_count(0)
        check_labels(self.read, self.write)
        if folder := self.write.folder:
            raise UsageError(f"-o {folder} must be a file, such as restored.npy or restored.png")

    def arrange(self, header: Header) -> Header:
        return arranged(header, self.read.layout, bags=False, sure=True)

    def partner_reading(self, partner: int) -> tuple[str, ReadSettings]:
        return "mask", ReadSettings(max_pixels=self.read.max_pixels)

    def outputs(self, job: Job, headers: Sequence[Header]) -> dict[str, str]:
        values, mask = headers
        if mask.colour is not None and mask.dtype.itemsize < 4:
            raise FracpoolError(f"mask {self.mask}: it is a picture; give the .mask.npy file")
        extension = result_formats(values, self.write, self.read.labels)[0]
        return self.write.paths(job.name, [f"unpooled.{extension}"], [])

    def run(self, job: Job, images: Sequence[Image], outputs: Outputs, record: Record) -> None:
        header, values, mask = images[0].header, images[0].whole(), images[1].whole()
        how = header.in_file_order(self.output_size), header.layout, self.sum
        if header.nodata is None:
            result = unpool_array(values, mask, *how)
        else:
            result, _ = unpool_missing(values, mask, *how, images[0].missing() or Missing())
        record.output_shape, size = list(result.shape), pooled_size(result.shape, header.layout)
        if looks_scrambled(mask, size[-1], header.layout):
            record.warnings.append(
                f"the mask's positions are out of order at width {size[-1]}; unless the kernel was "
                "very wide, -s is not the size that was pooled (sizes are height first)"
            )
        header = header.resized(size)._replace(masked=False)
        result_formats(header, self.write, self.read.labels)  # Its new size may not fit.
        outputs.save("unpooled", Image.held(header, lambda: result), self.write.stretch)
