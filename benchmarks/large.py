"""Files far larger than the memory that they are pooled in. Needs 10 GB of disk."""

from __future__ import annotations

import itertools
import math
import os
import shutil
import statistics
import sys
import zlib
from collections.abc import Callable
from functools import partial

import h5py
import netCDF4
import numpy as np
import tifffile
from numpy.lib import format as npy

from benchmarks import data
from benchmarks.processes import FRACPOOL, execute, watch
from benchmarks.timing import heading, medians, row, shape_text
from fracpool_cli.engine.arrays.dtypes import Array

SHAPES = {
    "Many planes": ((500, 64, 56, 56), (5000, 64, 56, 56), "NCHW"),
    "One plane": ((10_000, 10_000), (31_623, 31_623), "HW"),
    "One signal": ((10**8,), (10**9,), "L"),
}
COLUMNS = ("Input", "Command", "0.4 GB, s", "4 GB, s", "Growth", "Anonymous memory, MB")
TILE = 512
SIDES = (28 * TILE, 88 * TILE)
GEOTIFF = [
    (33550, "d", 3, (30, 30, 0)),
    (33922, "d", 6, (0, 0, 0, 3e5, 6e6, 0)),
    (34735, "H", 12, (1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32633)),
]
NODATA = (42113, "s", 0, "65535")
ONLY_READING = """
import gc, os
os.environ["OPENBLAS_NUM_THREADS"] = "1"
gc.disable()
import rasterio
rasterio.open("in.tif", num_threads="all_cpus").read()
os._exit(0)
"""
"""The least that a program on rasterio must do."""


def run(rounds: int) -> None:
    for table in (arrays, rasters, gdal, mode):
        table(rounds)


def arrays(rounds: int) -> None:
    heading("4 GB of float32", *COLUMNS)
    for name, (small, large, layout) in SHAPES.items():
        for path, shape in (("small", small), ("large", large)):
            _write_npy(path, shape)
        for command in ("pool --seed 1 --mask", "weldon -k 5 --mask"):
            growth = _growth(f"{command} --layout {layout}", rounds)
            row(f"{name}, {shape_text(large)}", f"`{command.split()[0]} --mask`", *growth)


def rasters(rounds: int) -> None:
    heading(f"4 GB of uint16 with nodata, in tiles of {TILE} by {TILE}", *COLUMNS)
    writers: dict[str, Callable[[str, int], None]] = {
        "GeoTIFF": partial(_write_tiles, packed=False),
        "GeoTIFF, deflate": partial(_write_tiles, packed=True),
        "HDF5, gzip": _write_chunks,
        "netCDF, zlib": _write_netcdf,
    }
    for name, write in writers.items():
        for path, side in zip(("small", "large"), SIDES, strict=True):
            write(path, side)
        row(name, "`pool -r 2.5`", *_growth("pool -r 2.5 --seed 1 --format same", rounds))


def gdal(rounds: int) -> None:
    """Both read and write deflate. GDAL gets the faster of one thread and all of them."""
    columns = ("fracpool, s", "GDAL, s", "Speed-up", "Only reading, s", "Result, MB", "GDAL's, MB")
    heading("Deflate GeoTIFFs of uint16, with pixels of 30 m", "Input", "Work", *columns)
    deflate = "-q -co COMPRESS=DEFLATE -co PREDICTOR=2 in.tif gdal.tif"
    threads = "-co NUM_THREADS=ALL_CPUS --config GDAL_NUM_THREADS ALL_CPUS"
    maxima = "-r 2.5 --seed 1", "gdalwarp", f"-overwrite -r max -tr 75 75 {deflate}"
    means = (
        "--pixel-size 100 --reduce mean",
        "gdal_translate",
        f"-r average -tr 100 100 -co ZLEVEL=1 {deflate}",
    )
    for side, has_nodata, (options, peer, words) in (
        (7000, False, means),
        (7000, True, means),
        (7000, False, maxima),
        (12_000, False, maxima),
        (12_000, True, maxima),
    ):
        tile, tags = (None, [*GEOTIFF, NODATA]) if has_nodata else ((TILE, TILE), GEOTIFF)
        values = _terrain(side, with_gaps=has_nodata)
        tifffile.imwrite("in.tif", values, tile=tile, compression="zlib", extratags=tags)
        warping = "-multi -wo NUM_THREADS=ALL_CPUS" if peer == "gdalwarp" else ""
        rivals = {
            "ours": partial(execute, FRACPOOL, f"pool in.tif {options} -o ours.tif"),
            "plain": partial(execute, [peer], words),
            "threads": partial(execute, [peer], f"{warping} {threads} {words}"),
            "reading": partial(execute, [sys.executable, "-c", ONLY_READING]),
        }
        times = medians(rivals, min(rounds, 5))
        ours, theirs = times["ours"] / 1000, min(times["plain"], times["threads"]) / 1000
        sizes = (os.path.getsize(path) / 1e6 for path in ("ours.tif", "gdal.tif"))
        name = f"{side:,} squared, {'strips with nodata' if has_nodata else 'tiles'}"
        work = f"`{options}` beside `{peer}`"
        row(name, work, ours, theirs, theirs / ours, times["reading"] / 1000, *sizes)


