"""The outcome of a check."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from fracpool_cli.checking.differences import Differences, ValuesAndMask
from fracpool_cli.checking.grid_inference.fitting import Fit
from fracpool_cli.checking.grid_inference.grids import Inference
from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.grid import Layer


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `check` found. It is true if the results agree, and prints as a report."""

    agree: bool
    values: Array
    """The right result."""
    mask: Array | None
    """The right mask, if theirs was given."""
    explanations: dict[str, str]
    """Each cause that reproduces their result, best first, and what exactly was done wrong."""
    grid: Layer | tuple[Layer, ...] | None
    """The grid that was given, drawn or inferred, as `pool` takes it. None for Weldon pooling."""
    fits: tuple[Fit, ...]
    """The ways to make an inferred grid, best first."""
    unsettled: int | None
    """How many windows of an inferred grid the data leaves open. None if nothing was inferred."""
    _differences: Differences | None
    _lines: tuple[str, ...]

    @property
    def wrong_values(self) -> Array | None:
        """True where a value differs. None if the shapes do."""
        return None if self._differences is None else self._differences.in_values

    @property
    def wrong_mask(self) -> Array | None:
        return None if self._differences is None else self._differences.in_mask

    @property
    def first(self) -> tuple[int, ...] | None:
        """The index of the first difference."""
        return None if self._differences is None else self._differences.first

    @property
    def causes(self) -> list[str]:
        return list(self.explanations)

    def __bool__(self) -> bool:
        return self.agree

    def __repr__(self) -> str:
        return "\n".join(self._lines)


def differences_of(comparison: Comparison) -> Differences | None:
    """A function, so that it stays out of `Comparison`'s public names."""
    return comparison._differences


def conclude(
    ours: ValuesAndMask,
    found: Differences | None,
    explanations: dict[str, str],
    lines: Sequence[str],
    layers: Sequence[Layer] = (),
    inference: Inference | None = None,
) -> Comparison:
    agree = found is not None and found.first is None
    causes = [f"cause: {cause}: {how}" for cause, how in explanations.items()]
    if not agree and not causes:
        causes = ["cause: none fits; no mistake that fracpool knows reproduces their result"]
    return Comparison(
        agree,
        *ours,
        explanations,
        layers[0] if len(layers) == 1 else tuple(layers) or None,
        inference.fits if inference else (),
        inference.unsettled if inference else None,
        found,
        (*lines, *causes),
    )
