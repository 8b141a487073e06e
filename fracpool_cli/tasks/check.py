"""`fracpool check`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from fracpool_cli.checking.comparison import Comparison
from fracpool_cli.checking.differences import Result, their_result
from fracpool_cli.checking.pooling import check_on_layers, check_on_settings
from fracpool_cli.checking.trial import Trial
from fracpool_cli.checking.weldon import check_weldon
from fracpool_cli.checking.weldon_mistakes import WeldonTrial
from fracpool_cli.engine.arrays.dtypes import BFLOAT16, Array, DType, dtype_name
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.errors import FracpoolError, UsageError
from fracpool_cli.files.formats import FILE_SUFFIXES, format_of
from fracpool_cli.files.identities import check_outputs, identity
from fracpool_cli.image import Header, Image
from fracpool_cli.settings.comparing import Tolerance
from fracpool_cli.settings.files import DEFAULT_FOLDER, ReadSettings, WriteSettings, suffix_of
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.operators import PoolSettings, WeldonSettings
from fracpool_cli.settings.pictures import PictureSettings
from fracpool_cli.settings.recorded import A_GROUP, UNRECORDED
from fracpool_cli.tasks.grid_source import GridSource, in_file_order
from fracpool_cli.tasks.labels import ranking_labels
from fracpool_cli.tasks.layouts import arranged
from fracpool_cli.tasks.outputs import Outputs
from fracpool_cli.tasks.record import Record
from fracpool_cli.tasks.stacks import Stack
from fracpool_cli.tasks.task import Job, Task

_GRID = "grid"
_RAW_SUFFIXES = (".bin", ".raw", ".dat")


@dataclass(frozen=True, kw_only=True)
class CheckTask(Task):
    """A job is the input, with their values and perhaps their mask as its partners."""

    command = "check"
    theirs: str
    their_mask: str | None
    their_key: str | None
    their_mask_key: str | None
    their_shape: tuple[int, ...] | None = None
    their_dtype: str | None = None
    tolerance: Tolerance
    grid: GridSource | None = field(metadata=A_GROUP)
    scheme_given: bool = field(metadata=UNRECORDED)
    pool: PoolSettings | None = field(metadata=A_GROUP)
    weldon: WeldonSettings | None = field(metadata=A_GROUP)
    pictures: PictureSettings
    output: str | None = field(metadata=UNRECORDED)

    @classmethod
    def of(cls, source: str, read: ReadSettings, write: WriteSettings, **fields: Any) -> Self:
        """A shape and a dtype describe the input, unless only their result needs them."""
        if read.shape and _format(source) and not _format(fields["theirs"]):
            fields |= {"their_shape": read.shape, "their_dtype": read.dtype}
            read = replace(read, shape=None, dtype=None)
        return cls(read, write, **fields)

    def __post_init__(self) -> None:
        kinds, suffix = self.pictures.kinds(False), suffix_of(self.output or "")
        if self.output is not None and not kinds:
            raise UsageError("-o says where pictures go; add --overlay or --view")
        if self._names_a_file and [suffix] != [suffix_of(kind) for kind in kinds]:
            raise UsageError(f"-o {self.output} cannot hold {' and '.join(kinds)}; give a folder")

    @property
    def _names_a_file(self) -> bool:
        return suffix_of(self.output or "") in {*FILE_SUFFIXES, ".html"}

    @property
    def shared_inputs(self) -> tuple[str, ...]:
        return self.grid.files if self.grid else ()

    @property
    def details(self) -> dict[str, object]:
        return {"agree": None, "causes": []}

    def arrange(self, header: Header) -> Header:
        return arranged(header, self.read.layout, bags=self.weldon is not None)

    def partner_reading(self, partner: int) -> tuple[str, ReadSettings]:
        path, plain = (self.their_mask or "") if partner else self.theirs, self.read.max_pixels
        settings = ReadSettings(
            key=self.their_mask_key if partner else self.their_key, max_pixels=plain
        )
        if self.their_shape and not partner:
            settings = replace(settings, shape=self.their_shape, dtype=self.their_dtype)
        elif _is_bare(path):
            settings = replace(settings, shape=(max(1, os.path.getsize(path)),), dtype="uint8")
        elif not partner and self.weldon is None:
            settings = replace(settings, labels=self.read.labels, no_orient=self.read.no_orient)
        return "their mask" if partner else "their result", settings

    def outputs(self, job: Job, headers: Sequence[Header]) -> dict[str, str]:
        stem = os.path.join(self.output or DEFAULT_FOLDER, f"{job.name}.check")
        paths = {
            kind: self.output if self.output and self._names_a_file else f"{stem}.{kind}"
            for kind in self.pictures.kinds(False)
        }
        check_outputs(list(paths.values()), set(map(identity, (job.source, *job.partners))))
        return paths | ({_GRID: self.write.save_grid} if self.write.save_grid else {})

    def run(self, job: Job, images: Sequence[Image], outputs: Outputs, record: Record) -> None:
        image, theirs = images[0], self._their_result(images)
        if self.weldon is None:
            found = self._check_pooling(job, image, theirs, outputs, record)
        else:
            found = self._check_weldon(job, image, theirs, outputs)
        record.output_shape = list(found.values.shape)
        record.lines += str(found).splitlines()
        record.details |= _details(found, theirs)

    def _their_result(self, images: Sequence[Image]) -> Result:
        """A bare file has the input's dtype, and a bare mask whatever width its size allows."""
        header, (values, *masks) = images[0].header, (image.whole() for image in images[1:])
        if _is_bare(self.theirs) and not self.their_shape:
            values = _from_bytes(values, header.dtype, f"their result {self.theirs}")
        elif header.origin.bits_as_uint16 and values.dtype == np.uint16:
            values = values.view(BFLOAT16)
        elif header.axes != images[1].header.axes and self.read.axes:
            values = images[1].unfolded().whole()
        if masks and _is_bare(self.their_mask or ""):
            width = masks[0].size // values.size
            dtype = np.dtype(f"<i{width if width in (1, 2, 8) else 4}")
            masks = [_from_bytes(masks[0], dtype, f"their mask {self.their_mask}")]
        return their_result(values, masks[0] if masks else None)

    def _check_pooling(
        self, job: Job, image: Image, theirs: Result, outputs: Outputs, record: Record
    ) -> Comparison:
        assert self.grid and self.pool
        header, source, warn = image.header, self.grid, record.warnings.append
        pool, missing = ranking_labels(self.pool, self.read.labels, header), image.missing()
        trial = Trial(
            image.whole(),
            header.layout,
            theirs,
            pool,
            source.like,
            self.tolerance,
            missing or Missing(),
        )
        settings = source.settings and in_file_order(source.settings, header)
        if settings is None:
            found = check_on_layers(trial, source.stack(header, job.mirror).layering, warn)
        else:
            found = check_on_settings(trial, replace(settings, plane_u=source.samples), warn)
        if header.alpha is not None and not found:
            record.notes.append("alpha was pooled as the frameworks do, like any other channel")
        stack = _stack_of(found, source)
        record.details |= stack.origin | ({"scheme": None} if stack.settings is None else {})
        if _GRID in outputs:
            outputs.open(_GRID).write(stack.as_json())
        if self.pictures.kinds(False):
            from fracpool_cli.tasks.check_pictures import draw_pooling_check

            pooled = Pooler(stack.layering, header.layout, pool, pool.reduce != "mean").pool_whole(
                trial.x, missing
            )
            draw_pooling_check(
                job.source, image, stack, pooled, pool, found, self.pictures, outputs
            )
        return found

    def _check_weldon(self, job: Job, image: Image, theirs: Result, outputs: Outputs) -> Comparison:
        assert self.weldon
        settings = ranking_labels(self.weldon, self.read.labels, image.header)
        trial = WeldonTrial(
            image.whole(), image.header.layout, settings, image.missing() or Missing()
        )
        found = check_weldon(trial, theirs, self.tolerance)
        if self.pictures.kinds(False):
            from fracpool_cli.tasks.check_pictures import draw_weldon_check

            draw_weldon_check(
                job.source, image, trial.extremes(), settings, found, self.pictures, outputs
            )
        return found


