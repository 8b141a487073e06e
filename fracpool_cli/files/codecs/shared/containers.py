"""Pick an array, and what belongs to it, from a file that holds several by name."""

from __future__ import annotations

import math
import posixpath
import re
from collections.abc import Callable, Container, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.tiles import Box
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs import check_pixels
from fracpool_cli.image import Image
from fracpool_cli.settings.files import ReadSettings

_FEATURES, _COORDS = "features", "coords"
_MOST_LISTED = 12
_MASK_NAME = re.compile(r"(?:^|_)(?:masks?|valid)$", re.IGNORECASE)


class Contents(NamedTuple):
    """The arrays of an open file, by name."""

    keys: list[str]
    pick: Callable[[str], Image]
    scales: Container[str] = ()
    """The keys of arrays that only describe another's axis."""


def read_container(opening: AbstractContextManager[Contents], settings: ReadSettings) -> Image:
    """Open the array that `--key` picks. Further matches of a pattern are its companions."""
    if settings.group_by is not None:
        raise FracpoolError("--group-by is for CSV; for an array of each slide, give --key '*'")
    with ExitStack() as stack:
        contents = stack.enter_context(opening)
        first, *others = (
            _with_siblings(contents, k, settings) for k in _data_keys(contents, settings)
        )
        unread = tuple(key for key in contents.keys if key != first.header.origin.key)
        header = first.header._replace(origin=first.header.origin._replace(others=unread))
        return replace(first, header=header, companions=tuple(others), close=stack.pop_all().close)


def listed(keys: Sequence[str]) -> str:
    """The first few keys, for a message."""
    shown = ", ".join(keys[:_MOST_LISTED])
    if len(keys) > _MOST_LISTED:
        return f"{shown} and {len(keys) - _MOST_LISTED} more"
    return shown


def several_images(keys: Sequence[str]) -> FracpoolError:
    """The error for a file of several images, when `--key` picks none."""
    return FracpoolError(f"it holds the images {listed(keys)}; choose one with --key")


def no_such_image(given: str, keys: Sequence[str]) -> FracpoolError:
    """The error for a `--key` that picks none of a file's images."""
    return FracpoolError(f"--key {given} is no image in it; its images are {listed(keys)}")


def _named(contents: Contents, key: str) -> Image:
    """Open one array, with its key in any error."""
    try:
        return contents.pick(key)
    except FracpoolError as error:
        raise FracpoolError(f"array {key}: {error}") from error


def _data_keys(contents: Contents, settings: ReadSettings) -> list[str]:
    """The keys of the arrays to pool: those that `--key` gives, or else the obvious one."""
    keys, given = contents.keys, settings.key
    if given is not None and not settings.has_key_pattern:
        return [existing_key(given, keys, "--key")]
    helpers = [_COORDS, *_coords_names(settings, keys), settings.valid, settings.rank_key]
    patterns = [each for name in filter(None, helpers) for each in (name.lstrip("/"), f"*/{name}")]
    data = [key for key in keys if not any(fnmatchcase(key, pattern) for pattern in patterns)]
    data = [key for key in data if key not in contents.scales] or data
    if given is not None:
        if matches := [key for key in data if fnmatchcase(key.lstrip("/"), given.lstrip("/"))]:
            return matches
        raise FracpoolError(f"--key {given} matches nothing; it holds the arrays {listed(keys)}")
    if len(data) > 1 and settings.as_bags and settings.valid is None:
        _refuse_padded(contents, data)
    if len(data) == 1 or _FEATURES in keys:
        return data if len(data) == 1 else [_FEATURES]
    if not data and settings.rank_key in keys:
        return [str(settings.rank_key)]
    advice = ", or take each as a bag with --key '*'" if settings.as_bags else ""
    raise FracpoolError(f"it holds the arrays {listed(keys)}; choose one with --key{advice}")


def _refuse_padded(contents: Contents, keys: list[str]) -> None:
    """Refuse bags beside an array that marks their real tiles, as padding would be ranked too."""
    headers = {}
    for key in keys if len(keys) <= _MOST_LISTED else ():
        with suppress(FracpoolError):
            headers[key] = contents.pick(key).header
    marks = [k for k, header in headers.items() if header.dtype == bool or _MASK_NAME.search(k)]
    for key in [_FEATURES] if _FEATURES in headers else headers.keys() - marks:
        for name in marks:
            if _with_channel_axis(headers[name].shape, headers[key].shape):
                raise FracpoolError(
                    f"its array {name} seems to mark the real tiles of {key}; give --valid {name} "
                    f"to leave out the padding, or --key {key} to rank every row"
                )


