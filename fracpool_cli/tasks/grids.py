"""The grids for one input, and what a user should know about them."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.layouts import axis_names, pooled_letters, pooled_size, size_text
from fracpool_cli.engine.grid import Grid, axes_of
from fracpool_cli.engine.grids.sizes import make_layers, seed_matters
from fracpool_cli.engine.grids.trace import percent, total_coverage
from fracpool_cli.errors import FracpoolError, UsageError
from fracpool_cli.files.gridfile import grid_document, load_grids
from fracpool_cli.image import Header
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.recorded import A_GROUP, UNRECORDED
from fracpool_cli.tasks.record import Record


class Stack(NamedTuple):
    """Layers, and the settings that made them unless they come from a file."""

    layers: tuple[Grid, ...]
    settings: GridSettings | None = None
    letters: str | None = None

    @property
    def origin(self) -> dict[str, object]:
        """For records and grid files. With several layers, `random_u` has a list for each."""
        us = [list(grid.random_u) for grid in self.layers if grid.random_u]
        return {
            "scheme": self.settings and self.settings.scheme,
            "seed": self.layers[0].seed,
            "random_u": (us[0] if len(us) == 1 else us) or None,
            "coverage": total_coverage(self.layers),
        }

    @property
    def facts(self) -> tuple[str, ...]:
        """How the grid was made, as phrases for a caption or a summary."""
        if self.settings is None:
            return ("grid from a file",)
        first, kernel = self.layers[0], self.settings.kernel_size
        us = first.random_u or ()
        u_text = ", ".join(map(str, us[:1] if len(set(us)) == 1 else us))
        phrases = {
            f"scheme {self.settings.scheme}": True,
            f"kernel {size_text(kernel or ())}": kernel,
            "overlapping": self.settings.overlap,
            f"{len(self.layers)} layers": len(self.layers) > 1,
            f"seed {first.seed}": first.seed is not None,
            f"u {u_text}": us and (len(self.layers) == 1 or first.seed is None),
        }
        return tuple(phrase for phrase, applies in phrases.items() if applies)

    def as_json(self) -> bytes:
        made = self.settings and {
            "kernel_size": self.settings.kernel_size,
            "overlap": self.settings.overlap,
        }
        return json.dumps(grid_document(self.layers, self.origin | (made or {}))).encode() + b"\n"

    def warnings(self) -> list[str]:
        found = []
        size, settings = self.layers[0].input_size, self.settings
        if (coverage := total_coverage(self.layers)) < 1:
            found.append(
                f"coverage is {percent(coverage)}: the rest of the input lies in no window and is "
                "never looked at; disjoint windows of scheme paddle cover all of it"
            )
        if settings and (settings.kernel_size or settings.overlap):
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


@dataclass(frozen=True)
class GridSource:
    """Where a task's grids come from: settings, or the layers of a grid file."""

    settings: GridSettings | None = field(metadata=A_GROUP)
    load_grid: str | None = None
    seed_per_file: bool = False
    layers: tuple[Grid, ...] = field(default=(), metadata=UNRECORDED)

    @classmethod
    def of(cls, settings: GridSettings, load_grid: str | None, seed_per_file: bool) -> GridSource:
        if seed_per_file and settings.random_u is not None:
            raise UsageError("-u fixes the grid, so --seed-per-file would have no effect")
        if load_grid is None:
            return cls(settings, None, seed_per_file)
        return cls(None, load_grid, layers=load_grids(load_grid))

    def seeded(self, earlier: int | None) -> GridSource:
        return replace(self, settings=self.settings and self.settings.seeded(earlier))

    @property
    def files(self) -> tuple[str, ...]:
        return (self.load_grid,) if self.load_grid else ()

    @property
    def details(self) -> dict[str, object]:
        """A record's fields before its input's size is known."""
        names = ("scheme", "seed", "random_u", "coverage")
        return {name: getattr(self.settings, name, None) for name in names}

    @property
    def phrases(self) -> tuple[str, ...]:
        given = [
            f"{name} {v}" for name in ("scheme", "seed") if (v := self.details[name]) is not None
        ]
        return (*given, *["a grid for each file"] * self.seed_per_file)

    def stack(self, header: Header, mirror: str) -> Stack:
        if self.settings is None:
            return Stack(self.layers)
        settings = for_file(self.settings, mirror) if self.seed_per_file else self.settings
        size, letters = pooled_size(header.shape, header.layout), pooled_letters(header.layout)
        return make_stack(size, settings, letters, header.dtype == np.float64)

    def report(self, stack: Stack, record: Record) -> None:
        facts = list(stack.facts)
        if self.seed_per_file and self.settings:
            facts.append(f"derived from seed {self.settings.seed} and the path")
        record.details |= {**stack.origin, "grid": facts}
        record.lines.append(f"{', '.join(facts)}, coverage {percent(total_coverage(stack.layers))}")
        record.warnings += stack.warnings()
        record.notes += stack.notes()


def make_stack(
    size: Sequence[int], settings: GridSettings, letters: str | None = None, double: bool = False
) -> Stack:
    try:
        return Stack(make_layers(size, settings, letters=letters, double=double), settings, letters)
    except FracpoolError as error:
        if hint := _swap_hint(size, settings):
            raise FracpoolError(f"{error}; {hint}") from error
        raise


def for_file(settings: GridSettings, mirror: str) -> GridSettings:
    """The settings with a file's own seed. Stored results depend on this staying as it is."""
    import hashlib
    import unicodedata

    name = unicodedata.normalize("NFC", mirror.replace(os.sep, "/"))
    digest = hashlib.sha256(f"{settings.seed}:{name}".encode(errors="surrogateescape")).digest()
    return replace(settings, seed=int.from_bytes(digest[:6]))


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
