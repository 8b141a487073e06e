"""What the CF conventions say of a file's variables and dimensions, which are netCDF4's."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

_STANDARD_NAMES = {
    "X": r"(?:grid_)?longitude|projection_x_(?:angular_)?coordinate",
    "Y": r"(?:grid_)?latitude|projection_y_(?:angular_)?coordinate",
    "Z": r"air_pressure|altitude|depth|height|model_level_number|.*_(?:sigma|hybrid)_.*",
    "T": r"time|forecast_reference_time",
}
_UNITS = {"X": r"degrees?_?e(?:ast)?", "Y": r"degrees?_?n(?:orth)?", "T": r"\w+ since .*"}
_USUAL_NAMES = {
    "X": r"n?x|x[cht]|[nr]?lons?|longitude|easting|west_east|n?col(?:umn)?s?|n?i|xi_rho",
    "Y": r"n?y|y[cht]|[nr]?lats?|latitude|northing|south_north|n?rows?|n?j|eta_rho",
    "Z": r"n?z|[pz]?lev(?:el)?s?|depth|height|altitude|pressure(?:_level)?|bottom_top",
    "T": r"t|(?:valid_|ocean_)?times?(?:_counter)?",
}
_REFERENCES = ("coordinates", "bounds", "climatology", "grid_mapping")


def key_of(item: Any) -> str:
    """A variable's or a dimension's path, without the first slash."""
    return f"{item.group().path}/{item.name}".lstrip("/")


def groups(root: Any) -> Iterator[Any]:
    yield root
    for group in root.groups.values():
        yield from groups(group)


def variables(root: Any) -> dict[str, Any]:
    return {key_of(each): each for group in groups(root) for each in group.variables.values()}


def dimensions(variable: Any) -> tuple[str, ...]:
    """Their keys."""
    return tuple(map(key_of, variable.get_dims()))


def attributes(item: Any) -> dict[str, Any]:
    return {name: item.getncattr(name) for name in item.ncattrs()}


def text(item: Any, attribute: str) -> str:
    return str(item.getncattr(attribute)) if attribute in item.ncattrs() else ""


def is_numeric(variable: Any) -> bool:
    return isinstance(variable.datatype, np.dtype) and variable.datatype.kind in "iuf"


def named_in(variable: Any, attribute: str) -> list[Any]:
    """The variables that an attribute names, from the nearest group that has each."""
    found = []
    for word in text(variable, attribute).replace(":", " ").split():
        group = variable.group()
        while group is not None and word not in group.variables:
            group = group.parent
        if group is not None:
            found.append(group.variables[word])
    return found


def coordinate_keys(found: Mapping[str, Any]) -> set[str]:
    """The keys of the variables that say where others lie: coordinates, bounds, grid mappings."""
    named = {
        key_of(each)
        for variable in found.values()
        for attribute in _REFERENCES
        for each in named_in(variable, attribute)
    }
    named |= {key_of(each) for v in found.values() for each in named_in(v, "cell_measures")}
    return named | {
        key
        for key, variable in found.items()
        if dimensions(variable) == (key,) or is_longitude(variable) or is_latitude(variable)
    }


def is_longitude(variable: Any) -> bool:
    return re.fullmatch(_UNITS["X"], text(variable, "units").lower()) is not None


def is_latitude(variable: Any) -> bool:
    return re.fullmatch(_UNITS["Y"], text(variable, "units").lower()) is not None


def axis_letters(variable: Any, found: Mapping[str, Any]) -> list[str]:
    """X, Y, Z or T for each of a variable's dimensions, and "" where nothing tells."""
    keys = dimensions(variable)
    letters = [_stated_letter(found[key]) if key in found else "" for key in keys]
    for coordinate in named_in(variable, "coordinates"):
        own, letter = dimensions(coordinate), _stated_letter(coordinate)
        if len(own) == 2 and set(own) <= set(keys) and letter in ("X", "Y"):
            # Two-dimensional latitudes and longitudes lie on the horizontal axes.
            for key, usual in zip(own, "YX", strict=True):
                at = keys.index(key)
                letters[at] = letters[at] or _usual_letter(variable.dimensions[at]) or usual
    for at, name in enumerate(variable.dimensions):
        if not letters[at] and _usual_letter(name) not in letters:
            letters[at] = _usual_letter(name)
    return ["" if letter in letters[:at] else letter for at, letter in enumerate(letters)]


def _stated_letter(coordinate: Any) -> str:
    if (axis := text(coordinate, "axis").upper()) in _STANDARD_NAMES:
        return axis
    for attribute, patterns in (("standard_name", _STANDARD_NAMES), ("units", _UNITS)):
        for letter, pattern in patterns.items():
            if re.fullmatch(pattern, text(coordinate, attribute).lower()):
                return letter
    return "Z" if text(coordinate, "positive") else ""


def _usual_letter(name: str) -> str:
    found = (each for each, pattern in _USUAL_NAMES.items() if re.fullmatch(pattern, name.lower()))
    return next(found, "")
