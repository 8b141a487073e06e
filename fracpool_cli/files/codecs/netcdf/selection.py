"""Which variables are pooled, and along which dimensions."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs.netcdf import structure
from fracpool_cli.files.codecs.shared.containers import existing_key, listed
from fracpool_cli.settings.files import ReadSettings

_SPARE_LETTERS = "ABEFGIJKMOPQRUV"


class Selection(NamedTuple):
    keys: tuple[str, ...]
    """The variables to pool. The first has all the pooled dimensions."""
    pooled: tuple[str, ...]
    """The keys of those dimensions, in the order asked for."""
    letters: Mapping[str, str]
    """The name of an axis for each of the first variable's dimensions."""
    omitted: tuple[str, ...] = ()
    """Variables on those dimensions that cannot be pooled, such as text."""


def select(found: Mapping[str, Any], settings: ReadSettings) -> Selection | None:
    """None if the variable is a plain array, whose axes a layout names."""
    if settings.layout is not None or _is_for_bags(settings):
        return None
    coordinates = structure.coordinate_keys(found)
    data = {key: each for key, each in found.items() if key not in coordinates and each.ndim}
    if settings.key is not None:
        key = existing_key(settings.key, list(found), "--key")
        data = {key: found[key]}
    numeric = {key: each for key, each in data.items() if structure.is_numeric(each)}
    grids = {key: _pooled_dimensions(each, found, settings.axes) for key, each in numeric.items()}
    if not any(grids.values()):
        _refuse_unless_plain(numeric, found, settings.axes)
        return None
    counts = {key: list(grids.values()).count(grid) for key, grid in grids.items() if grid}
    first = max(counts, key=lambda key: (counts[key], math.prod(found[key].shape)))
    pooled = grids[first]
    if any(grid and set(grid).isdisjoint(pooled) for grid in grids.values()):
        raise FracpoolError(
            f"its variables {listed(list(counts))} lie on several grids; choose one with --key"
        )
    affected = [key for key, each in data.items() if set(structure.dimensions(each)) & set(pooled)]
    usable = [key for key in affected if key in numeric and _has_distinct_dimensions(found[key])]
    return Selection(
        (first, *(key for key in usable if key != first)),
        pooled,
        _letters(found[first], found, pooled),
        tuple(key for key in affected if key not in usable),
    )


def _is_for_bags(settings: ReadSettings) -> bool:
    """True if further variables are named, as the coordinates or ranks of a bag's instances."""
    names = (settings.valid, settings.rank_key)
    return settings.names_bags or isinstance(settings.coords, str) or any(names)


def _has_distinct_dimensions(variable: Any) -> bool:
    return bool(variable.size) and len(set(variable.dimensions)) == len(variable.dimensions)


def _pooled_dimensions(
    variable: Any, found: Mapping[str, Any], asked: str | None
) -> tuple[str, ...]:
    """The horizontal ones, or those asked for. Empty unless the variable has them all."""
    if len(set(variable.dimensions)) < variable.ndim:
        return ()
    keys, letters = structure.dimensions(variable), structure.axis_letters(variable, found)
    if asked is None:
        horizontal = tuple(k for k, each in zip(keys, letters, strict=True) if each in ("X", "Y"))
        return horizontal if len(horizontal) == 2 else ()
    by_name = dict(zip(letters, keys, strict=True)) | dict(
        zip(variable.dimensions, keys, strict=True)
    )
    names = [name.strip() for name in asked.split(",")]
    if not all(name and name in by_name for name in names):
        names = list(asked.upper().replace(",", ""))
    if not all(name in by_name for name in names):
        return ()
    chosen = tuple(by_name[name] for name in names)
    if len(set(chosen)) < len(chosen):
        raise FracpoolError(f"--axes {asked} names a dimension twice; name each once")
    return chosen


def _refuse_unless_plain(
    data: Mapping[str, Any], found: Mapping[str, Any], asked: str | None
) -> None:
    names = list(dict.fromkeys(name for each in data.values() for name in each.dimensions))
    if asked is not None:
        raise FracpoolError(
            f"--axes {asked}: no variable has those; the dimensions are {listed(names)}"
        )
    if any(each.ndim > 1 and any(structure.axis_letters(each, found)) for each in data.values()):
        raise FracpoolError(
            f"no two of its dimensions {listed(names)} are known to be horizontal; name those to "
            "pool with --axes, or give --layout"
        )


def _letters(variable: Any, found: Mapping[str, Any], pooled: tuple[str, ...]) -> dict[str, str]:
    """A pooled dimension that is none of X, Y and Z takes such a letter if one is free."""
    keys = structure.dimensions(variable)
    letters = dict(zip(keys, structure.axis_letters(variable, found), strict=True))
    free = [each for each in "XYZ" if each not in letters.values()]
    spare = iter(_SPARE_LETTERS)
    for key in reversed(keys):
        if not letters[key]:
            letters[key] = free.pop(0) if key in pooled and free else next(spare)
    if sum(letters[key] not in "XYZ" for key in pooled) > 1:
        raise FracpoolError(
            f"beside X, Y and Z, one axis can be pooled, not all of {listed(pooled)}"
        )
    return letters
