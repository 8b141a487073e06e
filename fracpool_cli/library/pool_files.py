"""Fractional pooling of a file, and its result."""

from __future__ import annotations

import copy
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.fractional.frameworks import nan_policy_like
from fracpool_cli.engine.grids.planes import Layer
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.gridfile import grid_fields, grid_json
from fracpool_cli.files.holding import losses
from fracpool_cli.files.staging import save_file
from fracpool_cli.image import Image
from fracpool_cli.library import saving
from fracpool_cli.library.one_file import FileResult, Path, input_file, run_on_file
from fracpool_cli.library.options import parse_keywords, warn
from fracpool_cli.library.pool_request import PoolRequest, Variant
from fracpool_cli.library.requests import InputFile, WorkFiles, for_ranking
from fracpool_cli.operations.buffers import Spill
from fracpool_cli.operations.grid_report import grid_facts
from fracpool_cli.operations.labels import vanished_classes
from fracpool_cli.operations.pool import PooledImage, is_fortran, pool_image, result_header
from fracpool_cli.operations.report import Report
from fracpool_cli.operations.rules import Rules, rules_for
from fracpool_cli.settings import outputs as kinds
from fracpool_cli.settings.options import OF_POOL
from fracpool_cli.settings.outputs import Output
from fracpool_cli.settings.pictures import PictureSettings

if TYPE_CHECKING:
    from fracpool_cli.library.drawing import Picture
    from fracpool_cli.operations.weldon import RankedBags
    from fracpool_cli.render.views import PoolView


def pool_file(
    path: Path,
    *,
    grid: Layer | Sequence[Layer] | None = None,
    root: Path | None = None,
    **options: Any,
) -> PoolResult:
    """Pool a file as `fracpool pool` does. The keywords are its flags' names.

    >>> import numpy as np
    >>> np.save("row.npy", [2, 4, 3, 1, 5, 2, 3])
    >>> result = pool_file("row.npy", output_size=5, random_u=0.3)
    >>> result.values.tolist(), result.mask.tolist()
    ([2, 4, 1, 5, 3], [0, 1, 3, 4, 6])

    A value may be the flag's text, as `ratio="sqrt2"`. `grid` takes the place of the options that
    make one. The mask is made unless `mask` is False, and `save` writes it if `mask` is True.
    """
    given = parse_keywords(options, OF_POOL)
    request = PoolRequest.of(given, saving.write_settings(given), grid).seeded(None)
    request = replace(request, keeps_mask=options.get("mask") is not False)
    source = input_file(path, root, request)
    result = run_on_file(request, source, request.run)
    if request.write.save_grid:
        content = grid_json(result._variants[0].pooled.layers)
        save_file(request.write.save_grid, content, request.files_read(source))
    return result


class _Pooled(NamedTuple):
    """What one variant gave."""

    part: str
    pooled: PooledImage
    image: Image
    labels: Image | None
    head: RankedBags | None


