"""Where a task's grids come from: settings, or a grid file."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import pooled_letters, pooled_size
from fracpool_cli.engine.grids.layers import (
    Layers,
    make_layers,
)
from fracpool_cli.engine.grids.planes import Layer
from fracpool_cli.engine.grids.seeds import for_file
from fracpool_cli.engine.grids.trace import percent, total_coverage
from fracpool_cli.errors import UsageError
from fracpool_cli.files.gridfile import load_grid_file
from fracpool_cli.files.reading import open_image
from fracpool_cli.image import Header
from fracpool_cli.settings.files import ReadSettings
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.recorded import A_GROUP, UNRECORDED
from fracpool_cli.tasks.record import Remarks
from fracpool_cli.tasks.stacks import Stack, hinting


@dataclass(frozen=True)
class GridSource:
    """Has `settings`, or else the `layers` of a file."""

    settings: GridSettings | None = field(metadata=A_GROUP)
    load_grid: str | None = None
    seed_per_file: bool = False
    like: str | None = None
    layers: tuple[Layer, ...] = field(default=(), metadata=UNRECORDED)
    samples: Array | None = field(default=None, metadata=UNRECORDED, compare=False)
    saved_like: str | None = field(default=None, metadata=UNRECORDED)
    """The framework that a grid file was made for."""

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
            layers, saved_like = load_grid_file(load_grid)
            return cls(None, load_grid, like=like, layers=layers, saved_like=saved_like)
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
        return {name: getattr(self.settings, name, None) for name in names} | {
            "scheme": self.settings and self.settings.rule.name
        }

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
            Layers(self.layers).check_planes(header.shape, header.layout)
            return Stack(Layers(self.layers, self.like))
        settings = for_file(self.settings, mirror) if self.seed_per_file else self.settings
        settings = in_file_order(settings, header)
        size, letters = pooled_size(header.shape, header.layout), pooled_letters(header.layout)
        with hinting(size, settings):
            made = make_layers(
                header.shape, header.layout, header.dtype, replace(settings, plane_u=self.samples)
            )
        return Stack(made, settings, letters)

    def report(self, stack: Stack, remarks: Remarks) -> None:
        facts = list(stack.facts)
        if self.seed_per_file and self.settings:
            facts.append(f"derived from seed {self.settings.seed} and the path")
        remarks.details |= {**stack.origin, "grid": facts}
        remarks.lines.append(
            f"{', '.join(facts)}, coverage {percent(total_coverage(stack.layers))}"
        )
        remarks.warnings += stack.warnings()
        remarks.notes += stack.notes()
        if self.saved_like and self.like is None:
            remarks.warnings.append(
                f"the grid was saved with --like {self.saved_like}; give that again for its rules "
                "for NaN, means and masks"
            )


def in_file_order(settings: GridSettings, header: Header) -> GridSettings:
    """Sizes follow the order of `--axes`, which need not be the file's."""
    if header.origin.asked_axes is None:
        return settings
    names = ("output_size", "ratio", "kernel_size", "random_u")
    given = {name: getattr(settings, name) for name in names}
    ordered: dict[str, Any] = {n: header.in_file_order(v) for n, v in given.items() if v}
    return replace(settings, **ordered)


def _read_samples(path: str) -> Array:
    with open_image(path, ReadSettings(), f"-u {path}: ") as image:
        return image.whole().copy()