def _with_siblings(contents: Contents, key: str, settings: ReadSettings) -> Image:
    """One array, with the coordinates, real tiles and ranks that belong to it."""

    def sibling(name: str) -> str | None:
        return _sibling_key(name, key, settings.key, contents.keys)

    image = _named(contents, key)
    if settings.has_key_pattern:  # A cohort need not fit in memory, so no bag is kept.
        image = replace(image, read=lambda box: contents.pick(key).read(box), bag_name=key)
    if names := _coords_names(settings, contents.keys):
        found = [existing_key(sibling(name) or name, contents.keys, "--coords") for name in names]
        if found != [key]:
            image = replace(image, coords=_coords(contents, found, settings))
    elif (usual := sibling(_COORDS)) not in (None, key):
        # Coordinates that nobody asked for must not make the file unreadable.
        with suppress(FracpoolError):
            image = replace(image, coords=_coords(contents, [str(usual)], settings))
    if settings.rank_key and (ranks := sibling(settings.rank_key)):
        image = replace(image, ranks=_named(contents, ranks).whole())
    if settings.valid is not None:
        name = existing_key(sibling(settings.valid) or settings.valid, contents.keys, "--valid")
        image = _with_real_tiles(image, _named(contents, name).whole(), name)
    return image


def _sibling_key(name: str, key: str, pattern: str | None, keys: list[str]) -> str | None:
    """Find `name` in the group of `key`. A `*` in it stands for what the pattern's matched."""
    if pattern and "*" in name and pattern.count("*") == 1:
        before, after = pattern.lstrip("/").split("*")
        name = name.replace("*", key.removeprefix(before).removesuffix(after))
    candidates = (posixpath.join(posixpath.dirname(key), name), name, name.lstrip("/"))
    return next((each for each in candidates if each in keys), None)


def _with_real_tiles(image: Image, valid: Array, name: str) -> Image:
    """Mark as missing the tiles where `valid`, the array called `name`, is false."""
    header = image.header
    if valid.dtype.kind not in "biuf" or not np.isin(valid, (0, 1)).all():
        raise FracpoolError(f"--valid {name} must be true for each real tile, and else false")
    if (shape := _with_channel_axis(valid.shape, header.shape)) is None:
        raise FracpoolError(
            f"--valid {name} has shape {valid.shape}, which does not mark the tiles of shape "
            f"{header.shape}; it needs that shape without the channels"
        )
    padding = (valid == 0).reshape(shape)

    def invalid(box: Box) -> Array:
        parts = (part if n > 1 else slice(None) for part, n in zip(box, shape, strict=True))
        return np.asarray(padding[tuple(parts)])

    return replace(image, header=header._replace(masked=True), invalid=invalid)


def _with_channel_axis(marks: tuple[int, ...], shape: tuple[int, ...]) -> tuple[int, ...] | None:
    """`marks` with a 1 for the axis of `shape` that it lacks. None if it does not fit."""
    if marks in (shape, (*shape[:-1], 1)):
        return marks
    for axis in reversed(range(len(shape))):
        if marks and marks == (*shape[:axis], *shape[axis + 1 :]):
            return (*shape[:axis], 1, *shape[axis + 1 :])
    return None


def _coords_names(settings: ReadSettings, keys: list[str]) -> list[str]:
    """What `--coords` names: one array of pairs, or an array for x and one for y."""
    if not isinstance(given := settings.coords, str):
        return []
    names = [name.strip() for name in given.split(",")]
    is_apart = len(names) == 2 and given not in keys and given.lstrip("/") not in keys
    return names if is_apart else [given]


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


def existing_key(given: str, keys: Sequence[str], flag: str) -> str:
    """The key that a flag names. An HDF5 path may be given with its first slash."""
    for key in (given, given.lstrip("/")):
        if key in keys:
            return key
    raise FracpoolError(f"{flag} {given} is not in it; it holds the arrays {listed(keys)}")
