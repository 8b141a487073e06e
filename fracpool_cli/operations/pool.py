"""`pool`: its settings, the plan for one input, the run, and the files that it writes."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, Self

from fracpool_cli.engine.backends import backend_name
from fracpool_cli.engine.fractional.frameworks import nan_policy_like
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.grids.layers import Layers, grid_fields
from fracpool_cli.errors import FracpoolError, UsageError, prefixed
from fracpool_cli.files.spilling import Spill
from fracpool_cli.files.writing import choose_formats, describe_losses
from fracpool_cli.image import Header, Image
from fracpool_cli.operations import outputs, variables
from fracpool_cli.operations.fractional import (
    PooledImage,
    as_pool_input,
    make_pooler,
    plan_pooler,
    pool_image,
    result_header,
    scan_image,
)
from fracpool_cli.operations.grid_report import grid_facts, report_grids
from fracpool_cli.operations.grids import grid_of, layers_for, variant_settings
from fracpool_cli.operations.labels import vanished_classes
from fracpool_cli.operations.operation import (
    GridOperation,
    InputFile,
    Plan,
    WorkFiles,
    only_paths,
    single_array,
)
from fracpool_cli.operations.pairs import PartnerSearch, aligned_labels
from fracpool_cli.operations.record import Record
from fracpool_cli.settings import outputs as kinds
from fracpool_cli.settings.building import Given, build, pool_settings, split_pair, weldon_settings
from fracpool_cli.settings.files import ReadSettings, WriteSettings
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.operators import (
    PairSettings,
    PoolSettings,
    WeldonSettings,
)
from fracpool_cli.settings.outputs import Output, PictureSettings
from fracpool_cli.settings.recorded import recorded
from fracpool_cli.settings.reductions import MAX, REDUCTIONS
from fracpool_cli.settings.schemes import AREA

if TYPE_CHECKING:
    from fracpool_cli.operations.bags import RankedBags
    from fracpool_cli.render.views import PoolView

_MOST_VARIANTS = 100
_PICK_A_GRID = (
    "scheme", "seed", "seed_per_file", "random_u", "kernel_size", "overlap", "like", "variants",
    "load_grid",
)  # fmt: skip


class PooledFile(NamedTuple):
    """What `pool` made of one input."""

    operation: PoolOperation
    source: InputFile
    variants: Mapping[str, PooledImage]
    """By the `part` of their outputs, which is empty without `--variants`."""

    @property
    def first(self) -> PooledImage:
        return next(iter(self.variants.values()))

    @property
    def layers(self) -> Layers:
        return self.first.pooler.layers

    def view(self, part: str, look: PictureSettings | None = None) -> PoolView:
        """What the pictures of one variant show. An empty `part` takes all variants."""
        from fracpool_cli.operations.views import pool_view

        shown = [self.variants[part]] if part else list(self.variants.values())
        look = look or self.operation.pictures
        return pool_view(self.source.title, shown, look, self.source.index_page)


@dataclass(frozen=True, kw_only=True)
class PoolOperation(GridOperation[PooledFile]):
    """Its images are the input, and in a pair its labels."""

    command = "pool"
    pool: PoolSettings
    weldon: WeldonSettings | None
    """Weldon pooling to apply to the pooled map."""
    variants: int | None
    pair: PairSettings | None
    has_given_seed: bool
    keeps_mask: bool = False
    """True to make the mask even if no output needs it."""

    @classmethod
    def of(cls, given: Given, write: WriteSettings, grid: Any = None) -> Self:
        """Build it from parsed options. `grid` takes the place of those that make one."""
        given, pair = split_pair(given)
        if grid is None and _is_plain_sum(given):
            given = {**given, "scheme": AREA.name}
        grid = grid_of(given, grid)
        search = _labels_search(pair)
        one_mask = pair.labels_from if pair and not search else None
        return cls(
            read=build(ReadSettings, given),
            write=write,
            pictures=build(PictureSettings, given),
            shared_inputs=only_paths(given.get("random_u"), given.get("load_grid"), one_mask),
            partner_search=search,
            grid=grid,
            load_grid=given.get("load_grid"),
            seed_per_file=bool(given.get("seed_per_file")),
            pool=pool_settings(given, grid.like),
            weldon=weldon_settings(given),
            variants=given.get("variants"),
            pair=pair,
            has_given_seed=isinstance(grid, GridSettings) and grid.fixed,
        )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.read.labels:
            outputs.check_label_formats(self.write)
        if self.write.mask and not (self._writes_mask or self._writes_weldon_mask):
            raise UsageError(
                f"a {self.pool.reduction.noun} has no winner, so it has no mask; "
                "drop --mask or use max"
            )
        self._check_variants()
        kinds.check_pictures(self.pictures, self._writes_mask)
        self.write.check_single_stream(
            bool(self._companions("") or self.pair or self.pictures.view)
        )

    @property
    def settings(self) -> dict[str, object]:
        groups = recorded(self.read, self.write, self.pool, self.weldon, self.pictures, self.pair)
        return {**groups, **self.grid_settings, "variants": self.variants}

    @property
    def details(self) -> dict[str, object]:
        settings = self.grid_settings
        return {name: settings.get(name) for name in ("scheme", "seed", "random_u", "coverage")}

    @property
    def phrases(self) -> tuple[str, ...]:
        settings = self.grid_settings
        named = (name for name in ("scheme", "seed", "like") if settings.get(name) is not None)
        phrases = [f"{name} {settings[name]}" for name in named]
        if self.seed_per_file:
            phrases.append("a grid for each file")
        if self.variants:
            phrases.append(f"{self.variants} variants")
        return tuple(phrases)

    def seeded(self, earlier: int | None) -> Self:
        if isinstance(self.grid, Layers):
            return self
        return replace(self, grid=self.grid.seeded(earlier))

    def open(self, source: InputFile, stack: ExitStack) -> list[Image]:
        image = source.open(self.read, stack)
        image = as_pool_input(image, self.pool, self.read.layout, self.grid.like)
        if self.pair is None:
            return [image]
        path = source.partner or self.pair.labels_from
        reading = self.pair.reading(self.read)
        labels = single_array(source.open_other(path, "labels", reading, stack))
        header = aligned_labels(labels.header, image.header, path, self.read.orient)
        return [image, replace(labels, header=header)]

    def plan(self, source: InputFile, images: Sequence[Image], last: Plan | None = None) -> Plan:
        header = images[0].header
        depends_on_name = self.seed_per_file or self.pair
        if last and not depends_on_name and header.is_like(last.images[0].header):
            return last._replace(source=source, images=images)
        grids = [self.grid]
        if self.variants and isinstance(self.grid, GridSettings):
            grids = list(variant_settings(self.grid, self.variants))
        variants = [layers_for(header, self.grid_for(source, grid)) for grid in grids]
        pooler = plan_pooler(header, variants[0], self.pool, self.read, self._needs_mask)
        settings = last.record.settings if last else self.settings
        nan_policy = nan_policy_like(pooler.layers.like, pooler.settings)
        record = Record(settings=settings | {"nan_policy": nan_policy})
        results = [_checked_result(header, pooler._replace(layers=each)) for each in variants]
        formats = self._plan_formats(results[0], record)
        label_formats = self._plan_label_formats(source, images, variants[0], record)
        run_seed = self.details["seed"] if self.seed_per_file else None
        report_grids(header, variants, run_seed, self.has_given_seed, record)
        record.details["backend"] = backend_name(header.dtype, self.pool.reduce)
        variables.report_variables(images[0], self.pool, record)
        files: list[Output] = []
        for part in self._parts:
            for name in formats:
                writer = _HeaderFile if name == "h" else _ValuesFile
                files.append(writer(kinds.POOLED, name, part, is_result=True))
                files += outputs.palette_files(files[-1], results[0], self.write)
            for name in label_formats:
                files.append(_LabelsFile(kinds.LABELS, name, part))
                files += outputs.palette_files(files[-1], images[1].header, self.write)
            files += self._companions(part)
        files += [*outputs.pages(self.pictures, ""), *outputs.grid_files(self.write)]
        return Plan(source, images, files, variants, results, pooler, record)

    def run(self, plan: Plan, work_files: WorkFiles, record: Record) -> PooledFile:
        images = plan.images
        if len(plan.variants) > 1:
            images = [image.held_whole() for image in images]
        pooled = self._pool_variants(images[0], plan, work_files, record)
        if self.pair:
            path = plan.source.partner or self.pair.labels_from
            record.details["labels_input"] = path
            labels = self._pool_labels(path, images[1], plan, work_files, record)
            pooled = {part: each._replace(labels=labels[part]) for part, each in pooled.items()}
        if self.variants:
            record.details["variants"] = [grid_fields(layers) for layers in plan.variants]
        record.include(plan.record)  # Only now, since a file that fails loses nothing.
        result = PooledFile(self, plan.source, pooled)
        record.output_shape = list(result.first.arrays.values.shape)
        return result

    def _plan_formats(self, result: Header, record: Record) -> list[str]:
        """Choose the result's formats, and report what they lose."""
        formats = outputs.result_formats(result, self.write)
        record.add(*describe_losses(result, formats))
        is_shown = formats != ["npy"] and not (self.write.stretch or result.is_labels)
        if result.colour and result.colour.maximum and is_shown:
            record.warnings.append(
                f"its values only go up to {result.colour.maximum}, so the result will look dark; "
                "--stretch is for viewing"
            )
        return formats

    def _plan_label_formats(
        self, source: InputFile, images: Sequence[Image], layers: Layers, record: Record
    ) -> list[str]:
        """Choose the formats of a pair's labels: the image's where they are exact, or their own."""
        if self.pair is None:
            return []
        if layers.by_plane:
            raise FracpoolError("labels need one grid for all planes; drop --like torch or -u FILE")
        prefix = f"labels {source.partner or self.pair.labels_from}: "
        header, reading = images[1].header, self.pair.reading(self.read)
        with prefixed(prefix):
            pooler = plan_pooler(header, layers, self.pair.settings, reading)
            result = _checked_result(header, pooler)
        possible = []
        for name in self.write.formats:
            with suppress(FracpoolError):
                possible += choose_formats(result, [name], False)
        exact = [name for name in dict.fromkeys(possible) if name not in ("jpg", "h")]
        formats = exact or choose_formats(result, (), False)
        lost, _ = describe_losses(result, formats)
        record.add(prefix + each for each in (*result.origin.warnings, *lost))
        return formats

    def _pool_variants(
        self, image: Image, plan: Plan, work_files: WorkFiles, record: Record
    ) -> dict[str, PooledImage]:
        """Pool the input and its further variables on each variant's layers."""
        assert plan.pooler is not None
        pooler, found = scan_image(image, plan.pooler, self.read), {}
        for part, layers, header in zip(self._parts, plan.variants, plan.results, strict=True):
            spill = partial(work_files, part)
            pooled = pool_image(image, pooler._replace(layers=layers), spill, header)
            if warnings := pooled.warnings + vanished_classes(pooled.pooler, pooled.result):
                record.add(warnings)
            if image.companions:
                others = (
                    self._pool_variable(x, layers, work_files, record) for x in image.companions
                )
                pooled = pooled._replace(result=replace(pooled.result, companions=tuple(others)))
            if self.weldon is not None:
                ranked = _rank_pooled(pooled, self.weldon, spill)
                record.details["weldon_shape"] = list(ranked.values.shape)
                pooled = pooled._replace(weldon=ranked)
            found[part] = pooled
        return found

    def _pool_variable(
        self, image: Image, layers: Layers, work_files: WorkFiles, record: Record
    ) -> Image:
        """Pool one of the input's further variables, as its kind of values needs."""
        prefix = f"variable {image.header.origin.key}: "
        with prefixed(prefix):
            settings = variables.companion_settings(image.header, self.pool)
            image = image.for_sums() if settings.reduction.adds_up else image
            layers = variables.companion_layers(image.header, layers)
            pooler = make_pooler(image, layers, settings, self.read)
        result = pool_image(image, pooler, partial(work_files, "variable")).result
        advice = "to choose which class wins, pool it alone with --key, --labels and --priority"
        record.add(prefix + each for each in vanished_classes(pooler, result, advice))
        return result

    def _pool_labels(
        self, path: str, labels: Image, plan: Plan, work_files: WorkFiles, record: Record
    ) -> dict[str, PooledImage]:
        """Pool a pair's labels on each variant's layers."""
        assert self.pair is not None

        def spill(part: str, kind: str) -> BinaryIO:
            return work_files(part, kinds.LABELS if kind == kinds.POOLED else f"{kind} of labels")

        first, prefix, found = plan.variants[0], f"labels {path}: ", {}
        with prefixed(prefix):
            pooler = make_pooler(labels, first, self.pair.settings, self.pair.reading(self.read))
            for part, layers in zip(self._parts, plan.variants, strict=True):
                pooled = pool_image(labels, pooler._replace(layers=layers), partial(spill, part))
                record.add(prefix + each for each in vanished_classes(pooler, pooled.result))
                found[part] = pooled
        return found

    @property
    def _parts(self) -> list[str]:
        """What tells each variant's outputs apart."""
        return [f"v{number}" for number in range(self.variants)] if self.variants else [""]

    @property
    def _writes_mask(self) -> bool:
        return self.write.mask and self.pool.reduction.has_winner

    @property
    def _writes_weldon_mask(self) -> bool:
        return self.write.mask and self.weldon is not None and self.weldon.alpha is None

    @property
    def _needs_mask(self) -> bool:
        look, write = self.pictures, self.write
        is_wanted = self.keeps_mask or write.mask or look.overlay or look.view
        return self.pool.reduction.has_winner and (is_wanted or "h" in write.formats)

    def _companions(self, part: str) -> list[Output]:
        """The files that lie beside one variant's result."""
        found: list[Output] = [_MaskFile(kinds.MASK, "npy", part)] if self._writes_mask else []
        found += outputs.still_pictures(self.pictures, part, self._writes_mask)
        if self.weldon is not None:
            found.append(_WeldonFile(kinds.WELDON, "npy", part))
        if self._writes_weldon_mask:
            found.append(_WeldonMaskFile(kinds.WELDON_MASK, "npy", part))
        return found

    def _check_variants(self) -> None:
        count, write = self.variants, self.write
        if count is None:
            return
        if not 1 <= count <= _MOST_VARIANTS:
            raise UsageError(f"--variants {count} is out of range; give 1 to {_MOST_VARIANTS}")
        if isinstance(self.grid, GridSettings) and not self.grid.rule.is_random:
            raise UsageError(f"scheme {self.grid.rule.name} has one grid, so it has no --variants")
        if not self.draws_from_seed:
            raise UsageError("--variants draws grids from a seed; drop -u and --load-grid")
        if write.file or write.save_grid:
            what = f"-o {write.file}" if write.file else f"--save-grid {write.save_grid}"
            way = "give -o a folder" if write.file else "each variant's seed is in the record"
            raise UsageError(f"{what} is one file, but --variants makes several; {way}")


