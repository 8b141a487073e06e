"""`pool_file` and `weldon_file`: the commands for one file, and their results."""

from __future__ import annotations

import os
import tempfile
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

from fracpool_cli.disk.staging import save_file
from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.grid import Layer
from fracpool_cli.engine.grids.layers import grid_json
from fracpool_cli.errors import FracpoolError, UsageError, prefixed
from fracpool_cli.files.writing import describe_losses
from fracpool_cli.library.arrays import plain_array
from fracpool_cli.library.options import parse_keywords, warn
from fracpool_cli.library.weldon import is_array_of_ranks
from fracpool_cli.operations.operation import InputFile, Operation, Plan
from fracpool_cli.operations.outputs import save_outputs, write_settings
from fracpool_cli.operations.pool import PooledFile, PoolOperation
from fracpool_cli.operations.record import Record, bag_messages
from fracpool_cli.operations.weldon import RankedFile, WeldonOperation
from fracpool_cli.settings.options import OF_POOL, OF_WELDON

if TYPE_CHECKING:
    from fracpool_cli.library.drawing import Picture

Path = str | os.PathLike[str]
Result = TypeVar("Result")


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
    operation = PoolOperation.of(given, write_settings(given), grid).seeded(None)
    operation = replace(operation, keeps_mask=options.get("mask") is not False)
    pooled, plan, record, inputs = _run_on_file(operation, path, root)
    if operation.write.save_grid:
        save_file(operation.write.save_grid, grid_json(pooled.layers), inputs)
    return PoolResult(pooled, plan, record, inputs)


def weldon_file(path: Path, k: float, *, root: Path | None = None, **options: Any) -> WeldonResult:
    """Rank a file's instances as `fracpool weldon` does. The keywords are its flags' names.

    >>> import numpy as np
    >>> np.save("scores.npy", [0.2, 0.9, 0.4])
    >>> result = weldon_file("scores.npy", 1)
    >>> result.values.tolist(), result.mask.tolist()
    ([[0.9, 0.2]], [[1, 0]])

    `rank_by` may also be an array with a number for each instance, and `names` a list. Of a file's
    named bags, one that fails is left out with a `UserWarning`.
    """
    if "weldon_k" in options:
        raise UsageError("k and weldon_k are one option; give only k")
    ranks = options.pop("rank_by") if is_array_of_ranks(options.get("rank_by")) else None
    is_file = isinstance(options.get("names"), str | os.PathLike)
    names = None if is_file else options.pop("names", None)
    given = parse_keywords({**options, "weldon_k": k}, OF_WELDON)
    operation = WeldonOperation.of(given, write_settings(given))
    if ranks is not None:
        weldon = replace(operation.weldon, rank_by="rank_by")
        operation = replace(operation, weldon=weldon, ranks=plain_array("rank_by", ranks))
    if names is not None:
        from fracpool_cli.library.drawing import channel_names_from

        operation = replace(operation, names=channel_names_from(names))
    ranked, plan, record, inputs = _run_on_file(operation, path, root)
    warnings, failures = bag_messages(record)
    left_out = [f"bag {name} is left out: {cause}" for name, cause in failures]
    record.add([*(f"bag {name}: {warning}" for name, warning in warnings), *left_out])
    warn(left_out)
    return WeldonResult(ranked, plan, record, inputs)


class PoolResult:
    """What `pool_file` returns. Large arrays are read-only maps of temporary files."""

    def __init__(self, pooled: PooledFile, plan: Plan, record: Record, inputs: list[str]) -> None:
        self._pooled, self._plan, self._record, self._inputs = pooled, plan, record, inputs

    @property
    def values(self) -> Array:
        """The pooled array."""
        return self._pooled.first.arrays.values

    @property
    def mask(self) -> Array | None:
        """Each winner's flat index in its plane of the input. None for a mean or a sum."""
        return self._pooled.first.arrays.mask

    @property
    def grid(self) -> Any:
        """The `Grid`, or with several layers a tuple of them."""
        grids = self._pooled.layers.grids
        return grids[0] if len(grids) == 1 else grids

    @property
    def warnings(self) -> list[str]:
        """The messages that the command would show."""
        return self._record.warnings

    @property
    def labels(self) -> Array | None:
        """With `labels_from`, the image's labels on the same grid."""
        labels = self._pooled.first.labels
        return None if labels is None else labels.arrays.values

    @property
    def weldon(self) -> Array | None:
        """With `weldon_k`, the Weldon pooling of `values`."""
        ranked = self._pooled.first.weldon
        return None if ranked is None else ranked.values

    @property
    def variants(self) -> tuple[PoolResult, ...]:
        """With `variants`, a result for each. This one has the first's values."""
        operation, source, variants = self._pooled
        alone = replace(operation, variants=None)
        files = (PooledFile(alone, source, {"": each}) for each in variants.values())
        return tuple(PoolResult(each, self._plan, self._record, self._inputs) for each in files)

    def save(self, path: Path) -> None:
        """Write what `-o path` writes, and warn of what that format loses."""
        operation = self._pooled.operation.with_output_file(os.fspath(path))
        plan = operation.plan(self._plan.source, self._plan.images)
        save_outputs(self._pooled, plan.outputs, os.fspath(path), self._inputs)
        lost, _ = describe_losses(self._pooled.first.result.header, operation.write.formats)
        warn(lost)

    def draw(self, **look: Any) -> Picture:
        """Draw the overlay. The keywords are `zoom`, `value_range`, `bare` and `show_channel`."""
        from fracpool_cli.library.drawing import Picture, look_from

        view = self._pooled.view("", look_from(look, self._pooled.operation.pictures))
        return Picture(view, self._inputs)

    def __repr__(self) -> str:
        return f"<PoolResult of {self._plan.source.title}, shape {self.values.shape}>"