def _format(path: str) -> str | None:
    """The format of a regular file that says what it is."""
    try:
        return format_of(path).name if os.path.isfile(path) else None
    except (FracpoolError, OSError):
        return None


def _is_bare(path: str) -> bool:
    return suffix_of(path) in _RAW_SUFFIXES and os.path.isfile(path) and not _format(path)


def _from_bytes(data: Array, dtype: DType, what: str) -> Array:
    if data.size % dtype.itemsize:
        raise FracpoolError(
            f"{what} has {data.size:,} bytes, which is no whole number of {dtype_name(dtype)}"
        )
    return data.view(dtype)


def _stack_of(found: Comparison, source: GridSource) -> Stack:
    """The grids that were used. Inferred ones are described by the scheme that fits best."""
    layers = found.grid if isinstance(found.grid, tuple) else (found.grid,)
    settings = source.settings
    if found.unsettled is not None:
        best = found.fits[0] if found.fits else None
        settings = best and GridSettings(
            kernel_size=best.kernel_size, overlap=best.overlap, scheme=best.scheme
        )
    return Stack(Layers(tuple(filter(None, layers)), source.like), settings)


def _details(found: Comparison, theirs: Result) -> dict[str, object]:
    wrong = {"values_differing": found.wrong_values, "mask_differing": found.wrong_mask}
    inferred = {"fits": [fit._asdict() for fit in found.fits], "unsettled": found.unsettled}
    return {
        "agree": found.agree,
        "their_shape": list(theirs.values.shape),
        **{name: None if each is None else int(each.sum()) for name, each in wrong.items()},
        "first_difference": found.first and list(found.first),
        "causes": found.causes,
        "explanations": found.explanations,
        "inferred": None if found.unsettled is None else inferred,
    }
