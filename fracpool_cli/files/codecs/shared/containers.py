"""Picking an array, and its coordinates, from a file that holds several by name."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.refusals import check_pixels
from fracpool_cli.image import Image
from fracpool_cli.settings.files import ReadSettings

_FEATURES, _COORDS = "features", "coords"
_MOST_LISTED = 12


class Contents(NamedTuple):
    keys: list[str]
    pick: Callable[[str], Image]
    scales: Container[str] = ()
    """The keys of arrays that only describe another's axis."""


def read_container(opening: AbstractContextManager[Contents], settings: ReadSettings) -> Image:
    with ExitStack() as stack:
        contents = stack.enter_context(opening)
        keys, named = contents.keys, settings.coords if isinstance(settings.coords, str) else None
        coords_keys = _coords_keys(named, keys) if named else [_COORDS]
        key = _data_key(contents, settings.key, coords_keys)
        coords = None
        if coords_keys[0] in keys and coords_keys != [key]:
            # Coordinates that nobody asked for must not make the file unreadable.
            with nullcontext() if named else suppress(FracpoolError):
                coords = _coords(contents, coords_keys, settings)
        image = _named(contents, key)
        origin = image.header.origin._replace(others=tuple(each for each in keys if each != key))
        header = image.header._replace(origin=origin)
        return replace(image, header=header, coords=coords, close=stack.pop_all().close)


def listed(keys: Sequence[str]) -> str:
    shown = ", ".join(keys[:_MOST_LISTED])
    if len(keys) > _MOST_LISTED:
        return f"{shown} and {len(keys) - _MOST_LISTED} more"
    return shown


def several_images(keys: Sequence[str]) -> FracpoolError:
    return FracpoolError(f"it holds the images {listed(keys)}; choose one with --key")


def _named(contents: Contents, key: str) -> Image:
    try:
        return contents.pick(key)
    except FracpoolError as error:
        raise FracpoolError(f"array {key}: {error}") from error


def _coords_keys(given: str, keys: list[str]) -> list[str]:
    """One array of pairs, or an array for x and one for y."""
    names = [name.strip() for name in given.split(",")]
    apart = len(names) == 2 and given not in keys and given.lstrip("/") not in keys
    return [existing_key(name, keys, "--coords") for name in (names if apart else [given])]


def _coords(contents: Contents, keys: list[str], settings: ReadSettings) -> Array:
    images = [_named(contents, key) for key in keys]
    shapes = [image.header.shape for image in images]
    check_pixels(math.prod(shapes[0]), settings, "coordinates")
    if len(images) == 1:
        return images[0].whole()
    x, y = (shape[:-1] if shape[1:] and shape[-1] == 1 else shape for shape in shapes)
    if x != y:
        raise FracpoolError(
            f"--coords {keys[0]} has shape {shapes[0]} but {keys[1]} has {shapes[1]}; "
            "each needs one number for each tile"
        )
    return np.stack([image.whole().reshape(x) for image in images], -1)


def _data_key(contents: Contents, given: str | None, coords_keys: list[str]) -> str:
    if given is not None:
        return existing_key(given, contents.keys, "--key")
    others = [key for key in contents.keys if key not in coords_keys]
    others = [key for key in others if key not in contents.scales] or others
    if len(others) == 1:
        return others[0]
    if _FEATURES in contents.keys:
        return _FEATURES
    raise FracpoolError(f"it holds the arrays {listed(contents.keys)}; choose one with --key")


def existing_key(given: str, keys: Sequence[str], flag: str) -> str:
    """HDF5's paths are listed without their first slash, which other keys may well have."""
    for key in (given, given.lstrip("/")):
        if key in keys:
            return key
    raise FracpoolError(f"{flag} {given} is not in it; it holds the arrays {listed(keys)}")