class WeldonResult:
    """What `weldon_file` returns."""

    grid = None
    """Weldon pooling has no windows."""

    def __init__(self, ranked: RankedFile, plan: Plan, record: Record, inputs: list[str]) -> None:
        self._ranked, self._plan, self._record, self._inputs = ranked, plan, record, inputs

    @property
    def values(self) -> Array:
        """`[N, C * (k + k_low)]`, or with `score` `[N, C]`."""
        return self._ranked.ranked.values

    @property
    def mask(self) -> Array | None:
        """`[N, C * (k + k_low)]`: each instance's flat index. For scores, those behind them."""
        return self._ranked.ranked.mask

    @property
    def warnings(self) -> list[str]:
        """The messages that the command would show."""
        return self._record.warnings

    @property
    def bags(self) -> list[str]:
        """The name of each row, with `group_by` or a pattern for `key`."""
        return self._ranked.row_names

    @property
    def top(self) -> Any:
        """With `top`, the first bag's best channels: `channel`, `name`, `score` and `boxes`."""
        return self._record.details.get("top")

    def save(self, path: Path) -> None:
        """Write what `-o path` writes: the result, and beside it the companions asked for."""
        operation = self._ranked.operation.with_output_file(os.fspath(path))
        plan = operation.plan(self._plan.source, self._plan.images)
        save_outputs(self._ranked, plan.outputs, os.fspath(path), self._inputs)

    def draw(self, bag: str | None = None, **look: Any) -> Picture:
        """Draw the overlay of the first bag, or of the one so named. See `PoolResult.draw`."""
        from fracpool_cli.library.drawing import Picture, look_from

        settings = look_from(look, self._ranked.operation.pictures)
        for each in self._ranked.bags.values():
            if bag in (None, each.image.bag_name):
                return Picture(self._ranked.view_of(each, settings), self._inputs)
            if bag in each.row_names:
                row = each.row(each.row_names.index(bag))
                return Picture(self._ranked.view_of(row, settings), self._inputs)
        raise FracpoolError(f"there is no bag {bag!r}; `bags` lists their names")

    def __repr__(self) -> str:
        return f"<WeldonResult of {self._plan.source.title}, shape {self.values.shape}>"


def input_file(path: Path, root: Path | None, operation: Operation[Any]) -> InputFile:
    """The input as the command would find it, with its partner."""
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"the path must be text or a Path, not {type(path).__name__}")
    path = os.fspath(path)
    relative = os.path.basename(path) if root is None else os.path.relpath(path, root)
    if relative.split(os.sep)[0] == os.pardir:
        raise UsageError(f"{path} is not below root {root}; give a root that holds it")
    search = operation.partner_search
    return InputFile(path, relative, search.find(path, relative) if search else None)


def _run_on_file(
    operation: Operation[Result], path: Path, root: Path | None
) -> tuple[Result, Plan, Record, list[str]]:
    """Open, plan and run. Also returns the absolute paths that a later `save` must not replace.

    A small input is held and its file closed. A large one stays open as long as the record.
    """
    source = input_file(path, root, operation)
    with ExitStack() as inputs, ExitStack() as work, prefixed(f"{source.path}: "):

        def work_file(part: str, kind: str) -> BinaryIO:
            return work.enter_context(tempfile.TemporaryFile())

        images = operation.open(source, inputs)
        plan = operation.plan(source, images)
        record = Record(warnings=list(images[0].header.origin.warnings))
        if is_small := all(image.order is None for image in images):
            plan = plan._replace(images=[image.held_whole() for image in images])
        result = operation.run(plan, work_file, record)
        if not is_small:
            weakref.finalize(record, inputs.pop_all().close)
    return result, plan, record, list(map(os.path.abspath, operation.files_read(source)))
