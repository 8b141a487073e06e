"""Seeds to random numbers.

A seed must keep its grid for ever, so this uses only the raw stream of PCG64, which NumPy holds
fixed, and none of `Generator`'s methods, which it does not. Changing anything here changes grids.
"""

from __future__ import annotations

import os
from dataclasses import replace

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.settings.grids import GridSettings

_U_STEPS = 10**6


def _raw(seed: int, layer: int, axis: int, count: int) -> Array:
    sequence = np.random.SeedSequence(seed, spawn_key=(layer, axis))
    return np.random.PCG64(sequence).random_raw(count)


def draw_u(seed: int, layer: int, axis: int) -> float:
    """A `u` with six decimals, so that the number reported is exactly the number used."""
    return (int(_raw(seed, layer, axis, 1)[0]) % (_U_STEPS - 1) + 1) / _U_STEPS


def draw_subset(seed: int, layer: int, axis: int, size: int, chosen: int) -> Array:
    """`size` bools of which `chosen` are true, every arrangement as likely as any other."""
    subset = np.zeros(size, bool)
    subset[np.argsort(_raw(seed, layer, axis, size), kind="stable")[:chosen]] = True
    return subset


def for_file(settings: GridSettings, mirror: str) -> GridSettings:
    """The settings with a file's own seed. Stored results depend on this staying as it is."""
    import hashlib
    import unicodedata

    name = unicodedata.normalize("NFC", mirror.replace(os.sep, "/"))
    digest = hashlib.sha256(f"{settings.seed}:{name}".encode(errors="surrogateescape")).digest()
    return replace(settings, seed=int.from_bytes(digest[:6]))
