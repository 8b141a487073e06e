"""The grids for one input, and what a user should know about them."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from fracpool_cli.engine.arrays.layouts import axis_names, size_text
from fracpool_cli.engine.grid import Grid, axes_of
from fracpool_cli.engine.grids.layers import (
    Layers,
    plane_layers,
)
from fracpool_cli.engine.grids.sizes import seed_matters
from fracpool_cli.engine.grids.trace import percent, total_coverage
from fracpool_cli.errors import FracpoolError, UsageError
from fracpool_cli.files.gridfile import grid_document
from fracpool_cli.settings.grids import GridSettings


class Stack(NamedTuple):
    """Layers, and the settings that made them unless they come from a file."""

    layering: Layers
    settings: GridSettings | None = None
    letters: str | None = None

    @property
    def like(self) -> str | None:
        return self.layering.like

    @property
    def layers(self) -> tuple[Grid, ...]:
        """The first plane's, which have the sizes of all."""
        return self.layering.of_plane()

    @property
    def origin(self) -> dict[str, object]:
        """For records and grid files. With several layers, `random_u` has a list for each."""
        us = [list(g.random_u) for g in self.layering.grids if isinstance(g, Grid) and g.random_u]
        return {
            "scheme": self.settings and self.settings.rule.name,
            "seed": self.layers[0].seed,
            "random_u": (us[0] if len(us) == 1 else us) or None,
            "coverage": total_coverage(self.layers),
        }

    @property
    def facts(self) -> tuple[str, ...]:
        """How the grid was made, as phrases for a caption or a summary."""
        if self.settings is None:
            return ("grid from a file", *[f"like {self.like}"] * bool(self.like))
        return replace(self.layering, settings=self.settings).facts

    def as_json(self) -> bytes:
        made = self.settings and {
            "kernel_size": self.settings.kernel_size,
            "overlap": self.settings.overlap,
        }
        origin = self.origin | (made or {}) | ({"like": self.like} if self.like else {})
        return json.dumps(grid_document(self.layering.grids, origin)).encode() + b"\n"

    def warnings(self) -> list[str]:
        found = list(self.layering.warnings)
        size, settings = self.layers[0].input_size, self.settings
        if (coverage := total_coverage(self.layers)) < 1:
            found.append(
                f"coverage is {percent(coverage)}: the rest of the input lies in no window and is "
                "never looked at"
                + ("" if self.like else "; disjoint windows of scheme paddle cover all of it")
            )
        if settings and (settings.kernel_size or settings.overlap) and not self.like:
            names = axis_names(self.letters or len(size))
            copied = [
                n for a, n in enumerate(names) if any(axes_of(g)[a].copies for g in self.layers)
            ]
            if copied:
                what = "overlap" if settings.overlap else "kernel size"
                found.append(
                    f"{' and '.join(copied)} copied, as the size is kept: no {what} applies"
                )
        if settings and (hint := _swap_hint(size, settings)):
            found.append(hint)
        return found

    def notes(self) -> list[str]:
        if self.settings is None or seed_matters(self.layers, self.settings):
            return []
        what = "u" if self.layers[0].seed is None else "the seed"
        return [f"{what} does not matter here, as all steps are equal"]


def make_stack(size: Sequence[int], settings: GridSettings) -> Stack:
    """The grids of one plane of float32."""
    if settings.u_file is not None:
        raise UsageError(f"-u {settings.u_file} has a u for each plane of an input; give one u")
    with hinting(size, settings):
        made = plane_layers(size, settings)
    return Stack(made, settings)


@contextmanager
def hinting(size: Sequence[int], settings: GridSettings) -> Iterator[None]:
    try:
        yield
    except FracpoolError as error:
        if hint := _swap_hint(size, settings):
            raise FracpoolError(f"{error}; {hint}") from error
        raise


def _swap_hint(size: Sequence[int], settings: GridSettings) -> str | None:
    wanted = [m for m in settings.output_size or () if m]
    if len(size) != 2 or len(wanted) != 2:
        return None
    shape, given = math.log(size[0] / size[1]), math.log(wanted[0] / wanted[1])
    if shape * given >= 0 or abs(shape + given) > 0.3 or wanted[1] > size[0] or wanted[0] > size[1]:
        return None
    return (
        f"sizes are height first, so {size_text(wanted)} turns this {size_text(size)} input on "
        f"its side; did you mean {size_text(wanted[::-1])}?"
    )
