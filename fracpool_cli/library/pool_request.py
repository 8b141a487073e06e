"""`pool` on files: what is asked, and what each input's headers then decide."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from fracpool_cli.engine.backends import backend_name
from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.engine.grids.trace import percent, total_coverage
from fracpool_cli.errors import FracpoolError, UsageError
from fracpool_cli.files.gridfile import grid_fields
from fracpool_cli.files.holding import choose_formats, losses
from fracpool_cli.image import Header, Image
from fracpool_cli.library import options
from fracpool_cli.library.grid_request import GridRequest
from fracpool_cli.library.options import Given, build
from fracpool_cli.library.partners import PartnerSearch
from fracpool_cli.library.requests import InputFile, WorkFiles, single_array
from fracpool_cli.library.saving import check_label_formats, result_formats
from fracpool_cli.operations import grid_report
from fracpool_cli.operations.grids import layers_for, variant_settings
from fracpool_cli.operations.labels import check_classes
from fracpool_cli.operations.pairs import aligned_labels
from fracpool_cli.operations.pool import result_header
from fracpool_cli.operations.report import Report
from fracpool_cli.operations.rules import as_pool_input
from fracpool_cli.settings import outputs as kinds
from fracpool_cli.settings.files import NO_NODATA, ReadSettings, WriteSettings
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.operators import PoolSettings, WeldonSettings
from fracpool_cli.settings.outputs import Output
from fracpool_cli.settings.pairs import PairSettings
from fracpool_cli.settings.pictures import PictureSettings
from fracpool_cli.settings.recorded import recorded
from fracpool_cli.settings.reductions import REDUCTIONS

if TYPE_CHECKING:
    from fracpool_cli.library.pool_files import PoolResult

_MOST_VARIANTS = 100


class Variant(NamedTuple):
    """One of an input's grids, and the headers of what it gives."""

    part: str
    """How its outputs' names are told apart. Empty without `--variants`."""
    layers: Layers
    headers: tuple[Header, ...]
    """The image's result, and then that of its labels."""


class _Decided(NamedTuple):
    headers: list[Header]
    names: tuple[str | None, str | None]
    """The input's relative stem if its grid depends on that, and its labels' path."""
    variants: list[Variant]
    outputs: list[Output]
    report: Report