class PoolResult(FileResult[PoolRequest]):
    """What `pool_file` returns. Large arrays are read-only maps of temporary files."""

    def __init__(
        self,
        request: PoolRequest,
        source: InputFile,
        images: Sequence[Image],
        variants: Sequence[Variant],
        report: Report,
        work_files: WorkFiles,
    ) -> None:
        images = [image.held_whole() for image in images] if variants[1:] else images
        super().__init__(request, source, images)
        self.shape = variants[0].headers[0].shape
        self.report.include(report)
        rules = [rules_for(self._images[0], request.pool, request.read, request.grid)]
        if request.pair:
            settings, read = request.pair.settings, request.label_reading
            rules.append(rules_for(self._images[1], settings, read, request.grid))
            self.report.details["labels_input"] = request.labels_path(source)
        self._variants = [self._pool(variant, rules, work_files) for variant in variants]
        self.report.settings["nan_policy"] = nan_policy_like(request.grid.like, rules[0].settings)
        if request.variants:
            fields = [grid_fields(variant.layers) for variant in variants]
            self.report.details["variants"] = fields

    @property
    def values(self) -> Array:
        return self._variants[0].pooled.arrays.values

    @property
    def mask(self) -> Array | None:
        """Each winner's flat index in its plane of the input. None for a mean or a sum."""
        return self._variants[0].pooled.arrays.mask

    @property
    def grid(self) -> Any:
        """The `Grid`, or with several layers a tuple of them."""
        grids = self._variants[0].pooled.layers.grids
        return grids[0] if len(grids) == 1 else grids

    @property
    def labels(self) -> Array | None:
        """With `labels_from`, the image's labels on the same grid."""
        labels = self._variants[0].labels
        return None if labels is None else labels.whole()

    @property
    def weldon(self) -> Array | None:
        """With `weldon_k`, the Weldon pooling of `values`."""
        head = self._variants[0].head
        return None if head is None else head.values

    @property
    def variants(self) -> tuple[PoolResult, ...]:
        """With `variants`, a result for each. This one has the first's values."""
        return tuple(map(self._alone, self._variants))

    def save(self, path: Path) -> None:
        """Write what `-o path` writes, and warn of what that format loses."""
        super().save(path)
        formats = saving.to_one_file(self._request.write, os.fspath(path)).formats
        lost, _ = losses(self._variants[0].image.header, formats)
        warn(lost)

    def draw(self, **look: Any) -> Picture:
        """The overlay. The keywords are `zoom`, `value_range`, `bare` and `show_channel`."""
        from fracpool_cli.library.drawing import Picture, look_from

        view = self._view(self._variants, look_from(look, self._request.pictures))
        return Picture(view, self._inputs)

    def __repr__(self) -> str:
        return f"<PoolResult of {self._source.title}, shape {self.shape}>"

    def write_output(self, output: Output, file: BinaryIO, name: str) -> None:
        own = [each for each in self._variants if each.part == output.part] or self._variants
        _, pooled, image, labels, head = own[0]
        source, fortran = pooled.source.header, is_fortran(pooled.source)
        if output == kinds.GRID_FILE:
            file.write(grid_json(pooled.layers))
        elif output.kind == kinds.POOLED and output.extension == "h":
            _write_c_header(file, name, pooled)
        elif output.kind == kinds.POOLED:
            saving.write_result(file, output.extension, image, self._request.write.stretch, fortran)
        elif output.kind == kinds.LABELS and labels is not None:
            saving.write_result(file, output.extension, labels, False, is_fortran(self._images[1]))
        elif output.extension != "npy":
            saving.write_picture(file, output, self._view(own, self._request.pictures))
        elif output.kind == kinds.MASK and pooled.arrays.mask is not None:
            saving.write_array(file, pooled.arrays.mask, source, fortran)
        else:
            assert head is not None and head.mask is not None
            saving.write_array(
                file, head.values if output.kind == kinds.WELDON else head.mask, source
            )

    def _pool(self, variant: Variant, rules: Sequence[Rules], work_files: WorkFiles) -> _Pooled:
        request, (part, layers, headers) = self._request, variant
        spill = partial(_work_file, work_files, part, "")
        pooled = pool_image(self._images[0], layers, rules[0], request.needs_mask, spill)
        image = pooled.as_image(headers[0])
        self.report.add([*pooled.warnings, *_vanished(pooled, image)], pooled.notes)
        if companions := self._images[0].companions:
            others = [self._companion(each, variant, work_files) for each in companions]
            image = replace(image, companions=tuple(others))
        labels = None
        if request.pair:
            path = request.labels_path(self._source)
            own_spill = partial(_work_file, work_files, part, kinds.LABELS)
            try:
                classes = pool_image(self._images[1], layers, rules[1], False, own_spill)
            except FracpoolError as error:
                raise FracpoolError(f"labels {path}: {error}") from error
            labels = classes.as_image(headers[1])
            self.report.add(f"labels {path}: {each}" for each in _vanished(classes, labels))
        return _Pooled(part, pooled, image, labels, self._weldon_of_pooled(pooled, image, spill))

    def _companion(self, image: Image, variant: Variant, work_files: WorkFiles) -> Image:
        """A further variable of the file, on the same grid."""
        request, layers = self._request, variant.layers
        rules = rules_for(image, request.pool, request.read, request.grid)
        spill = partial(_work_file, work_files, variant.part, "variable")
        pooled = pool_image(image, layers, rules, False, spill)
        return pooled.as_image(result_header(image.header, layers, request.pool))

    def _weldon_of_pooled(
        self, pooled: PooledImage, image: Image, spill: Spill
    ) -> RankedBags | None:
        """Weldon pooling of a pooled map. Its mask points into the input, if it can be traced."""
        if self._request.weldon is None:
            return None
        from fracpool_cli.operations.weldon import instances_of, rank_bags

        with ExitStack() as stack:
            real, alpha = for_ranking(image, stack), pooled.rules.statistics.alpha
            instances = instances_of(real, self._request.weldon, alpha)
            head = rank_bags(instances, real.header, True, spill, pooled.arrays.mask)
        self.report.details["weldon_shape"] = list(head.values.shape)
        return head

    def _view(self, variants: Sequence[_Pooled], look: PictureSettings) -> PoolView:
        from fracpool_cli.operations.views import pool_view

        title, index_page = self._source.title, self._source.index_page
        heads = [each.head for each in variants if each.head is not None]
        pooled = [each.pooled for each in variants]
        view = pool_view(self._images[0], title, pooled, look, heads, index_page=index_page)
        return replace(view, heads_are_scaled=bool(heads) and variants[0].image.header.is_scaled)

    def _alone(self, variant: _Pooled) -> PoolResult:
        """One variant, as a result that can be saved by itself."""
        result = copy.copy(self)
        result._variants = [variant._replace(part="")]
        result._request = replace(self._request, variants=None)
        return result


def _work_file(work_files: WorkFiles, part: str, of: str, kind: str) -> BinaryIO:
    """`of` says whose values are pooled, where they are not the input's own."""
    if of:
        kind = of if kind == kinds.POOLED else f"{of} {kind}"
    return work_files(Output(kind, "npy", part))


def _vanished(pooled: PooledImage, result: Image) -> list[str]:
    layout, settings, statistics = pooled.rules
    if statistics.class_counts is None:
        return []
    return vanished_classes(statistics.class_counts, result, layout, settings)


def _write_c_header(file: BinaryIO, name: str, pooled: PooledImage) -> None:
    from fracpool_cli.files.codecs.c_header import write_vector

    write_vector(
        file,
        name=name,
        x=pooled.source.whole(),
        layout=pooled.source.header.layout,
        layers=pooled.layers.grids,
        values=pooled.arrays.values,
        mask=pooled.arrays.mask,
        facts=grid_facts(pooled.layers),
    )
