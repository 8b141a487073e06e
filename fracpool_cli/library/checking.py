"""Check someone's result against the right one."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from fracpool_cli.checking.comparison import Comparison
from fracpool_cli.engine.grids.planes import Layer
from fracpool_cli.library.arrays import array_image
from fracpool_cli.library.check_request import CheckRequest
from fracpool_cli.library.one_file import Path, input_file
from fracpool_cli.library.options import parse_keywords, refuse, warn
from fracpool_cli.library.requests import InputFile
from fracpool_cli.library.saving import write_settings
from fracpool_cli.library.tensors import plain_array
from fracpool_cli.library.weldon import ranking_settings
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
    is_file = isinstance(x, str | os.PathLike)
    if not is_file:
        refuse(given, _FOR_FILES, "is for reading a file, but x is an array")
        given.setdefault("layout", "NCHW" if given.get("k") is None else "NLC")
        given["labels"] = given.get("labels") or given.get("priority") is not None or None
    request = CheckRequest.of(given, write_settings(given), x, theirs, their_mask, grid)
    with ExitStack() as stack:
        if isinstance(x, str | os.PathLike):
            source = input_file(x, root, request)
            images = request.open(source, stack)
        else:
            source, read = InputFile("x", "x"), request.read
            image = array_image("x", x, given["layout"], read.nodata, read.labels)
            images = [image, *request.open_theirs(source, image.header, stack)]
        if ranks is not None:
            images[0] = replace(images[0], ranks=plain_array("rank_by", ranks))
        result = request.run(source, images, None)
    if request.write.save_grid:
        result.save_grid(
            request.write.save_grid,
            request.files_read(source) if is_file else request.shared_inputs,
        )
    warn(result.report.warnings)
    return result.comparison
