"""Open a raster so that GDAL sees one local file and its sidecars, and nothing else."""

from __future__ import annotations

import logging
import math
import os
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError, fromstring

from fracpool_cli.disk.sidecars import sidecars
from fracpool_cli.disk.staging import work_folder
from fracpool_cli.engine.threads import thread_count
from fracpool_cli.errors import FracpoolError, missing_extra
from fracpool_cli.files.codecs import unsupported
from fracpool_cli.files.codecs.shared.containers import no_such_image, several_images
from fracpool_cli.settings import memory

try:
    import rasterio
    from rasterio.crs import CRS as CRS
    from rasterio.enums import MaskFlags
    from rasterio.session import DummySession
    from rasterio.windows import Window as Window
except ImportError:
    raise missing_extra("a georeferenced raster", "geo") from None

_DRIVERS = {
    "tiff": "GTiff",
    "png": "PNG",
    "jpeg": "JPEG",
    "jpeg2000": "JP2OpenJPEG",
    "gif": "GIF",
    "bmp": "BMP",
    "webp": "WEBP",
    "pnm": "PNM",
}
_THREADS_FROM = 1 << 16
"""Pixels in a strip or tile. On smaller ones, GDAL's threads cost more time than they save."""
_FIRST_PROCESS = os.getpid()
"""A forked process would wait for ever on GDAL's threads, which it does not inherit."""

logging.getLogger("rasterio").addHandler(logging.NullHandler())


def gdal(**options: object) -> Any:
    """GDAL's settings, for a `with` around each use. Its cache would take 5% of all memory."""
    return rasterio.Env(
        session=DummySession(),
        GDAL_CACHEMAX=max(2 * memory.block_bytes(), 1 << 20),
        GDAL_ERROR_ON_LIBJPEG_WARNING=True,
        **options,
    )


def open_dataset(path: str, kind: str, stack: ExitStack) -> Any:
    """Open rasterio's dataset, which lasts as long as `stack`.

    GDAL opens any overview file that it finds with any driver, and takes some names for URLs or
    archives. So it is given links in a folder of their own, under a plain name.
    """
    if kind not in _DRIVERS:
        raise unsupported(f"georeferenced {kind}", "convert it to GeoTIFF")
    folder = stack.enter_context(work_folder())
    stem, suffix = os.path.splitext(path)
    beside = sidecars(path)
    for source in beside:
        if not _is_well_formed(source):
            raise _unusable(source)
    for source in (path, *beside):
        link = os.path.join(folder, "raster" + source.removeprefix(stem))
        try:
            os.symlink(os.path.abspath(source), link)
        except OSError:  # Windows allows links only to some users.
            shutil.copyfile(source, link)
    dataset = _opened(os.path.join(folder, "raster" + suffix), kind, stack)
    for source in beside:
        if _was_passed_over(source, dataset):
            raise _unusable(source)
    return dataset


def chosen_page(dataset: Any, key: str | None, stack: ExitStack) -> tuple[Any, list[str]]:
    """The one of a GeoTIFF's images that `key` picks, and the keys of the others."""
    count = len(dataset.tags(ns="SUBDATASETS")) // 2 if dataset.driver == "GTiff" else 0
    keys = [str(number) for number in range(max(count, 1))]
    if key is None and count > 1:
        raise several_images(keys)
    if key is not None and key not in keys:
        raise no_such_image(key, keys)
    if key is None or count < 2:
        return dataset, []
    name = dataset.tags(ns="SUBDATASETS")[f"SUBDATASET_{int(key) + 1}_NAME"]
    return _opened(name, "tiff", stack), [each for each in keys if each != key]


def _is_well_formed(sidecar: str) -> bool:
    """False for a mask that is no TIFF, which GDAL would open all the same, and for broken XML."""
    if sidecar.lower().endswith(".msk"):
        with open(sidecar, "rb") as file:
            return file.read(4) in (b"II*\0", b"II+\0", b"MM\0*", b"MM\0+")
    if sidecar.lower().endswith(".xml"):
        try:
            fromstring(Path(sidecar).read_text(errors="replace"))
        except ParseError:
            return False
    return True


def _was_passed_over(sidecar: str, dataset: Any) -> bool:
    """True if GDAL found no mask in a mask file, or no place in a world file."""
    if sidecar.lower().endswith(".msk"):
        return all(MaskFlags.all_valid in band for band in dataset.mask_flag_enums)
    is_world_file = sidecar.lower().endswith(("w", ".wld"))
    return is_world_file and dataset.transform.is_identity and not dataset.gcps[0]


def _unusable(sidecar: str) -> FracpoolError:
    return FracpoolError(
        f"{os.path.basename(sidecar)} beside it cannot be read; mend it, or move it away to pool "
        "without it"
    )


def _opened(name: str, kind: str, stack: ExitStack) -> Any:
    """Open a dataset with one driver, and with threads where they pay."""
    dataset = rasterio.open(name, driver=_DRIVERS[kind])
    block, whole = math.prod(dataset.block_shapes[0]), math.prod(dataset.shape)
    if kind == "tiff" and _THREADS_FROM <= block < whole and os.getpid() == _FIRST_PROCESS:
        dataset.close()
        dataset = rasterio.open(name, driver=_DRIVERS[kind], num_threads=thread_count())
    stack.callback(dataset.close)
    if dataset.get_tag_item("OVERVIEW_FILE", "OVERVIEWS"):
        raise FracpoolError(
            "its metadata names another file for its overviews, which GDAL would open; "
            "remove its item OVERVIEW_FILE"
        )
    return dataset
