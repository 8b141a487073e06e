"""Draw the sample raster and the sample stack: `python scripts/make_rasters.py`."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import tifffile

FOLDER = Path(__file__).resolve().parent.parent / "sample_images"
SEA = 65535


def island() -> None:
    """Heights in metres, with three masts of one pixel. The sea is nodata."""
    y, x = np.mgrid[-1:1:120j, -1.5:1.5:180j]
    coast = 1 + 0.12 * np.sin(5 * np.arctan2(y, x)) + 0.08 * np.sin(9 * x + 2)
    inland = 1 - np.hypot(x / 1.25, y / 0.8) / coast
    heights = 420 * inland * (1 + 0.35 * np.sin(6 * x) * np.cos(5 * y))
    heights[[40, 66, 85], [60, 128, 84]] += 300
    crs = (1, 1, 0, 4, 1024, 0, 1, 1, 1025, 0, 1, 1, 3072, 0, 1, 32628, 3076, 0, 1, 9001)
    tifffile.imwrite(
        FOLDER / "island.tif",
        np.where(inland > 0, heights, SEA).astype(np.uint16),
        compression="zlib",
        predictor=True,
        metadata=None,
        extratags=[
            (33550, "d", 3, (30, 30, 0)),
            (33922, "d", 6, (0, 0, 0, 300_000, 3_300_000, 0)),
            (34735, "H", len(crs), crs),
            (42113, "s", 0, str(SEA)),
        ],
    )


def cells() -> None:
    """Round nuclei in one channel, and spots of one voxel in the other."""
    rng = np.random.default_rng(0)
    z, y, x = np.mgrid[:12, :64, :96]
    nuclei, spots = np.zeros((2, *z.shape))
    for depth, row, column in ((4, 18, 20), (7, 44, 38), (5, 22, 62), (6, 46, 78)):
        distance = np.sqrt((3 * (z - depth)) ** 2 + (y - row) ** 2 + (x - column) ** 2)
        nuclei += 1800 / (1 + np.exp(distance - 11))
    spots.flat[rng.choice(spots.size, 60, replace=False)] = rng.integers(2000, 4000, 60)
    said = {"axes": "ZCYX", "Channel": {"Name": ["nuclei", "spots"]}}
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 1.5}
    tifffile.imwrite(
        FOLDER / "cells.ome.tif",
        (100 + np.stack([nuclei // 16 * 16, spots], axis=1)).astype(np.uint16),
        compression="zlib",
        metadata={**said, **sizes, "UUID": "urn:uuid:00000000-0000-4000-8000-000000000000"},
    )


if __name__ == "__main__":
    island()
    cells()
