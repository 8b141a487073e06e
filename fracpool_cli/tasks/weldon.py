"""`fracpool weldon`, and the same pooling of a pooled map for `pool --weldon-k`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.indices import index_dtype
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.backends import backend_name
from fracpool_cli.engine.fractional.alpha import with_transparent
from fracpool_cli.engine.fractional.regions import Pooled
from fracpool_cli.engine.weldon.pooling import (
    Extremes,
    as_bags,
    at_instances,
    weldon_strips,
)
from fracpool_cli.engine.weldon.ranking import Ranked
from fracpool_cli.errors import FracpoolError, UsageError
from fracpool_cli.files.rows import MOST_SHOWN, Rows
from fracpool_cli.image import Header, Image, axes_from
from fracpool_cli.settings.files import NO_NODATA, SAME
from fracpool_cli.settings.operators import WeldonSettings
from fracpool_cli.settings.pictures import PictureSettings
from fracpool_cli.settings.recorded import slice_text
from fracpool_cli.tasks.labels import ranking_labels
from fracpool_cli.tasks.layouts import arranged
from fracpool_cli.tasks.outputs import ROWS, Outputs
from fracpool_cli.tasks.record import Record
from fracpool_cli.tasks.task import Job, Task

_FORMATS = ("npy", "safetensors", "bin", "h")


@dataclass(frozen=True, kw_only=True)
class WeldonTask(Task):
    command = "weldon"
    is_cohort = True
    weldon: WeldonSettings
    pictures: PictureSettings
    channels: slice | None = None

    def __post_init__(self) -> None:
        if not set(self.write.formats) <= {*_FORMATS, SAME}:
            raise UsageError(f"a Weldon result is no image; its formats are {', '.join(_FORMATS)}")
        if self.weldon.alpha is not None and self.write.mask:
            raise UsageError("a score is a mean, so it has no mask; drop --score or --mask")
        self.write.check_count(self.write.mask + len(self.pictures.kinds(False)))

    @property
    def has_index(self) -> bool:
        return self.pictures.view

    def arrange(self, header: Header) -> Header:
        return arranged(header, self.read.layout, bags=True)

    def outputs(self, job: Job, headers: Sequence[Header]) -> dict[str, str]:
        formats = ["npy" if name == SAME else name for name in self.write.formats or ["npy"]]
        companions = self.weldon.kinds(self.write.mask)[1:] + self.pictures.kinds(False)
        paths = self.write.paths(job.name, [f"weldon.{name}" for name in formats], companions)
        return paths | ({ROWS: kept} if (kept := self.write.rows_file(job.name)) else {})

    def run(
        self, job: Job, images: Sequence[Image], outputs: Outputs, record: Record
    ) -> Rows | None:
        image, layout, data = images[0], images[0].header.layout, images[0].whole()
        bags = as_bags(data, layout)
        channels = _columns(self.channels, bags.shape[1], "--channels")
        coords = _coordinates(self.read.coords, image.coords, bags, channels, record.warnings)
        missing, alpha = image.missing(), image.header.alpha
        if alpha is not None and self.read.nodata != NO_NODATA:
            missing = with_transparent(data, layout.index("C"), alpha, missing)
        if "C" in layout:
            chosen = (slice(None),) * layout.index("C") + (slice(channels.start, channels.stop),)
            data, missing = data[chosen], missing and missing.part(data.shape, chosen)
        settings = ranking_labels(self.weldon, self.read.labels, image.header)
        kept: list[Extremes] = []
        keeps_all = self.write.table or outputs.formats("weldon") != ["npy"]
        strips = weldon_strips(data, layout, settings, missing)
        for strip in _saved(strips, len(bags), settings, outputs):
            if keeps_all or not kept:
                kept.append(strip)
        if keeps_all:
            self._save_others(job, data, image.header, kept, outputs)
        shape = [len(bags), kept[0].result(settings.alpha).shape[1]]
        record.output_shape = record.details["weldon_shape"] = shape
        record.details["backend"] = backend_name(data.dtype)
        if self.pictures.kinds(False):
            from fracpool_cli.tasks.pictures import draw_extremes

            how = settings, self.pictures, outputs
            draw_extremes(job.source, image, kept[0], channels, coords, *how)
        ranks = kept[0].high.mask.shape[2] + kept[0].low.mask.shape[2] + sum(kept[0].unstored)
        is_shown = job.alone and len(bags) * len(channels) * ranks <= MOST_SHOWN
        if not (self.write.table or is_shown):
            return None
        rows = _rows(kept, bags, "L" not in layout, coords, settings)
        if ROWS in outputs:
            rows.save(outputs.open(ROWS))
        return rows

    def _save_others(
        self, job: Job, data: Array, header: Header, strips: list[Extremes], outputs: Outputs
    ) -> None:
        """The formats that are not written strip by strip."""
        values = np.concatenate([strip.result(self.weldon.alpha) for strip in strips])
        if "weldon.h" in outputs:
            from fracpool_cli.files.codecs.c_header import write_vector

            is_score = self.weldon.alpha is not None
            write_vector(
                outputs.open("weldon.h"),
                name=self.write.stem(job.name) or job.name,
                x=data,
                layout=header.layout,
                layers=(),
                values=values,
                mask=None if is_score else np.concatenate([strip.mask for strip in strips]),
                facts=(f"Weldon k {self.weldon.k}",),
            )
        result = Header(axes_from(values.shape, "NC"), values.dtype, header.origin)
        outputs.save("weldon", Image(result, values.__getitem__))


def run_head(
    pooled: Pooled,
    layout: str,
    missing: Missing | None,
    settings: WeldonSettings,
    outputs: Outputs,
    prefix: str,
    record: Record,
) -> Extremes:
    """Weldon pooling on a pooled map. Its mask is traced to the original input, if it can be.

    Returns the first strip, untraced.
    """
    rest = weldon_strips(pooled.values, layout, settings, missing)
    first = next(rest)
    strips: Iterator[tuple[slice, Extremes]] = itertools.chain([first], rest)
    if pooled.mask is not None:
        strips = _traced(strips, as_bags(pooled.mask, layout))
    bags = _bag_count(pooled.values.shape, layout)
    record.details["weldon_shape"] = [bags, first[1].result(settings.alpha).shape[1]]
    for _ in _saved(strips, bags, settings, outputs, prefix):
        pass
    return first[1]


def _bag_count(shape: Sequence[int], layout: str) -> int:
    return math.prod(size for size, letter in zip(shape, layout, strict=True) if letter == "N")


def _traced(
    strips: Iterator[tuple[slice, Extremes]], mask: Array
) -> Iterator[tuple[slice, Extremes]]:
    for rows, strip in strips:
        sides = [
            Ranked(values, np.where(index < 0, -1, at_instances(mask[rows], np.maximum(index, 0))))
            for values, index in (strip.high, strip.low)
        ]
        yield rows, replace(strip, high=sides[0], low=sides[1])


def _saved(
    strips: Iterator[tuple[slice, Extremes]],
    bags: int,
    settings: WeldonSettings,
    outputs: Outputs,
    prefix: str = "",
) -> Iterator[Extremes]:
    """Write each strip on its way through."""
    for rows, strip in strips:
        for kind in (kind for kind in settings.kinds(True) if prefix + kind in outputs):
            part = strip.mask if "mask" in kind else strip.result(settings.alpha)
            outputs.canvas(prefix + kind, (bags, part.shape[1]), part.dtype)[rows,] = part
        yield strip


def _columns(given: slice | None, count: int, flag: str) -> range:
    if given is None:
        return range(count)
    columns = range(count)[given]
    if not columns or any(
        end is not None and abs(end) > count for end in (given.start, given.stop)
    ):
        raise FracpoolError(
            f"{flag} {slice_text(given)} does not fit the {count} channels; "
            f"give a range within 0:{count}"
        )
    return columns


def _coordinates(
    asked: str | slice | None,
    stored: Array | None,
    bags: Array,
    channels: range,
    warnings: list[str],
) -> Array | None:
    """`[N, instances, 2]`, x then y."""
    shape = (len(bags), math.prod(bags.shape[2:]), 2)
    if isinstance(asked, slice):
        columns = _columns(asked, bags.shape[1], "--coords")
        if len(columns) != 2:
            raise FracpoolError(
                f"--coords {slice_text(asked)} must be two columns, x and y, like 1:3"
            )
        if set(columns) & set(channels):
            warnings.append(
                f"the coordinate columns {slice_text(asked)} are pooled too; "
                f"leave them out with --channels, as in --channels {columns.stop}:"
            )
        return np.moveaxis(bags[:, asked], 1, -1).reshape(shape)
    if stored is None:
        if asked is not None:
            raise FracpoolError(
                f"--coords {asked} names a key, but this file has no such other array; "
                "for columns, give a range like 1:3"
            )
        return None
    if stored.shape in (shape, shape[1:], (1, *shape[1:])):
        return np.broadcast_to(stored, shape)
    problem = f"{asked or 'coords'} has shape {stored.shape}, but these tiles need {shape[1:]}"
    if asked is not None:
        raise FracpoolError(f"--coords {problem}")
    warnings.append(f"{problem}, so it is not used")
    return None


def _rows(
    strips: list[Extremes],
    bags: Array,
    spatial: bool,
    coords: Array | None,
    settings: WeldonSettings,
) -> Rows:
    mask = np.concatenate([strip.mask for strip in strips])
    index = np.maximum(mask, 0)
    if coords is not None:
        places = coords[np.arange(len(mask))[:, None], index][..., ::-1]
    elif spatial and bags.ndim > 3:
        places = np.stack(np.unravel_index(index, bags.shape[2:])[-3:], -1).astype(
            index_dtype(bags.shape[2:])
        )
    else:
        places = np.zeros((*mask.shape, 0))
    alpha = settings.alpha
    values = [strip.result(alpha) for strip in strips]
    _, channels, high = strips[0].high.mask.shape
    high += strips[0].unstored[0]
    return Rows.of(np.concatenate(values), mask, places, channels, high, alpha is not None)
