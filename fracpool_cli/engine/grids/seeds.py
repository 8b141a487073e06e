"""Seeds to random numbers.

A seed must keep its grid for ever, so this uses only the raw stream of PCG64, which NumPy holds
fixed, and none of `Generator`'s methods, which it does not. Changing anything here changes grids.
"""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.settings.grids import GridSettings

_U_STEPS = 10**6


def _raw(seed: int, layer: int, axis: int, count: int) -> Array:
    """`count` random 64-bit words from the stream of one layer and axis."""
    sequence = np.random.SeedSequence(seed, spawn_key=(layer, axis))
    return np.random.PCG64(sequence).random_raw(count)


@lru_cache(maxsize=256)
def draw_u(seed: int, layer: int, axis: int) -> float:
    """One axis's `u`. It has six decimals, so the number reported is exactly the number used."""
    return (int(_raw(seed, layer, axis, 1)[0]) % (_U_STEPS - 1) + 1) / _U_STEPS


def fresh_u() -> float:
    """A `u` like those of `draw_u`, for a caller who can never ask for its seed."""
    return (int.from_bytes(os.urandom(8)) % (_U_STEPS - 1) + 1) / _U_STEPS


def draw_plane_u(seed: int, shape: Sequence[int]) -> Array:
    """An array of `u`, such as one for each plane and axis. Its first is that of `draw_u`."""
    steps = _raw(seed, 0, 0, math.prod(shape)) % (_U_STEPS - 1) + 1
    us: Array = steps.reshape(shape) / _U_STEPS
    return us


def draw_subset(seed: int, layer: int, axis: int, size: int, chosen: int) -> Array:
    """`size` bools of which `chosen` are true, every arrangement as likely as any other."""
    subset = np.zeros(size, bool)
    subset[np.argsort(_raw(seed, layer, axis, size), kind="stable")[:chosen]] = True
    return subset


def for_file(settings: GridSettings, relative_stem: str) -> GridSettings:
    """The settings with a file's own seed. Stored results depend on this staying as it is."""
    import hashlib
    import unicodedata

    name = unicodedata.normalize("NFC", relative_stem.replace(os.sep, "/"))
    digest = hashlib.sha256(f"{settings.seed}:{name}".encode(errors="surrogateescape")).digest()
    return replace(settings, seed=int.from_bytes(digest[:6]))
