"""Fractional pooling of an open image, strip by strip."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import DType, is_float
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.arrays.nans import refuse_nan
from fracpool_cli.engine.fractional.alpha import with_transparent
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.fractional.regions import Pooled
from fracpool_cli.engine.fractional.statistics import ImageStatistics
from fracpool_cli.engine.fractional.strips import plan_strips
from fracpool_cli.files.holding import losses
from fracpool_cli.image import Header, Image
from fracpool_cli.settings.operators import PoolSettings
from fracpool_cli.settings.pairs import PairSettings
from fracpool_cli.tasks import labels
from fracpool_cli.tasks.ink import Ink
from fracpool_cli.tasks.outputs import Canvas, Outputs
from fracpool_cli.tasks.plans import Target
from fracpool_cli.tasks.record import Remarks
from fracpool_cli.tasks.stacks import Stack

if TYPE_CHECKING:
    from fracpool_cli.engine.weldon.pooling import Extremes


class Variant(NamedTuple):
    """One result of an input."""

    stack: Stack
    pooled: Pooled
    head: Extremes | None = None
    """The first strip of Weldon pooling on the result, whose masks count in the result."""
    prefix: str = ""
    """How the kinds of its outputs begin, such as `v0.`."""


class Pooling(NamedTuple):
    """How to pool one image, on whichever grid."""

    image: Image
    settings: PoolSettings
    masks: bool
    whole: ImageStatistics
    ink: Ink | None
    remarks: Remarks

    @classmethod
    def of(
        cls,
        image: Image,
        settings: PoolSettings,
        is_labels: bool,
        masks: bool,
        honours_alpha: bool,
        remarks: Remarks,
    ) -> Pooling:
        header, colour = image.header, image.header.colour
        settings = labels.ranking_labels(settings, is_labels, header)
        if settings.nan_policy == "raise" and is_float(header.dtype):
            for box in image.strips():
                refuse_nan(image.read(box), image.missing(box), [part.start for part in box])
        census = labels.take_census(image, settings, remarks) if is_labels else None
        alpha = header.alpha if honours_alpha else None
        whole = ImageStatistics(census, alpha, bool(colour and colour.premultiplied))
        if census and alpha is None:  # Alpha hides pixels from the ranking.
            whole = whole._replace(class_ranks=labels.shared_ranks(image, settings, census))
        ink = Ink.of(header) if settings.reduce == "max" and not is_labels else None
        return cls(image, settings, masks, whole, ink, remarks)

    @property
    def notes(self) -> list[str]:
        return self.ink.notes if self.ink else []

    def on(self, target: Target, outputs: Outputs, prefix: str, name: str) -> tuple[Image, Pooled]:
        """The result, as an image and as arrays. Those of several strips are maps of files."""
        (layering, header), image = target, self.image
        source, layout, shape = image.header, header.layout, header.shape
        pooler = Pooler(
            layering,
            layout,
            self.settings,
            self.masks,
            self.whole,
            lambda w: self.remarks.remark([w]),
        )
        fortran = len(layout) > 1 and image.order == tuple(reversed(range(len(layout))))

        def canvas(kind: str, dtype: DType) -> Canvas:
            return outputs.canvas(prefix + kind, shape, dtype, fortran)

        values = canvas(f"{name}.npy", source.dtype)
        mask = canvas("mask.npy", pooler.mask_dtype) if self.masks else None
        empty = canvas(f"{name} validity", np.dtype(bool)) if image.invalid else None
        whole_pixels = self.settings.rank_by is not None or source.colour is not None
        for strip in plan_strips(
            source.shape, image.order, layering.spans(), layout, whole_pixels, image.strip_size
        ):
            block = image.read(strip.source)
            part = pooler.pool_strip(block, strip, image.missing(strip.source))
            for into, array in zip((values, mask, empty), part, strict=True):
                if into and array is not None:
                    into[strip.box] = array
            if self.ink is not None:
                self.ink.add(block, part.values)
        pooled = Pooled(values.array(), *(each.array() if each else None for each in (mask, empty)))
        order = None if values.is_held else image.order
        result = Image(header, pooled.values.__getitem__, order, mapped=True)
        result = result if pooled.empty is None else result.without(pooled.empty)
        if self.whole.class_counts is not None:
            self.remarks.remark(labels.vanishing(self.whole.class_counts, result, self.settings))
        return result, pooled

    def unseen(self, result: Image) -> Missing | None:
        """What is no instance for Weldon pooling of a result."""
        if self.whole.alpha is None:
            return result.missing()
        axis = result.header.layout.index("C")
        return with_transparent(result.whole(), axis, self.whole.alpha, result.missing())


def pool_labels(
    path: str,
    classes: Image,
    image: Header,
    pair: PairSettings,
    stacks: Mapping[str, Stack],
    outputs: Outputs,
    remarks: Remarks,
) -> None:
    """Pool an image's labels on each of its grids."""
    header = labels.aligned(classes.header, image, next(iter(stacks.values())), path)
    own = Remarks(warnings=list(header.origin.warnings))
    pooling = Pooling.of(replace(classes, header=header), pair.settings, True, False, False, own)
    for prefix, stack in stacks.items():
        result, _ = pooling.on(Target.of(header, stack), outputs, prefix, "labels")
        outputs.save(f"{prefix}labels", result)
        own.remark(losses(header, outputs.formats(f"{prefix}labels"), pair.label_nodata)[0])
    remarks.warnings += labels.pair_warnings(header, image, path)
    remarks.warnings += [f"labels {path}: {warning}" for warning in own.warnings]
    remarks.details["labels_input"] = path
