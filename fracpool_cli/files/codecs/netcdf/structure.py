"""Tell netCDF4's variables apart by the CF conventions, and choose those to pool."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs.shared.containers import existing_key, listed
from fracpool_cli.settings.files import ReadSettings

Variables = Mapping[str, Any]
"""All of a file's, by key."""

_STANDARD_NAMES = {
    "X": r"(?:grid_)?longitude|projection_x_(?:angular_)?coordinate",
    "Y": r"(?:grid_)?latitude|projection_y_(?:angular_)?coordinate",
    "Z": r"air_pressure|altitude|depth|height|model_level_number|.*_(?:sigma|hybrid)_.*",
    "T": r"time|forecast_reference_time",
}
_UNITS = {"X": r"degrees?_?e(?:ast)?", "Y": r"degrees?_?n(?:orth)?", "T": r"\w+ since .*"}
_USUAL_NAMES = {
    "X": r"n?x|x[chiqt]|[nr]?lons?|longitude|easting|west_east|n?col(?:umn)?s?|n?i",
    "Y": r"n?y|y[chqt]|[nr]?lats?|latitude|northing|south_north|n?rows?|n?j|eta",
    "Z": r"n?z|[pz]?lev(?:el)?s?|depth|height|altitude|pressure(?:_level)?|bottom_top",
    "T": r"t|(?:valid_|ocean_)?times?(?:_counter)?",
}
_STAGGERING = r"(?:_(?:stag|rho|psi|u|v))?"
_REFERENCES = ("coordinates", "bounds", "climatology", "grid_mapping", "cell_measures")
_MOST_VERTICES = 5
_SPARE_LETTERS = "ABEFGIJKMOPQRUV"


def key_of(item: Any) -> str:
    """A variable's or a dimension's path, without the first slash."""
    return f"{item.group().path}/{item.name}".lstrip("/")


def variables_in(group: Any) -> dict[str, Any]:
    found = {key_of(each): each for each in group.variables.values()}
    for child in group.groups.values():
        found |= variables_in(child)
    return found


def dimensions(variable: Any) -> tuple[str, ...]:
    """The keys of a variable's dimensions."""
    return tuple(map(key_of, variable.get_dims()))


def attributes(item: Any) -> dict[str, Any]:
    return {name: item.getncattr(name) for name in item.ncattrs()}


def text(item: Any, attribute: str) -> str:
    """An attribute of a variable or a group, as text. Empty if it is absent."""
    return str(item.getncattr(attribute)) if attribute in item.ncattrs() else ""


def is_numeric(variable: Any) -> bool:
    return isinstance(variable.datatype, np.dtype) and variable.datatype.kind in "iuf"


def has_classes(variable: Any) -> bool:
    return not {"flag_values", "flag_masks"}.isdisjoint(variable.ncattrs())


def is_cell_area(variable: Any) -> bool:
    return text(variable, "standard_name") == "cell_area"


def holds_codes(coordinate: Any) -> bool:
    """True for a coordinate that names its cells and does not place them: text, or a plain code."""
    if not is_numeric(coordinate):
        return coordinate.dtype is str or coordinate.dtype.kind == "S"
    is_axis = coordinate.dimensions == (coordinate.name,) or _usual_letter(coordinate.name)
    is_scaled = {"scale_factor", "add_offset"} & set(coordinate.ncattrs())
    is_measure = is_scaled or text(coordinate, "units") not in ("", "1")
    is_place = is_axis or _stated_letter(coordinate) or geographic_letter(coordinate)
    return coordinate.dtype.kind in "iu" and not (is_place or is_measure)


def named_in(variable: Any, found: Variables, *names: str) -> list[str]:
    """The keys of the other variables that these attributes name, by path or in a group above."""
    keys, group = [], PurePosixPath(variable.group().path)
    for name in names:
        labels = r"\S+:" if name == "cell_measures" else ":"  # A grid mapping's label is a name.
        words = re.sub(labels, " ", text(variable, name)).split()
        if name == "bounds" and variable.dimensions == (variable.name,):  # Tools often drop it.
            words = words or [f"{variable.name}_bnds", f"{variable.name}_bounds"]
        for word in words:
            paths = (posixpath.normpath(up / word).lstrip("/") for up in (group, *group.parents))
            keys += [key for key in paths if key in found][:1]
    return [key for key in keys if key != key_of(variable)]


def coordinate_keys(found: Variables) -> set[str]:
    """The keys of the variables that describe others: coordinates, bounds, areas, mappings."""
    return {key for each in found.values() for key in named_in(each, found, *_REFERENCES)} | {
        key
        for key, each in found.items()
        if each.dimensions == (each.name,) or geographic_letter(each)
    }


