"""Files that hold several arrays by name: .npz and HDF5."""

from __future__ import annotations

import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import check_dtype
from fracpool_cli.errors import FracpoolError, missing_extra
from fracpool_cli.files.codecs import npy
from fracpool_cli.files.faults import check_pixels
from fracpool_cli.image import Image
from fracpool_cli.settings.files import ReadSettings

_Contents = tuple[list[str], Callable[[str], Image]]
_FEATURES, _COORDS = "features", "coords"


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    with ExitStack() as stack:
        keys, pick = stack.enter_context((_npz if kind == "npz" else _hdf5)(file, settings))
        named = settings.coords if isinstance(settings.coords, str) else None
        coords_key = _existing(named, keys, "--coords") if named else _COORDS
        key = _data_key(keys, settings.key, coords_key)
        coords = None
        if coords_key in keys and coords_key != key:
            # Coordinates that nobody asked for must not make the file unreadable.
            with nullcontext() if named else suppress(FracpoolError):
                coords = _named(pick, coords_key).whole()
        return replace(_named(pick, key), coords=coords, close=stack.pop_all().close)


def _named(pick: Callable[[str], Image], key: str) -> Image:
    try:
        return pick(key)
    except FracpoolError as error:
        raise FracpoolError(f"array {key}: {error}") from error


def _data_key(keys: list[str], given: str | None, coords_key: str) -> str:
    if given is not None:
        return _existing(given, keys, "--key")
    others = [key for key in keys if key != coords_key]
    if len(others) == 1:
        return others[0]
    if _FEATURES in keys:
        return _FEATURES
    raise FracpoolError(f"it holds {_listed(keys)}; choose one with --key")


def _existing(given: str, keys: list[str], flag: str) -> str:
    if given.lstrip("/") not in keys:
        raise FracpoolError(f"{flag} {given} is not in it; it holds {_listed(keys)}")
    return given.lstrip("/")


def _listed(keys: list[str]) -> str:
    more = f" and {len(keys) - 12} more" if len(keys) > 12 else ""
    return f"the arrays {', '.join(keys[:12])}{more}"


@contextmanager
def _npz(file: BinaryIO, settings: ReadSettings) -> Iterator[_Contents]:
    with zipfile.ZipFile(file) as archive:
        members = {m.filename[:-4]: m for m in archive.infolist() if m.filename.endswith(".npy")}
        if not members:
            raise FracpoolError(
                "it is a ZIP archive with no .npy array in it (a PyTorch .pt file is such a "
                "pickle, which is never loaded); save the array with numpy.save"
            )

        def pick(key: str) -> Image:
            member = archive.open(members[key])
            stored = npy.read_header(member, members[key].file_size)
            check_pixels(math.prod(stored.shape), settings, "elements")
            header = npy.array_header("npz", stored.shape, stored.dtype, key)
            return Image.held(header, lambda: npy.read_body(member, stored))

        yield list(members), pick


@contextmanager
def _hdf5(file: BinaryIO, settings: ReadSettings) -> Iterator[_Contents]:
    try:
        import h5py
    except ImportError:
        raise missing_extra("HDF5", "hdf5") from None
    with h5py.File(file, "r") as root:
        names: list[str] = []
        root.visit_links(names.append)
        elsewhere = {n for n in names if isinstance(root.get(n, getlink=True), h5py.ExternalLink)}
        keys = [n for n in names if n in elsewhere or isinstance(root.get(n), h5py.Dataset)]
        if not keys:
            raise FracpoolError("it is an HDF5 file with no array in it")

        def pick(key: str) -> Image:
            if key in elsewhere or (dataset := root[key]).is_virtual or dataset.external:
                raise FracpoolError("it lives in another file; give that file, or copy it in")
            check_dtype(dataset.dtype)
            check_pixels(dataset.size or 0, settings, "elements")
            shape = dataset.shape if dataset.size else (0,)
            header = npy.array_header("hdf5", shape, dataset.dtype, key)
            return Image.held(header, lambda: np.asarray(dataset[()], header.dtype))

        yield keys, pick