def mode(rounds: int) -> None:
    """Land cover from 30 m to 100 m, and to 90 m, where no pixel is split."""
    columns = "fracpool, s", "gdalwarp, s", "Speed-up", "Cells that differ, %"
    heading("The mode of a deflate GeoTIFF of uint8, 7,000 squared", "Classes", "To, m", *columns)
    regions = data.regions(700, 700, 19).astype(np.uint8)
    noise = np.random.default_rng(0).integers(0, 19, (7000, 7000), np.uint8)
    threads = "-multi -wo NUM_THREADS=ALL_CPUS -co NUM_THREADS=ALL_CPUS"
    for name, values in (("Regions", np.tile(regions, (10, 10))), ("Noise", noise)):
        tifffile.imwrite(
            "in.tif",
            values,
            tile=(TILE, TILE),
            compression="zlib",
            extratags=GEOTIFF,
            metadata=None,
        )
        for size in (100, 90):
            ours = f"pool in.tif --pixel-size {size} --reduce mode -o ours.tif"
            words = f"-q -overwrite -r mode -tr {size} {size} -co COMPRESS=DEFLATE in.tif gdal.tif"
            rivals = {
                "ours": partial(execute, FRACPOOL, ours),
                "plain": partial(execute, ["gdalwarp"], words),
                "threads": partial(execute, ["gdalwarp"], f"{threads} {words}"),
            }
            times = medians(rivals, min(rounds, 5))
            seconds, theirs = times["ours"] / 1000, min(times["plain"], times["threads"]) / 1000
            a, b = (tifffile.imread(path)[:2100, :2100] for path in ("ours.tif", "gdal.tif"))
            row(name, size, seconds, theirs, theirs / seconds, 100 * float(np.mean(a != b)))


def _growth(command: str, rounds: int) -> tuple[float, ...]:
    """The seconds for the files `small` and `large`, their ratio, and the most memory."""
    seconds, memory = [], 0.0
    for path in ("small", "large"):
        runs = []
        for _ in range(min(rounds, 3)):
            os.sync()
            runs.append(watch(f"{command} {path} -o out"))
            shutil.rmtree("out")
        seconds.append(statistics.median(each.seconds for each in runs))
        memory = max(memory, *(each.anonymous for each in runs))
    return *seconds, seconds[1] / seconds[0], memory


def _terrain(side: int, with_gaps: bool = True) -> Array:
    """Hills with noise on them. The gaps are the valleys, about a tenth of it."""
    wave = (1000 + 900 * np.sin(np.arange(side) / 81.5)).astype(np.uint16)
    values: Array = wave[:, None] + wave
    gaps = values < 750
    values += np.random.default_rng(0).integers(0, 16, values.shape, np.uint16)
    if with_gaps:
        values[gaps] = 65535
    return values


def _write_tiles(path: str, side: int, packed: bool) -> None:
    tile = _terrain(TILE).tobytes()
    tifffile.imwrite(
        path,
        itertools.repeat(zlib.compress(tile) if packed else tile, (side // TILE) ** 2),
        shape=(side, side),
        dtype="uint16",
        tile=(TILE, TILE),
        compression="zlib" if packed else None,
        bigtiff=True,
        extratags=[*GEOTIFF, NODATA],
    )


def _write_chunks(path: str, side: int) -> None:
    with h5py.File(path, "w") as file:
        data = file.create_dataset("x", (side, side), "u2", chunks=(TILE, TILE), compression="gzip")
        data.attrs["_FillValue"] = np.uint16(65535)
        _fill_with_terrain(data)


def _write_netcdf(path: str, side: int) -> None:
    """netCDF4 lays the file out, and h5py fills it, which need not compress each chunk anew."""
    with netCDF4.Dataset(path, "w") as file:
        axes = [file.createDimension(name, side) for name in ("y", "x")]
        file.createVariable(
            "z", "u2", axes, "zlib", shuffle=False, chunksizes=(TILE, TILE), fill_value=65535
        )
    with h5py.File(path, "r+") as file:
        _fill_with_terrain(file["z"])


def _fill_with_terrain(data: h5py.Dataset) -> None:
    chunk = zlib.compress(_terrain(TILE).tobytes())
    for corner in itertools.product(range(0, data.shape[0], TILE), repeat=2):
        data.id.write_direct_chunk(corner, chunk)


def _write_npy(path: str, shape: tuple[int, ...]) -> None:
    noise = np.random.default_rng(0).standard_normal(10_000_019, np.float32)
    with open(path, "wb") as file:
        npy.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        for written in range(0, math.prod(shape), len(noise)):
            file.write(noise[: math.prod(shape) - written].data)