def cell_areas(found: Variables, pooled: Collection[str]) -> list[str]:
    """The keys of the cell areas and volumes that grow as these dimensions are pooled."""
    keys = []
    named = {key for each in found.values() for key in named_in(each, found, "cell_measures")}
    for key in sorted(named | {key for key in found if is_cell_area(found[key])}):
        letters = {v for k, v in axis_letters(found[key], found).items() if k in pooled}
        if {"T"} < letters and key in named:
            raise FracpoolError(
                f"its cell measure {key} changes with time; pool time and space one after the other"
            )
        if letters and "T" not in letters and is_numeric(found[key]):
            keys.append(key)
    return keys


def geographic_letter(variable: Any) -> str:
    """X for a longitude, Y for a latitude, and "" for anything else."""
    units = text(variable, "units").lower()
    name = text(variable, "standard_name").removeprefix("grid_") or variable.name.lower()
    for letter, names in (("X", ("lon", "longitude")), ("Y", ("lat", "latitude"))):
        is_named = name in names and units in ("", "degree", "degrees")
        if is_named or re.fullmatch(_UNITS[letter], units):
            return letter
    return ""


def axis_letters(variable: Any, found: Variables) -> dict[str, str]:
    """X, Y, Z or T for each of a variable's dimensions, by key, and "" where nothing tells."""
    keys = dimensions(variable)
    letters = {key: _stated_letter(found[key]) if key in found else "" for key in keys}
    for coordinate in (found[key] for key in named_in(variable, found, "coordinates")):
        own = dimensions(coordinate)
        if len(own) == 2 and set(own) <= set(keys) and _stated_letter(coordinate) in ("X", "Y"):
            # Two-dimensional latitudes and longitudes lie on the horizontal axes.
            for key, usual in zip(own, "YX", strict=True):
                letters[key] = letters[key] or _usual_letter(key) or usual
    for key in keys:
        if not letters[key] and _usual_letter(key) not in letters.values():
            letters[key] = _usual_letter(key)
    taken = list(letters.values())
    return {k: "" if each in taken[:at] else each for at, (k, each) in enumerate(letters.items())}


def _stated_letter(coordinate: Any) -> str:
    """X, Y, Z or T, if a coordinate's attributes say which it is."""
    if (axis := text(coordinate, "axis").upper()) in _STANDARD_NAMES:
        return axis
    for attribute, patterns in (("standard_name", _STANDARD_NAMES), ("units", _UNITS)):
        for letter, pattern in patterns.items():
            if re.fullmatch(pattern, text(coordinate, attribute).lower()):
                return letter
    return "Z" if text(coordinate, "positive") else ""


def _usual_letter(key: str) -> str:
    """X, Y, Z or T, if a dimension has one of the usual names."""
    name = posixpath.basename(key).lower()
    found = (k for k, each in _USUAL_NAMES.items() if re.fullmatch(f"({each}){_STAGGERING}", name))
    return next(found, "")


def _is_staggered(variable: Any, found: Variables, pooled: Mapping[str, str]) -> bool:
    """True if it has a pooled dimension, and a horizontal one of its own in place of another."""
    own = axis_letters(variable, found)
    lacking = {letter for key, letter in pooled.items() if key not in own} & {"X", "Y"}
    if not lacking or own.keys().isdisjoint(pooled):
        return False
    sizes = {key_of(each): each.size for other in found.values() for each in other.get_dims()}
    lacked = [sizes[key] for key in pooled if key not in own and sizes[key] > _MOST_VERTICES]

    def stands_in(key: str) -> bool:
        """True if this dimension takes the place of a pooled one, as the cells' faces do."""
        if own[key]:  # A zonal mean may keep a longitude of size 1.
            return own[key] in lacking and sizes[key] > 1
        return any(abs(sizes[key] - size) <= 1 for size in lacked)

    return any(map(stands_in, own))


class Selection(NamedTuple):
    """What is pooled of a file, by key."""

    keys: list[str]
    """The data variables. The first has all the pooled dimensions."""
    attached: list[str]
    """Cell areas and coordinates of classes, which go with any choice of variables."""
    areas: list[str]
    omitted: list[str]
    """Variables on the pooled dimensions that cannot be pooled, such as text."""
    pooled: tuple[str, ...]
    """The dimensions, in the order asked for."""
    letters: Mapping[str, str]
    """The name of an axis for each of the first variable's dimensions."""


