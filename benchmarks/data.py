"""Inputs for the benchmarks. The peers branch on values, so the kind of data matters."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from fracpool_cli.engine.arrays.dtypes import Array

KINDS = ("noise", "relu", "photo")
MAPS = [
    ((32, 64, 56, 56), (40, 40)),
    ((256, 160, 32, 32), (22, 22)),
    ((1, 3, 3000, 4000), (2121, 2828)),
]
BAGS = [
    ((1, 12_000_000, 3), 10),
    ((64, 10_000, 8), 5),
    ((32, 196, 2048), 5),
    ((16, 100_000, 1), 100),
]


@lru_cache(maxsize=3)
def tensor(kind: str, shape: tuple[int, ...]) -> Array:
    """float32 data whose last two axes are planes."""
    if kind != "photo":
        noise = np.random.default_rng(0).standard_normal(shape, np.float32)
        return np.maximum(noise, 0) if kind == "relu" else noise
    height, width = shape[-2:]
    rows, columns = 3000 // height, 4000 // width
    planes = photo(3000, 4000).transpose(2, 0, 1)[:, : rows * height, : columns * width]
    crops = planes.reshape(3, rows, height, columns, width).transpose(0, 1, 3, 2, 4)
    return np.asarray(np.resize(crops, shape) / np.float32(255))


def series(kind: str, shape: tuple[int, ...]) -> Array:
    """float32 data whose last axis is a bag's instances."""
    return np.resize(tensor(kind, (1, 3, 3000, 4000)), shape)


@lru_cache(maxsize=1)
def photo(height: int, width: int, seed: int = 0) -> Array:
    """uint8 RGB like a photo: detail at every scale, mostly in brightness, and grain."""
    rng = np.random.default_rng(seed)
    image = np.full((height, width, 3), 120, np.float32)
    for cell, strength in ((512, 40), (128, 22), (32, 12), (8, 7), (2, 4)):
        size = (height // cell + 2, width // cell + 2)
        coarse = rng.normal(128, strength, (*size, 1)) + rng.normal(0, strength / 4, (*size, 3))
        layer = Image.fromarray(coarse.clip(0, 255).astype(np.uint8))
        image += np.asarray(layer.resize((width, height), Image.Resampling.BICUBIC)) - np.float32(
            128
        )
    image += 1.5 * rng.standard_normal((height, width, 1), np.float32)
    return image.clip(0, 255).astype(np.uint8)


def save_photo(path: Path, height: int = 3000, width: int = 4000) -> Path:
    Image.fromarray(photo(height, width)).save(path, quality=92)
    return path


def regions(height: int, width: int, classes: int) -> Array:
    """uint16 like a street's labels: some 300 regions, whose borders wind."""
    rng = np.random.default_rng(0)
    places = []
    for index, side, cells in zip(
        np.indices((height, width)), (height, width), (15, 20), strict=True
    ):
        bends = Image.fromarray(rng.standard_normal((30, 40), np.float32))
        bend = np.asarray(bends.resize((width, height), Image.Resampling.BICUBIC))
        places.append((index * cells / side + 0.2 * bend).astype(int).clip(0, cells - 1))
    return np.asarray(rng.integers(0, classes, (15, 20), np.uint16)[tuple(places)])