@dataclass(frozen=True, kw_only=True)
class PoolRequest(GridRequest):
    command = "pool"
    pool: PoolSettings
    weldon: WeldonSettings | None
    """Weldon pooling to apply to the pooled map."""
    variants: int | None
    pair: PairSettings | None
    labels_search: PartnerSearch | None
    """None without labels, or if one file has those of all inputs."""
    keeps_mask: bool = False
    """True to make the mask even if no output needs it."""
    _last: list[_Decided] = field(default_factory=list, init=False, repr=False, compare=False)

    @classmethod
    def of(cls, given: Given, write: WriteSettings, grid: Any = None) -> Self:
        given, pair = _split_pair(given)
        layers = options.grid_of(given, grid)
        return cls(
            read=build(ReadSettings, given),
            write=write,
            pictures=build(PictureSettings, given),
            grid=layers,
            load_grid=given.get("load_grid"),
            seed_per_file=bool(given.get("seed_per_file")),
            pool=options.pool_settings(given, layers.like),
            weldon=options.weldon_settings(given),
            variants=given.get("variants"),
            pair=pair,
            labels_search=_labels_search(pair),
        )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.read.labels:
            check_label_formats(self.write)
        has_ranks = self.weldon is not None and self.weldon.alpha is None
        if self.write.mask and not (self.pool.reduction.has_winner or has_ranks):
            raise UsageError(
                f"a {self.pool.reduction.noun} has no winner, so it has no mask; "
                "drop --mask or use max"
            )
        self._check_variants()
        kinds.check_pictures(self.pictures, self._writes_mask)
        self.write.check_single_stream(
            bool(self._companions("") or self.pair or self.pictures.view)
        )

    def __getstate__(self) -> dict[str, object]:
        """Windows that are worked out on demand cannot be sent to another process."""
        return {**self.__dict__, "_last": []}

    def seeded(self, earlier: int | None) -> Self:
        if isinstance(self.grid, Layers):
            return self
        return replace(self, grid=self.grid.seeded(earlier))

    @property
    def settings(self) -> dict[str, object]:
        groups = recorded(self.read, self.write, self.pool, self.weldon, self.pictures, self.pair)
        return {**groups, **self.grid_settings, "variants": self.variants}

    @property
    def shared_inputs(self) -> tuple[str, ...]:
        labels = (self.pair.labels_from,) if self.pair and not self.partner_search else ()
        return (*super().shared_inputs, *labels)

    @property
    def partner_search(self) -> PartnerSearch | None:
        return self.labels_search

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

    @property
    def needs_mask(self) -> bool:
        look, write = self.pictures, self.write
        is_wanted = self.keeps_mask or write.mask or look.overlay or look.view
        return self.pool.reduction.has_winner and (is_wanted or "h" in write.formats)

    @property
    def label_reading(self) -> ReadSettings:
        return ReadSettings(
            labels=True,
            nodata=self.pair.label_nodata if self.pair else None,
            max_pixels=self.read.max_pixels,
            no_orient=self.read.no_orient,
            axes=self.read.axes,
        )

    def labels_path(self, source: InputFile) -> str:
        assert self.pair is not None
        return source.partner or self.pair.labels_from

    def open(self, source: InputFile, stack: ExitStack) -> list[Image]:
        image = source.open(self.read, stack)
        image = as_pool_input(image, self.pool, self.read.layout, self.grid.like)
        if self.pair is None:
            return [image]
        path = self.labels_path(source)
        labels = single_array(source.open_other(path, "labels", self.label_reading, stack))
        header = aligned_labels(labels.header, image.header, path, self.read.orient)
        return [image, replace(labels, header=header)]

    def outputs(self, source: InputFile, images: Sequence[Image]) -> list[Output]:
        return self._decide(source, images).outputs

    def run(self, source: InputFile, images: Sequence[Image], work_files: WorkFiles) -> PoolResult:
        from fracpool_cli.library.pool_files import PoolResult

        decided = self._decide(source, images)
        return PoolResult(self, source, images, decided.variants, decided.report, work_files)

    def _decide(self, source: InputFile, images: Sequence[Image]) -> _Decided:
        """A folder's files are mostly alike, and pooling a small one is quicker than this."""
        headers = [image.header for image in images]
        names = (source.relative_stem if self.seed_per_file else None), source.partner
        for last in self._last[:1]:
            is_alike = all(map(Header.is_like, headers, last.headers))
            if last.names == names and is_alike:
                return last
        variants, report = self._variants(source, headers), Report()
        formats = self._formats(source, variants[0], report)
        self._report_grid(headers[0], [variant.layers for variant in variants], report)
        outputs = []
        for part, _, _ in variants:
            outputs += [Output(kinds.POOLED, name, part, is_result=True) for name in formats[0]]
            outputs += [Output(kinds.LABELS, name, part) for name in formats[1]]
            outputs += self._companions(part)
        if self.pictures.view:
            outputs.append(kinds.PAGE)
        if self.write.save_grid:
            outputs.append(kinds.GRID_FILE)
        decided = _Decided(headers, names, variants, outputs, report)
        self._last[:] = [decided]
        return decided

    def _variants(self, source: InputFile, headers: Sequence[Header]) -> list[Variant]:
        grids: dict[str, GridSettings | Layers] = {"": self.grid_for(source)}
        if self.variants and isinstance(self.grid, GridSettings):
            seeded = (
                replace(self, grid=each) for each in variant_settings(self.grid, self.variants)
            )
            grids = {f"v{number}": each.grid_for(source) for number, each in enumerate(seeded)}
        if headers[0].is_labels:
            check_classes(headers[0], self.pool)
        variants = []
        for part, grid in grids.items():
            layers = layers_for(headers[0], grid)
            results = [result_header(headers[0], layers, self.pool)]
            if self.pair:
                results.append(self._labels_header(source, headers[1], layers, self.pair))
            variants.append(Variant(part, layers, tuple(results)))
        return variants

    def _labels_header(
        self, source: InputFile, labels: Header, layers: Layers, pair: PairSettings
    ) -> Header:
        if layers.by_plane:
            raise FracpoolError("labels need one grid for all planes; drop --like torch or -u FILE")
        try:
            check_classes(labels, pair.settings)
        except FracpoolError as error:
            raise FracpoolError(f"labels {self.labels_path(source)}: {error}") from error
        return result_header(labels, layers, pair.settings)

    def _formats(
        self, source: InputFile, variant: Variant, report: Report
    ) -> tuple[list[str], list[str]]:
        """Those of the image and of its labels. What they lose goes into the report."""
        result, colour = variant.headers[0], variant.headers[0].colour
        formats = result_formats(result, self.write)
        report.add(*losses(result, formats))
        is_shown = formats != ["npy"] and not (self.write.stretch or result.is_labels)
        if colour and colour.maximum and is_shown:
            report.warnings.append(
                f"its values only go up to {colour.maximum}, so the result will look dark; "
                "--stretch is for viewing"
            )
        if self.pair is None:
            return formats, []
        labels, path = variant.headers[1], self.labels_path(source)
        label_formats = _exact_formats(labels, self.write.formats)
        lost, _ = losses(labels, label_formats)
        report.add(f"labels {path}: {each}" for each in (*labels.origin.warnings, *lost))
        return formats, label_formats

    def _report_grid(self, header: Header, variants: Sequence[Layers], report: Report) -> None:
        layers = variants[0]
        facts = list(grid_report.grid_facts(layers))
        if self.seed_per_file:
            facts.append(f"derived from seed {self.details['seed']} and the path")
        coverage = percent(total_coverage(layers.of_plane()))
        report.lines.append(f"{', '.join(facts)}, coverage {coverage}")
        report.details |= {**grid_fields(layers), "grid": facts}
        report.details["backend"] = backend_name(header.dtype, self.pool.reduce)
        report.add(grid_report.grid_warnings(layers, header.layout), grid_report.grid_notes(layers))
        report.add(grid_report.repeated_variants(variants))
        grid_report.report_shift(header, variants, report)

    @property
    def _writes_mask(self) -> bool:
        return self.write.mask and self.pool.reduction.has_winner

    def _companions(self, part: str) -> list[Output]:
        found = [Output(kinds.MASK, "npy", part)] if self._writes_mask else []
        found += kinds.still_pictures(self.pictures, self._writes_mask, part)
        if self.weldon is not None:
            found.append(Output(kinds.WELDON, "npy", part))
            if self.write.mask and self.weldon.alpha is None:
                found.append(Output(kinds.WELDON_MASK, "npy", part))
        return found

    def _check_variants(self) -> None:
        count, write = self.variants, self.write
        if count is None:
            return
        if not 1 <= count <= _MOST_VARIANTS:
            raise UsageError(f"--variants {count} is out of range; give 1 to {_MOST_VARIANTS}")
        if isinstance(self.grid, GridSettings) and not self.grid.rule.is_random:
            raise UsageError(f"scheme {self.grid.rule.name} has one grid, so it has no --variants")
        if not self._has_seed:
            raise UsageError("--variants draws grids from a seed; drop -u and --load-grid")
        if write.file or write.save_grid:
            what = f"-o {write.file}" if write.file else f"--save-grid {write.save_grid}"
            way = "give -o a folder" if write.file else "each variant's seed is in the record"
            raise UsageError(f"{what} is one file, but --variants makes several; {way}")


