"""Check someone's result against the right one."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from fracpool_cli.checking.comparison import Comparison
from fracpool_cli.disk.staging import save_file
from fracpool_cli.engine.grid import Layer
from fracpool_cli.engine.grids.layers import grid_json
from fracpool_cli.image import Axis, Header, Image, Origin
from fracpool_cli.library.arrays import array_image, image_of, plain_array, split_masked
from fracpool_cli.library.files import Path, input_file
from fracpool_cli.library.options import parse_keywords, warn
from fracpool_cli.library.weldon import ragged_bags, ranking_settings
from fracpool_cli.operations.check import CheckOperation
from fracpool_cli.operations.operation import InputFile
from fracpool_cli.operations.outputs import write_settings
from fracpool_cli.operations.record import Record
from fracpool_cli.settings.building import refuse
from fracpool_cli.settings.options import OF_CHECK, PICTURES, READING

_FOR_FILES = [
    *(option.field for option in READING if option.field not in ("labels", "nodata", "layout")),
    *("group_by", "valid", "seed_per_file"),
]


def check(
    x: ArrayLike | Path,
    theirs: ArrayLike | Path,
    their_mask: ArrayLike | Path | None = None,
    *,
    k: float | None = None,
    data_format: str | None = None,
    grid: Layer | Sequence[Layer] | None = None,
    root: Path | None = None,
    **options: Any,
) -> Comparison:
    """Compare `theirs` with what pooling `x` gives, and say where and why they differ.

    >>> found = check([-2, -4, 3, 1], [0, 3], random_u=0.5, data_format="L")
    >>> found.agree, found.causes
    (False, ['zero-start'])

    Each of the three is an array or a path. The keywords are the flags of `fracpool check`: `rtol`,
    `atol`, and all that change the result of `pool_file` or, with `k`, of `weldon_file`. `alpha`
    implies `score`. Without `random_u`, `seed` or `grid`, the grid is inferred. For an array,
    `data_format` is "NCHW", or with `k` "NLC", unless it is given.
    """
    options, ranks = {"weldon_k": k, "layout": data_format, **options}, None
    if options["weldon_k"] is not None and options.get("rank_by") is not None:
        ranking, ranks = ranking_settings({"weldon_k": 1, "rank_by": options["rank_by"]})
        options["rank_by"] = ranking.rank_by
    given = parse_keywords(options, OF_CHECK)
    refuse(given, (option.field for option in PICTURES), "is for the command; here, use draw")
    if given.get("alpha") is not None and given.get("k") is not None:
        given["score"] = True
        if 0 in (given["k"], given.get("k_low")):
            del given["alpha"]
    if not isinstance(x, str | os.PathLike):
        refuse(given, _FOR_FILES, "is for reading a file, but x is an array")
        given.setdefault("layout", "NCHW" if given.get("k") is None else "NLC")
        given["labels"] = given.get("labels") or given.get("priority") is not None or None
    path = os.fspath(x) if isinstance(x, str | os.PathLike) else None
    if their_mask is not None and not isinstance(their_mask, str | os.PathLike):
        their_mask = plain_array("their_mask", their_mask, masked_as=-1)
    mask = None if their_mask is None else _path_or_image("their mask", their_mask)
    write, record = write_settings(given), Record()
    operation = CheckOperation.of(
        given, write, path, _path_or_image("their result", theirs), mask, grid
    )
    with ExitStack() as stack:
        if path is None:
            source, inputs = InputFile("x", "x"), list(operation.shared_inputs)
            image = _input_image(x, ranks, operation)
            images = [image, *operation.open_theirs(source, image.header, stack)]
        else:
            source = input_file(path, root, operation)
            images, inputs = operation.open(source, stack), operation.files_read(source)
            images[0] = _with_ranks(images[0], ranks)
        checked = operation.run(operation.plan(source, images), None, record)
    if write.save_grid:
        save_file(write.save_grid, grid_json(checked.layers), inputs)
    warn(record.warnings)
    return checked.comparison


def _input_image(x: Any, ranks: Any, operation: CheckOperation) -> Image:
    """An array as an image. Bags of different lengths become its companions."""
    read = operation.read
    assert read.layout is not None
    bags = ragged_bags(x, read.layout, ranks) if operation.weldon else None
    if bags is None:
        return _with_ranks(array_image("x", x, read.layout, read.nodata, read.labels), ranks)
    images = [
        replace(
            _with_ranks(image_of(values, masked, read.layout[1:], read.nodata), own),
            bag_name=str(number),
        )
        for number, (values, masked, own) in enumerate(bags)
    ]
    return replace(images[0], companions=tuple(images))


def _with_ranks(image: Image, ranks: Any) -> Image:
    return image if ranks is None else replace(image, ranks=plain_array("rank_by", ranks))


def _path_or_image(name: str, given: Any) -> str | Image:
    """A path as text, or an array as an image whose axes have no names."""
    if isinstance(given, str | os.PathLike):
        return os.fspath(given)
    values, masked = split_masked(name, given)
    header = Header(tuple(map(Axis, values.shape)), values.dtype, Origin("array"))
    return Image(header, values.__getitem__, invalid=None if masked is None else masked.__getitem__)
