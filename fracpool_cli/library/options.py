"""From options to settings, by the same rules for the shell and for Python."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from functools import cache
from typing import Any, TypeAlias, TypeVar

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers, is_bfloat16
from fracpool_cli.engine.grid import Grid
from fracpool_cli.engine.grids.layers import Layers, given_layers
from fracpool_cli.engine.grids.planes import PlaneGrids
from fracpool_cli.errors import UsageError
from fracpool_cli.library.tensors import is_tensor, plain_array
from fracpool_cli.settings.files import ReadSettings
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.operators import LUMA, PoolSettings, WeldonSettings
from fracpool_cli.settings.options import Option, flag_of
from fracpool_cli.settings.schemes import FRAMEWORKS
from fracpool_cli.settings.validation import check_choice

Given: TypeAlias = Mapping[str, Any]
"""Parsed options by their settings' names. What was not given is absent or None."""
Settings = TypeVar("Settings")

Size: TypeAlias = int | Sequence[int | None] | None
Kernel: TypeAlias = int | Sequence[int] | None
Ratio: TypeAlias = float | Sequence[float] | str | None
Reals: TypeAlias = "float | Sequence[float] | Array | None"
Seed: TypeAlias = "int | np.random.Generator | None"

_PLAIN_TYPES = (int, float, str, tuple)


def parse_keywords(keywords: Mapping[str, Any], options: Mapping[str, Option]) -> dict[str, Any]:
    """A Python call's keywords, as the shell would have parsed the flags of the same names."""
    given: dict[str, Any] = {}
    for keyword, value in keywords.items():
        if (option := options.get(keyword)) is None:
            raise UsageError(f"there is no option {keyword}; the options are {', '.join(options)}")
        if value is None:
            continue
        if option.kind is None:
            if isinstance(value, str):
                raise UsageError(
                    f"{keyword} is a switch, so it must be True or False, not {value!r}"
                )
            given[option.field] = bool(value) or None
        else:
            given[option.field] = option.kind.value_of(keyword, _as_numbers(keyword, value))
    if given.get("skip") == 0:
        del given["skip"]
    return given


def build(settings: type[Settings], given: Given, **others: Any) -> Settings:
    """Settings from the options that have their fields' names. The rest keep their defaults."""
    kind: type = settings
    names = field_names(kind) & given.keys()
    return settings(**{name: given[name] for name in names if given[name] is not None} | others)


def refuse(given: Given, names: Iterable[str], reason: str) -> None:
    """Refuse the first of these options that was given."""
    for name in sorted(names):
        if given.get(name) is not None:
            raise UsageError(f"{flag_of(name)} {reason}")


@cache
def field_names(settings: type) -> frozenset[str]:
    return frozenset(field.name for field in fields(settings))


def grid_of(given: Given, grid: Any = None) -> GridSettings | Layers:
    """The settings that make a grid, or else the layers of `grid` or of a grid file."""
    like, path = given.get("like"), given.get("load_grid")
    if grid is None and path is None:
        return _grid_settings(given)
    if like is not None:
        check_choice("framework", like, tuple(FRAMEWORKS))
    makers = {*field_names(GridSettings), "seed_per_file"} - {"like"}
    if grid is not None:
        refuse(given, [*makers, "load_grid"], "makes a grid, but one was given")
        grids = tuple(grid) if isinstance(grid, Sequence) else (grid,)
        if not grids or not all(isinstance(layer, Grid | PlaneGrids) for layer in grids):
            raise UsageError(f"grid must be a Grid or a sequence of them, not {grid!r}")
        return given_layers(grids, like)
    from fracpool_cli.files.gridfile import load_layers

    refuse(given, makers, "cannot change a grid from --load-grid; give only one")
    layers = load_layers(str(path))
    return layers if like is None else replace(layers, like=like)


def pool_settings(given: Given, like: str | None) -> PoolSettings:
    settings = build(PoolSettings, given)
    omits_nan = like is not None and FRAMEWORKS[like].omits_nan and settings.reduction.has_winner
    if like is not None and omits_nan and settings.nan_policy == "propagate":
        raise UsageError(
            f"{FRAMEWORKS[like].title} passes over NaN; drop --like or --nan-policy propagate"
        )
    if isinstance(settings.rank_by, str) and settings.rank_by != LUMA:
        raise UsageError(f"--rank-by {settings.rank_by} must be a channel's number, or {LUMA}")
    if settings.priority is not None and not given.get("labels"):
        raise UsageError("--priority ranks classes; add --labels or --labels-from")
    if given.get("labels") and not settings.reduction.takes_labels:
        raise UsageError(f"--reduce {settings.reduce} would invent classes, so --labels refuses it")
    return settings


def weldon_settings(given: Given) -> WeldonSettings | None:
    """None without a k."""
    if given.get("k") is None:
        names = ["k_low", "score", "alpha", "pad_short"]
        refuse(given, names, "is for Weldon pooling; add --weldon-k")
        return None
    if not given.get("score"):
        refuse(given, ["alpha"], "weighs the low side of a score; add --score")
        return build(WeldonSettings, given)
    if 0 in (given["k"], given.get("k_low")):
        refuse(given, ["alpha"], "weighs one side against the other, but one side's k is 0")
    return build(WeldonSettings, {**given, "alpha": 1.0} if given.get("alpha") is None else given)


def bag_reading(given: Given) -> ReadSettings:
    """How Weldon pooling reads a file, in which `rank_by` may name a column or an array."""
    rank_by = given.get("rank_by")
    rank_key = rank_by if isinstance(rank_by, str) and rank_by != LUMA else None
    return build(ReadSettings, given, as_bags=True, rank_key=rank_key)


def warn(messages: Iterable[str]) -> None:
    """Warn at the line that called the library."""
    for message in messages:
        warnings.warn(message, stacklevel=_depth_in_library())


def _depth_in_library() -> int:
    frame, depth = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, depth = frame.f_back, depth + 1
    return depth


def _grid_settings(given: Given) -> GridSettings:
    u = given.get("random_u")
    if isinstance(u, str):
        from fracpool_cli.files.reading import open_image

        build(GridSettings, given, random_u=None, u_file=u)  # Wrong usage comes before reading.
        with open_image(u, ReadSettings(), f"-u {u}: ") as image:
            plane_u = image.whole().copy()
        return build(GridSettings, given, random_u=None, u_file=u, plane_u=plane_u)
    if isinstance(u, np.ndarray):
        return build(GridSettings, given, random_u=None, plane_u=u)
    return build(GridSettings, given)


def _as_numbers(keyword: str, value: Any) -> Any:
    """Tensors and nested lists as arrays, and a generator as the seed that it draws."""
    if type(value) in _PLAIN_TYPES and not (keyword == "random_u" and type(value) is tuple):
        return value
    if keyword == "seed" and isinstance(value, np.random.Generator):
        return int(value.integers(1, 2**32))
    if is_tensor(value) or (keyword == "random_u" and isinstance(value, Iterable)):
        array = plain_array(keyword, value)
        if array.ndim >= 2:
            return array
        if is_tensor(value) or is_bfloat16(array.dtype):
            return as_numbers(array)
    return value
