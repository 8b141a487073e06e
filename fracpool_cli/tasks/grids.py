"""The grids for one input, and what a user should know about them."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import axis_names, pooled_letters, pooled_size, size_text
from fracpool_cli.engine.grid import Grid, axes_of
from fracpool_cli.engine.grids.layering import (
    Layering,
    given_layering,
    make_layering,
    plane_layering,
)
from fracpool_cli.engine.grids.planes import Layer
from fracpool_cli.engine.grids.sizes import seed_matters
from fracpool_cli.engine.grids.trace import percent, total_coverage
from fracpool_cli.errors import FracpoolError, UsageError
from fracpool_cli.files.gridfile import grid_document, load_grids
from fracpool_cli.files.reading import open_image
from fracpool_cli.image import Header
from fracpool_cli.settings.files import ReadSettings
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.recorded import A_GROUP, UNRECORDED
from fracpool_cli.tasks.record import Record


class Stack(NamedTuple):
    """Layers, and the settings that made them unless they come from a file."""

    all_planes: tuple[Layer, ...]
    settings: GridSettings | None = None
    letters: str | None = None
    like: str | None = None
    departures: tuple[str, ...] = ()

    @property
    def layering(self) -> Layering:
        """What the engine pools by."""
        return Layering(self.all_planes, self.like)

    @property
    def layers(self) -> tuple[Grid, ...]:
        """The first plane's, which have the sizes of all."""
        return self.layering.of_plane()

    @property
    def origin(self) -> dict[str, object]:
        """For records and grid files. With several layers, `random_u` has a list for each."""
        us = [list(g.random_u) for g in self.all_planes if isinstance(g, Grid) and g.random_u]
        return {
            "scheme": self.settings and self.settings.scheme,
            "seed": self.layers[0].seed,
            "random_u": (us[0] if len(us) == 1 else us) or None,
            "coverage": total_coverage(self.layers),
        }

    @property
    def facts(self) -> tuple[str, ...]:
        """How the grid was made, as phrases for a caption or a summary."""
        by_plane = self.layering.by_plane
        if self.settings is None:
            return ("grid from a file", *[f"like {self.like}"] * bool(self.like))
        first, kernel = self.layers[0], self.settings.kernel_size
        us = () if by_plane else first.random_u or ()
        drawn = self.like and first.seed is not None
        u_text = ", ".join(
            f"{u:.8g}" if drawn else str(u) for u in (us if len(set(us)) > 1 else us[:1])
        )
        phrases = {
            f"scheme {self.settings.scheme}": True,
            f"like {self.like}": self.like,
            f"kernel {size_text(kernel or ())}": kernel,
            "overlapping": self.settings.overlap,
            f"{len(self.layers)} layers": len(self.layers) > 1,
            f"seed {first.seed}": first.seed is not None,
            f"global seed {self.settings.global_seed}": self.settings.global_seed is not None,
            f"skip {self.settings.skip}": self.settings.skip,
            "a grid for each plane": by_plane,
            f"u {u_text}": us and (len(self.layers) == 1 or first.seed is None),
        }
        return tuple(phrase for phrase, applies in phrases.items() if applies)

    def as_json(self) -> bytes:
        made = self.settings and {
            "kernel_size": self.settings.kernel_size,
            "overlap": self.settings.overlap,
        }
        origin = self.origin | (made or {}) | ({"like": self.like} if self.like else {})
        return json.dumps(grid_document(self.all_planes, origin)).encode() + b"\n"

    def warnings(self) -> list[str]:
        found = list(self.departures)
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


@dataclass(frozen=True)
class GridSource:
    """Where a task's grids come from: settings, or the layers of a grid file."""

    settings: GridSettings | None = field(metadata=A_GROUP)
    load_grid: str | None = None
    seed_per_file: bool = False
    like: str | None = None
    layers: tuple[Layer, ...] = field(default=(), metadata=UNRECORDED)
    samples: Array | None = field(default=None, metadata=UNRECORDED, compare=False)

    @classmethod
    def of(
        cls,
        settings: GridSettings,
        load_grid: str | None,
        seed_per_file: bool,
        like: str | None = None,
    ) -> GridSource:
        """`like` is for a grid file, whose windows no settings describe."""
        if seed_per_file and settings.fixed and settings.seed is None:
            raise UsageError("-u fixes the grid, so --seed-per-file would have no effect")
        if load_grid is not None:
            return cls(None, load_grid, like=like, layers=load_grids(load_grid))
        samples = None if settings.u_file is None else _read_samples(settings.u_file)
        return cls(settings, None, seed_per_file, settings.like, samples=samples)

    def seeded(self, earlier: int | None) -> GridSource:
        return replace(self, settings=self.settings and self.settings.seeded(earlier))

    @property
    def files(self) -> tuple[str, ...]:
        path = self.settings.u_file if self.settings else self.load_grid
        return (path,) if path else ()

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
        return (
            *given,
            *[f"like {self.like}"] * bool(self.like),
            *["a grid for each file"] * self.seed_per_file,
        )

    def stack(self, header: Header, mirror: str) -> Stack:
        if self.settings is None:
            given_layering(self.layers, header.shape, header.layout)
            return Stack(self.layers, like=self.like)
        settings = for_file(self.settings, mirror) if self.seed_per_file else self.settings
        settings = in_file_order(settings, header)
        size, letters = pooled_size(header.shape, header.layout), pooled_letters(header.layout)
        with _hinting(size, settings):
            made = make_layering(header.shape, header.layout, header.dtype, settings, self.samples)
        return Stack(made.layers, settings, letters, made.like, made.departures)

    def report(self, stack: Stack, record: Record) -> None:
        facts = list(stack.facts)
        if self.seed_per_file and self.settings:
            facts.append(f"derived from seed {self.settings.seed} and the path")
        record.details |= {**stack.origin, "grid": facts}
        record.lines.append(f"{', '.join(facts)}, coverage {percent(total_coverage(stack.layers))}")
        record.warnings += stack.warnings()
        record.notes += stack.notes()


def in_file_order(settings: GridSettings, header: Header) -> GridSettings:
    """Sizes follow the order of `--axes`, which need not be the file's."""
    if header.origin.asked_axes is None:
        return settings
    names = ("output_size", "ratio", "kernel_size", "random_u")
    given = {name: getattr(settings, name) for name in names}
    ordered: dict[str, Any] = {n: header.in_file_order(v) for n, v in given.items() if v}
    return replace(settings, **ordered)


def make_stack(size: Sequence[int], settings: GridSettings) -> Stack:
    """The grids of one plane of float32."""
    if settings.u_file is not None:
        raise UsageError(f"-u {settings.u_file} has a u for each plane of an input; give one u")
    with _hinting(size, settings):
        made = plane_layering(size, settings)
    return Stack(made.layers, settings, None, made.like, made.departures)


@contextmanager
def _hinting(size: Sequence[int], settings: GridSettings) -> Iterator[None]:
    try:
        yield
    except FracpoolError as error:
        if hint := _swap_hint(size, settings):
            raise FracpoolError(f"{error}; {hint}") from error
        raise


def _read_samples(path: str) -> Array:
    with open_image(path, ReadSettings(), f"-u {path}: ") as image:
        return image.whole().copy()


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