class _ValuesFile(Output):
    def write(self, result: PooledFile, file: BinaryIO, name: str) -> None:
        pooled, stretch = result.variants[self.part], result.operation.write.stretch
        outputs.write_result(file, self.extension, pooled.result, stretch, pooled.source.is_fortran)


class _LabelsFile(Output):
    def write(self, result: PooledFile, file: BinaryIO, name: str) -> None:
        labels = result.variants[self.part].labels
        assert labels is not None
        outputs.write_result(file, self.extension, labels.result, False, labels.source.is_fortran)


class _MaskFile(Output):
    def write(self, result: PooledFile, file: BinaryIO, name: str) -> None:
        pooled = result.variants[self.part]
        assert pooled.arrays.mask is not None
        source = pooled.source
        outputs.write_array(file, pooled.arrays.mask, source.header, source.is_fortran)


class _WeldonFile(Output):
    def write(self, result: PooledFile, file: BinaryIO, name: str) -> None:
        pooled = result.variants[self.part]
        assert pooled.weldon is not None
        outputs.write_array(file, pooled.weldon.values, pooled.source.header)


class _WeldonMaskFile(Output):
    def write(self, result: PooledFile, file: BinaryIO, name: str) -> None:
        pooled = result.variants[self.part]
        assert pooled.weldon is not None and pooled.weldon.mask is not None
        outputs.write_array(file, pooled.weldon.mask, pooled.source.header)