def _split_pair(given: Given) -> tuple[Given, PairSettings | None]:
    """The options for the images, and for their labels: whatever picks or ignores a class."""
    if given.get("labels_from") is None:
        options.refuse(given, ["label_name", "orient"], "is for an image's mask; add --labels-from")
        return given, None
    reduce, nodata = given.get("reduce"), given.get("nodata")
    picks_classes = reduce is not None and REDUCTIONS[reduce].counts_values
    pair = PairSettings(
        given["labels_from"],
        given.get("label_name"),
        given["reduce"] if picks_classes else PoolSettings.reduce,
        given.get("priority"),
        nodata,
    )
    if given.get("labels"):
        return given, pair
    for_images = {
        **given,
        "priority": None,
        "reduce": None if picks_classes else reduce,
        "nodata": nodata if nodata == NO_NODATA else None,
    }
    return for_images, pair


def _labels_search(pair: PairSettings | None) -> PartnerSearch | None:
    if pair is None:
        return None
    if not os.path.isfile(pair.labels_from):
        advice = "--label-name and --root change"
        return PartnerSearch("--labels-from", pair.labels_from, "labels", advice, pair.label_name)
    if pair.label_name is not None:
        raise UsageError(f"--label-name finds masks in a folder, but {pair.labels_from} is a file")
    return None


def _exact_formats(labels: Header, asked: Sequence[str]) -> list[str]:
    """Those of the image's formats that hold its labels exactly, or else their own default."""
    found = []
    for name in asked:
        with suppress(FracpoolError):
            found += choose_formats(labels, [name], False)
    exact = [name for name in dict.fromkeys(found) if name not in ("jpg", "h")]
    return exact or choose_formats(labels, (), False)
