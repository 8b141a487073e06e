"""Named axes, and the layouts that derive from them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType
from fracpool_cli.engine.arrays.layouts import check_shape
from fracpool_cli.errors import FracpoolError
from fracpool_cli.image.placement import Sampling

Role = Literal["batch", "channel", "pooled"]
PRINTED = "inch"
"""The unit of a spacing that is only a printed size, 1 / DPI."""
_EVEN = 0.02
"""How many steps an even axis's coordinates may stray from a line, as a Gaussian grid's do."""
_LETTERS = {"X": "W", "Y": "H", "Z": "D"}
_NAMES = {letter: name for name, letter in _LETTERS.items()}
_ROLES: dict[str, Role] = {"N": "batch", "C": "channel"}
_KEPT = {role: letter for letter, role in _ROLES.items()}


class Axis(NamedTuple):
    """One axis of an image: its size, its meaning, and whether it is pooled."""

    size: int
    name: str = ""
    """X, Y, Z, T, C and so on, or N for plain frames. An array's axes have none at first."""
    role: Role = "batch"
    spacing: float | None = None
    """The distance from one element to the next, in `unit`."""
    unit: str | None = None
    """An axis with uneven coordinates has a unit, but no spacing."""
    labels: tuple[str, ...] = ()
    """A name for each element, as channels have."""
    parts: tuple[Axis, ...] = ()
    """For an axis of frames, the file's own axes that it runs through, outermost first."""
    sampling: Sampling | None = None
    """Where a result's elements lie in its input. None if they simply span it."""
    spacing_error: float = 0
    """By what share the spacing may be off, where it comes from rounded coordinates."""
    long_name: str = ""
    """What the file calls it, where that is a word."""

    def spaced_as(self, coordinates: Array, stored: DType, unit: str) -> Axis:
        """This axis with the unit of its coordinates, and with their spacing if they are even.

        They may have been rounded to the dtype in which they are `stored`, or to a few digits.

        >>> axis = Axis(3).spaced_as(np.array([0, 0.333, 0.667]), np.dtype(float), "m")
        >>> axis.spacing, round(axis.spacing_error, 4)
        (0.3335, 0.0015)
        """
        axis, length = self._replace(unit=unit or None), abs(coordinates[-1] - coordinates[0])
        if not 0 < length < np.inf:
            return axis
        spacing, precision = length / (self.size - 1), "f4" if stored.str[1:] == "f4" else "f8"
        rounding = np.spacing(np.abs(coordinates).max().astype(precision))
        straight = np.linspace(coordinates[0], coordinates[-1], self.size)
        if not (unevenness := np.abs(coordinates - straight).max()) <= _EVEN * spacing + rounding:
            return axis
        error = 2 * max(unevenness, rounding) / length
        return axis._replace(spacing=float(spacing), spacing_error=float(error))

    @property
    def letter(self) -> str:
        """Its letter in a layout."""
        return _KEPT.get(self.role) or _LETTERS.get(self.name, "L")


def axes_from(shape: Sequence[int], layout: str) -> tuple[Axis, ...]:
    """The axes of an array with this shape and layout.

    >>> [axis.name for axis in axes_from((4, 6, 3), "HWC")]
    ['Y', 'X', 'C']
    """
    check_shape(shape, layout)
    return tuple(
        Axis(size, _NAMES.get(letter, letter), _ROLES.get(letter, "pooled"))
        for size, letter in zip(shape, layout, strict=True)
    )


def unfolded(axes: Sequence[Axis]) -> tuple[Axis, ...]:
    """Replace the axis of frames by the file's own. Beside a C, a pixel's samples become S."""
    inner = [part for axis in axes for part in axis.parts]
    has_samples = any(axis.role == "channel" for axis in axes)
    found: list[Axis] = []
    for axis in axes:
        if axis.name == "C" and any(part.name == "C" for part in inner):
            axis = axis._replace(name="S")
        found += [
            part._replace(role="channel" if part.name == "C" and not has_samples else "batch")
            for part in axis.parts
        ] or [axis]
    return tuple(found)


def with_pooled(axes: Sequence[Axis], names: str) -> tuple[Axis, ...]:
    """Mark the axes of these names as pooled, and all others as kept."""
    own = "".join(axis.name for axis in axes)
    if not own:
        raise FracpoolError("an array does not name its axes, so use --layout instead of --axes")
    if absent := [name for name in names if name not in own]:
        message = f"--axes {names}: it has no axis {absent[0]}, only {own}"
        if "N" in own and "Z" in absent:
            message += "; to pool plain frames as depth, use --layout DHW"
        raise FracpoolError(message)
    if len(others := [name for name in names if name not in _LETTERS]) > 1:
        raise FracpoolError(
            f"--axes {names} pools {' and '.join(others)}; beside X, Y and Z, one axis can be"
        )
    return tuple(
        axis._replace(role="pooled")
        if axis.name in names
        else axis._replace(role="channel" if axis.role == "channel" else "batch")
        for axis in axes
    )


def relabelled(axes: Sequence[Axis], layout: str) -> tuple[Axis, ...]:
    """Apply a layout that the user gave. Axes that it agrees with keep their meaning."""
    found = []
    for old, new in zip(axes, axes_from([axis.size for axis in axes], layout), strict=True):
        names = [part.name for part in old.parts]
        if new.role == "pooled" and (len(names) > 1 or {"C", "T"} & set(names)):
            own = "".join(axis.name for axis in unfolded(axes))
            wanted = "".join(name for name in "ZYX" if name in own)
            raise FracpoolError(
                f"--layout {layout} would pool its {' and '.join(names)} planes together as one "
                f"axis; its axes are {own}, so name those to pool, as in --axes {wanted}"
            )
        if old.name and old.letter == new.letter:
            new = old
        elif names == [new.name]:
            new = old.parts[0]._replace(role=new.role)
        elif new.role != "pooled":
            new = new._replace(parts=old.parts)
        found.append(new)
    return tuple(found)