class _HeaderFile(Output):
    """A C header with the input, the grid and the result."""

    def write(self, result: PooledFile, file: BinaryIO, name: str) -> None:
        from fracpool_cli.files.codecs.c_header import write_vector

        pooled = result.variants[self.part]
        write_vector(
            file,
            name=name,
            x=pooled.source.whole(),
            layout=pooled.source.header.layout,
            layers=pooled.pooler.layers.grids,
            values=pooled.arrays.values,
            mask=pooled.arrays.mask,
            facts=grid_facts(pooled.pooler.layers),
        )


def _is_plain_sum(given: Given) -> bool:
    """True for a sum with no option that picks a grid. Uneven windows would stripe its result."""
    adds_up = REDUCTIONS.get(given.get("reduce") or "", MAX).adds_up
    return adds_up and all(given.get(name) is None for name in _PICK_A_GRID)


def _checked_result(header: Header, pooler: Pooler) -> Header:
    """The header of the result. Raises if an image with this header cannot be pooled so."""
    pooler.check(header.shape, header.dtype)
    return result_header(header, pooler)


def _rank_pooled(pooled: PooledImage, settings: WeldonSettings, spill: Spill) -> RankedBags:
    """Weldon pooling of a pooled map. Its mask points into the input, if it can be traced."""
    from fracpool_cli.operations.bags import for_ranking, instances_of, rank_bags

    with ExitStack() as stack:
        real = for_ranking(pooled.result, stack)
        instances = instances_of(real, settings, pooled.pooler.statistics.alpha)
        return rank_bags(instances, real.header, True, spill, pooled.arrays.mask)


def _labels_search(pair: PairSettings | None) -> PartnerSearch | None:
    """How to find each image's labels. None without labels, or if one file serves all images."""
    if pair is None:
        return None
    if not os.path.isfile(pair.labels_from):
        return PartnerSearch("--labels-from", pair.labels_from, "labels", pair.label_name)
    if pair.label_name is not None:
        raise UsageError(f"--label-name finds masks in a folder, but {pair.labels_from} is a file")
    return None