def select(found: Variables, settings: ReadSettings) -> Selection | None:
    """Choose the variables and dimensions to pool. None for a plain array, or a file of bags."""
    has_bags = settings.names_bags or settings.valid or settings.rank_key
    if settings.layout is not None or has_bags or isinstance(settings.coords, str):
        return None
    coordinates = coordinate_keys(found)
    data = [key for key, each in found.items() if key not in coordinates and each.ndim]
    if settings.key is not None:
        data = [existing_key(settings.key, list(found), "--key")]
    numeric = [key for key in data if is_numeric(found[key])]
    grids = {key: _pooled_dimensions(found[key], found, settings.axes) for key in numeric}
    counts = {key: list(grids.values()).count(grid) for key, grid in grids.items() if grid}
    if not counts:
        _refuse_unless_plain(numeric, found, settings.axes)
        return None

    def precedence(key: str) -> tuple[int, ...]:
        """The commonest grid leads, and on it amounts before classes, and those before areas."""
        variable = found[key]
        return counts[key], not is_cell_area(variable), not has_classes(variable), variable.size

    first = max(counts, key=precedence)
    pooled, letters = grids[first], _letters(found[first], found, grids[first])
    own = {key: letters[key] for key in pooled}
    if apart := [
        key
        for key, grid in grids.items()
        if (grid and own.keys().isdisjoint(grid)) or _is_staggered(found[key], found, own)
    ]:
        raise FracpoolError(
            f"its variables {listed([first, *apart])} lie on several grids; choose one with --key"
        )
    areas = cell_areas(found, pooled)
    extra = [k for k in coordinates if k not in data and (k in areas or has_classes(found[k]))]
    affected = [k for k in (*data, *sorted(extra)) if set(dimensions(found[k])) & set(pooled)]
    usable = [k for k in affected if found[k].size and can_resize(k, found, own)]
    return Selection(
        [first, *(key for key in usable if key in data and key != first)],
        [key for key in usable if key in extra and not settings.as_bags],
        areas,
        [key for key in affected if key in data and key not in usable],
        pooled,
        letters,
    )


def weights_key(variable: Any, found: Variables, pooled: Collection[str]) -> str | None:
    """The key of the variable's cell areas or volumes that span the most pooled dimensions."""
    named = {k: set(dimensions(found[k])) for k in named_in(variable, found, "cell_measures")}
    fitting = [k for k in named if named[k] <= set(dimensions(variable)) and is_numeric(found[k])]
    spans = {key: count for key in fitting if (count := len(named[key].intersection(pooled)))}
    return max(spans, key=spans.__getitem__, default=None)


def can_resize(key: str, found: Variables, pooled: Mapping[str, str]) -> bool:
    """True if a variable has numbers that a grid on these dimensions can resize."""
    has_grid = len(set(found[key].dimensions)) == found[key].ndim
    return has_grid and is_numeric(found[key]) and not _is_staggered(found[key], found, pooled)


def _pooled_dimensions(variable: Any, found: Variables, asked: str | None) -> tuple[str, ...]:
    """The horizontal dimensions, or those asked for. Empty unless the variable has them all."""
    if len(set(variable.dimensions)) < variable.ndim:
        return ()
    letters = axis_letters(variable, found)
    if asked is None:
        horizontal = tuple(key for key, letter in letters.items() if letter in ("X", "Y"))
        return horizontal if len(horizontal) == 2 else ()
    by_name = {letter: key for key, letter in letters.items() if letter}
    by_name |= zip(variable.dimensions, letters, strict=True)
    names = [name.strip() for name in asked.split(",")]
    if not all(name in by_name for name in names):
        names = list(asked.upper().replace(",", ""))
    if not all(name in by_name for name in names):
        return ()
    chosen = tuple(by_name[name] for name in names)
    if len(set(chosen)) < len(chosen):
        raise FracpoolError(f"--axes {asked} names a dimension twice; name each once")
    return chosen


def _refuse_unless_plain(keys: Collection[str], found: Variables, asked: str | None) -> None:
    """Refuse variables that have no grid to pool, unless they say nothing of their axes."""
    names = listed(list(dict.fromkeys(name for key in keys for name in found[key].dimensions)))
    if asked is not None:
        raise FracpoolError(f"--axes {asked}: no variable has those; the dimensions are {names}")
    if any(found[k].ndim > 1 and any(axis_letters(found[k], found).values()) for k in keys):
        raise FracpoolError(
            f"no two of its dimensions {names} are known to be horizontal; name those to "
            "pool with --axes, or give --layout"
        )


def _letters(variable: Any, found: Variables, pooled: tuple[str, ...]) -> dict[str, str]:
    """Give each dimension a letter. An unknown pooled one takes X, Y or Z if one is free."""
    letters = axis_letters(variable, found)
    free = [each for each in "XYZ" if each not in letters.values()]
    spare = iter(_SPARE_LETTERS)
    for key in reversed(letters):
        if not letters[key]:
            letters[key] = free.pop(0) if key in pooled and free else next(spare)
    if sum(letters[key] not in "XYZ" for key in pooled) > 1:
        raise FracpoolError(
            f"beside X, Y and Z, one axis can be pooled, not all of {listed(pooled)}"
        )
    return letters
