"""`fracpool pool`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from fracpool_cli.engine.arrays.indices import index_dtype
from fracpool_cli.engine.arrays.nans import refuse_nan
from fracpool_cli.engine.pooling import Pooled, check_pooling, pool_block
from fracpool_cli.engine.strips import plan_strips
from fracpool_cli.errors import UsageError
from fracpool_cli.files.writing import choose_formats
from fracpool_cli.image import STRIP_ELEMENTS, Header, Image
from fracpool_cli.settings.operators import PoolSettings, WeldonSettings
from fracpool_cli.settings.pictures import PictureSettings
from fracpool_cli.settings.recorded import A_GROUP
from fracpool_cli.tasks.grids import GridSource, Stack
from fracpool_cli.tasks.labels import check_labels, ranking_labels
from fracpool_cli.tasks.outputs import Outputs
from fracpool_cli.tasks.record import Record
from fracpool_cli.tasks.task import Job, Task

MASK, GRID = "mask.npy", "grid"


@dataclass(frozen=True, kw_only=True)
class PoolTask(Task):
    command = "pool"
    grid: GridSource
    pool: PoolSettings
    weldon: WeldonSettings | None = field(metadata=A_GROUP)
    """Weldon pooling to apply to the pooled map."""
    pictures: PictureSettings

    def __post_init__(self) -> None:
        check_labels(self.read, self.write, self.pool.reduce)
        ranked = self.weldon is not None and self.weldon.alpha is None
        if self.write.mask and self.pool.reduce == "mean" and not ranked:
            raise UsageError("a mean has no winner, so it has no mask; drop --mask or use max")
        self.write.check_count(len(self._companions()))

    def seeded(self, earlier: int | None) -> Self:
        return replace(self, grid=self.grid.seeded(earlier))

    @property
    def shared_inputs(self) -> tuple[str, ...]:
        return self.grid.files

    @property
    def details(self) -> dict[str, object]:
        return self.grid.details

    @property
    def phrases(self) -> tuple[str, ...]:
        return self.grid.phrases

    def outputs(self, job: Job, headers: Sequence[Header]) -> dict[str, str]:
        header, write = headers[0], self.write
        layers = self.grid.stack(header, job.mirror).layers
        check_pooling(header.shape, header.dtype, layers, header.layout, self.pool, False)
        result = header.resized(layers[-1].output_size)
        results = [f"pooled.{e}" for e in choose_formats(result, write.formats, write.stretch)]
        paths = write.paths(job.name, results, self._companions())
        return paths | ({GRID: write.save_grid} if write.save_grid else {})

    def run(self, job: Job, images: Sequence[Image], outputs: Outputs, record: Record) -> None:
        image, header = images[0], images[0].header
        stack = self.grid.stack(header, job.mirror)
        result = header.resized(stack.layers[-1].output_size)
        settings = ranking_labels(self.pool, self.read.labels, header)
        record.output_shape = list(result.shape)
        self.grid.report(stack, record)
        masks = settings.reduce != "mean" and (self.write.mask or self.pictures.overlay)
        pooled = _pool(image, stack, settings, masks, outputs)
        outputs.save("pooled", Image.held(result, lambda: pooled.values), self.write.stretch)
        if self.pictures.kinds(MASK in outputs):
            from fracpool_cli.tasks.pictures import draw_pooling

            draw_pooling(job.source, image, stack, pooled, settings, self.pictures, outputs)
        if self.weldon is not None:
            from fracpool_cli.tasks.weldon import run_head

            head = ranking_labels(self.weldon, self.read.labels, header)
            run_head(pooled, header.layout, head, outputs, record)
        if GRID in outputs:
            outputs.open(GRID).write(stack.as_json())
        record.warnings += self._colour_warnings(header)

    def _companions(self) -> list[str]:
        masks = self.write.mask and self.pool.reduce != "mean"
        kinds = [MASK] * masks + self.pictures.kinds(masks)
        return kinds + (self.weldon.kinds(self.write.mask) if self.weldon else [])

    def _colour_warnings(self, header: Header) -> list[str]:
        found, colour, write = [], header.colour, self.write
        shown = write.formats != ("npy",) and not (write.stretch or self.read.labels)
        if colour and colour.maximum and shown:
            found.append(
                f"its values only go up to {colour.maximum}, so the result will look dark; "
                "--stretch is for viewing"
            )
        if colour and colour.expanded:
            found.append(
                "its palette was expanded to colours, which pooling can mix into new ones; "
                "for a class mask, use --labels"
            )
        return found


def _pool(
    image: Image, stack: Stack, settings: PoolSettings, masks: bool, outputs: Outputs
) -> Pooled:
    """Pool strip by strip. A result of several strips is a map of the file that they went to."""
    header, layers, layout = image.header, stack.layers, image.header.layout
    if settings.nan_policy == "raise":
        refuse_nan(image.whole())
    shape = header.resized(layers[-1].output_size).shape
    fortran = len(shape) > 1 and image.order == tuple(reversed(range(len(shape))))
    values = outputs.canvas("pooled.npy", shape, header.dtype, fortran)
    mask = outputs.canvas(MASK, shape, index_dtype(layers[0].input_size), fortran)
    whole_pixels = settings.rank_by is not None
    for strip in plan_strips(
        header.shape, image.order, layers, layout, whole_pixels, STRIP_ELEMENTS
    ):
        block = image.read(strip.source)
        pooled = pool_block(block, strip.layers, layout, settings, masks, strip.cutout)
        values[strip.box] = pooled.values
        if pooled.mask is not None:
            mask[strip.box] = pooled.mask
    return Pooled(values.array(), mask.array() if masks else None)
