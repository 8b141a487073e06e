"""`fracpool pool`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from fracpool_cli.engine.backends import backend_name
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.errors import UsageError
from fracpool_cli.image import Header, Image
from fracpool_cli.settings.files import NO_NODATA, ReadSettings
from fracpool_cli.settings.operators import PoolSettings, WeldonSettings
from fracpool_cli.settings.pairs import PairSettings
from fracpool_cli.settings.pictures import VIEW, PictureSettings
from fracpool_cli.settings.recorded import A_GROUP, UNRECORDED
from fracpool_cli.tasks import labels
from fracpool_cli.tasks.grid_source import GridSource
from fracpool_cli.tasks.outputs import Outputs
from fracpool_cli.tasks.plans import Plan, Target, report_losses, report_shift
from fracpool_cli.tasks.pooling import Pooling, Variant, pool_labels
from fracpool_cli.tasks.record import Record, Remarks
from fracpool_cli.tasks.stacks import Stack
from fracpool_cli.tasks.task import Job, Task
from fracpool_cli.tasks.variants import check_variants, repeats, variants_of

GRID, VECTOR = "grid", "pooled.h"


@dataclass(frozen=True, kw_only=True)
class PoolTask(Task):
    """A job is an image, and in a paired run its labels as a partner."""

    command = "pool"
    grid: GridSource
    pool: PoolSettings
    weldon: WeldonSettings | None = field(metadata=A_GROUP)
    """Weldon pooling to apply to the pooled map."""
    pictures: PictureSettings
    variants: int | None = None
    pair: PairSettings | None = field(default=None, metadata=A_GROUP)
    plan: Plan | None = field(default=None, metadata=UNRECORDED, compare=False)

    def __post_init__(self) -> None:
        labels.check_labels(self.read, self.write, self.pool.reduce)
        if self.pool.priority is not None and not self.read.labels:
            raise UsageError("--priority ranks classes; add --labels or --labels-from")
        ranked = self.weldon is not None and self.weldon.alpha is None
        if self.write.mask and self.pool.reduce == "mean" and not ranked:
            raise UsageError("a mean has no winner, so it has no mask; drop --mask or use max")
        check_variants(self.variants, self.grid, self.write)
        self.write.check_count(len(self._companions()) + bool(self.pair))

    def seeded(self, earlier: int | None) -> Self:
        return replace(self, grid=self.grid.seeded(earlier))

    @property
    def pairing(self) -> PairSettings | None:
        return self.pair

    @property
    def has_index(self) -> bool:
        return self.pictures.view

    @property
    def shared_inputs(self) -> tuple[str, ...]:
        return self.grid.files

    @property
    def details(self) -> dict[str, object]:
        return self.grid.details

    @property
    def phrases(self) -> tuple[str, ...]:
        return (*self.grid.phrases, *[f"{self.variants} variants"] * bool(self.variants))

    def partner_reading(self, partner: int) -> tuple[str, ReadSettings]:
        return "labels", labels.partner_reading(
            self.read, self.pair.label_nodata if self.pair else None
        )

    def planned(self, job: Job, headers: Sequence[Header]) -> Self:
        if self.plan and self.plan.fits(headers, job.mirror):
            return self
        return replace(self, plan=self._plan(job, headers))

    def outputs(self, job: Job, headers: Sequence[Header]) -> dict[str, str]:
        plan, write, paths = self._planned, self.write, dict[str, str]()
        for prefix in plan.stacks:
            paths |= write.paths(job.name, plan.results, plan.companions, prefix)
        if self.pictures.view:
            paths |= write.paths(job.name, [], [VIEW])
        return paths | ({GRID: write.save_grid} if write.save_grid else {})

    def run(self, job: Job, images: Sequence[Image], outputs: Outputs, record: Record) -> None:
        plan = self._planned
        stacks, first = plan.stacks, next(iter(plan.stacks.values()))
        if len(stacks) > 1:
            images = [image.held_whole() for image in images]
        pooling = self._pooling(images[0], first, record)
        variants = [self._variant(job, pooling, plan, each, outputs, record) for each in stacks]
        if self.pair:
            labels_of = job.partners[0], images[1], images[0].header, self.pair
            pool_labels(*labels_of, stacks, outputs, record)
        if self.pictures.kinds(self._saves_mask):
            from fracpool_cli.tasks.pictures import draw_variants

            draw_variants(job.source, pooling, variants, self.weldon, self.pictures, outputs)
        if GRID in outputs:
            outputs.open(GRID).write(first.as_json())
        record.include(plan.remarks)
        if self.variants:
            record.details["variants"] = [
                {**stack.origin, "outputs": outputs.paths_of(prefix)}
                for prefix, stack in stacks.items()
            ]
        record.notes += pooling.notes

    def _plan(self, job: Job, headers: Sequence[Header]) -> Plan:
        header, write, grids = headers[0], self.write, variants_of(self.grid, self.variants)
        stacks = {prefix: grid.stack(header, job.mirror) for prefix, grid in grids.items()}
        first = next(iter(stacks.values()))
        Pooler(first.layering, header.layout, self.pool, False).check(header.shape, header.dtype)
        labels.check_priority(header, self.pool, "its classes")
        targets = {prefix: Target.of(header, stack) for prefix, stack in stacks.items()}
        result = next(iter(targets.values())).header
        formats = labels.result_formats(result, write, self.read.labels)
        companions = [kind for kind in self._companions() if kind != VIEW]
        if self.pair:
            classes = labels.aligned(headers[1], header, first, job.partners[0])
            labels.check_priority(classes, self.pair.settings, f"its labels {job.partners[0]}")
            companions[:0] = [f"labels.{e}" for e in labels.formats(classes, first, write.formats)]
        remarks = Remarks()
        self.grid.report(first, remarks)
        remarks.warnings += repeats(stacks.values())
        remarks.details["backend"] = backend_name(header.dtype, self.pool.reduce)
        report_losses(result, formats, self.read, write.stretch, remarks)
        report_shift(header, list(stacks.values()), remarks)
        mirror = job.mirror if self.grid.seed_per_file else None
        results = [f"pooled.{extension}" for extension in formats]
        return Plan(headers, mirror, stacks, targets, results, companions, remarks)

    @property
    def _planned(self) -> Plan:
        assert self.plan, "`planned` comes first"
        return self.plan

    @property
    def _saves_mask(self) -> bool:
        return self.write.mask and self.pool.reduce != "mean"

    def _companions(self) -> list[str]:
        kinds = ["mask.npy"] * self._saves_mask + self.pictures.kinds(self._saves_mask)
        return kinds + (self.weldon.kinds(self.write.mask) if self.weldon else [])

    def _pooling(self, image: Image, stack: Stack, record: Record) -> Pooling:
        shown = self.write.mask or self.pictures.shows_winners or "h" in self.write.formats
        # The frameworks know no alpha, and with a grid for each channel there are no pixels.
        plain = self.read.nodata == NO_NODATA or stack.like or stack.layering.by_plane
        masks = shown and self.pool.reduce != "mean"
        return Pooling.of(image, self.pool, self.read.labels, masks, not plain, record)

    def _variant(
        self, job: Job, pooling: Pooling, plan: Plan, prefix: str, outputs: Outputs, record: Record
    ) -> Variant:
        result, pooled = pooling.on(plan.targets[prefix], outputs, prefix, "pooled")
        stack, header = plan.stacks[prefix], result.header
        record.output_shape = list(pooled.values.shape)
        if prefix + VECTOR in outputs:
            from fracpool_cli.files.codecs.c_header import write_vector

            write_vector(
                outputs.open(prefix + VECTOR),
                name=self.write.stem(job.name) or job.name,
                x=pooling.image.whole(),
                layout=header.layout,
                layers=stack.layering.grids,
                values=pooled.values,
                mask=pooled.mask,
                facts=stack.facts,
            )
        outputs.save(f"{prefix}pooled", result, self.write.stretch)
        if self.weldon is None:
            return Variant(stack, pooled, None, prefix)
        from fracpool_cli.tasks.weldon import run_head

        head = labels.ranking_labels(self.weldon, self.read.labels, header)
        missing = pooling.unseen(result)
        first = run_head(pooled, header.layout, missing, head, outputs, prefix, record)
        return Variant(stack, pooled, first, prefix)
