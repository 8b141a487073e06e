"""Picking an array, and its coordinates, from a file that holds several by name."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import replace
from typing import NamedTuple

from fracpool_cli.errors import FracpoolError
from fracpool_cli.image import Image
from fracpool_cli.settings.files import ReadSettings

_FEATURES, _COORDS = "features", "coords"


class Contents(NamedTuple):
    keys: list[str]
    pick: Callable[[str], Image]
    scales: Container[str] = ()
    """The keys of arrays that only describe another's axis."""


def read_container(opening: AbstractContextManager[Contents], settings: ReadSettings) -> Image:
    with ExitStack() as stack:
        contents = Contents(*stack.enter_context(opening))
        keys, named = contents.keys, settings.coords if isinstance(settings.coords, str) else None
        coords_key = _existing(named, keys, "--coords") if named else _COORDS
        key = _data_key(contents, settings.key, coords_key)
        coords = None
        if coords_key in keys and coords_key != key:
            # Coordinates that nobody asked for must not make the file unreadable.
            with nullcontext() if named else suppress(FracpoolError):
                coords = _named(contents, coords_key).whole()
        image = _named(contents, key)
        origin = image.header.origin._replace(others=tuple(each for each in keys if each != key))
        header = image.header._replace(origin=origin)
        return replace(image, header=header, coords=coords, close=stack.pop_all().close)


def listed(keys: Sequence[str]) -> str:
    return ", ".join(keys[:12]) + f" and {len(keys) - 12} more" * (len(keys) > 12)


def _named(contents: Contents, key: str) -> Image:
    try:
        return contents.pick(key)
    except FracpoolError as error:
        raise FracpoolError(f"array {key}: {error}") from error


def _data_key(contents: Contents, given: str | None, coords_key: str) -> str:
    if given is not None:
        return _existing(given, contents.keys, "--key")
    others = [key for key in contents.keys if key != coords_key]
    others = [key for key in others if key not in contents.scales] or others
    if len(others) == 1:
        return others[0]
    if _FEATURES in contents.keys:
        return _FEATURES
    raise FracpoolError(f"it holds the arrays {listed(contents.keys)}; choose one with --key")


def _existing(given: str, keys: list[str], flag: str) -> str:
    if given.lstrip("/") not in keys:
        raise FracpoolError(f"{flag} {given} is not in it; it holds the arrays {listed(keys)}")
    return given.lstrip("/")
