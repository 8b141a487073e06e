"""Where `-o` sends the results."""

from __future__ import annotations

import os
import sys
from dataclasses import replace

from fracpool_cli.errors import UsageError
from fracpool_cli.files.formats import FILE_SUFFIXES
from fracpool_cli.operations.outputs import to_one_file, write_settings
from fracpool_cli.settings.building import Given
from fracpool_cli.settings.files import DEFAULT_FOLDER, STDIO, WriteSettings, suffix_of

_DATA_SUFFIXES = (
    ".onnx .pb .ckpt .keras .tflite .gguf .engine .mlmodel .joblib .dill .tfrecord .pdmodel "
    ".zarr .nrrd .mha .mhd .mrc .czi .nd2 .lif .ims .hdf .grib .grb .vrt .gpkg .shp .asc .img .dat "
    ".feather .arrow .sqlite .rds .yaml .yml .toml .log .ipynb .docx .bz2 .xz .zst .7z .mkv"
)
"""Types of file that neither our table of formats nor Python's table of media types has."""


def output_settings(given: Given) -> WriteSettings:
    """`-o` is a folder, unless it is `-` or has the extension of some type of file."""
    output, write = given["output"], write_settings(given)
    if suffix_of(write.name or "") in FILE_SUFFIXES:
        raise UsageError(f"--name {write.name} takes no extension; --format chooses that")
    if output == STDIO:
        _check_stdout(bool(given["as_json"]))
        return replace(write, file=output)
    if output == "":
        raise UsageError("-o is empty; give a file, a folder or -")
    if output is None or not names_a_file(output):
        return replace(write, folder=output or DEFAULT_FOLDER)
    try:
        return to_one_file(write, output)
    except UsageError as error:
        raise UsageError(f"-o {error}; for a folder, end it with {os.sep}") from error


def names_a_file(path: str) -> bool:
    suffix = suffix_of(path)
    if not suffix or os.path.isdir(path):
        return False
    if suffix in FILE_SUFFIXES or suffix in _DATA_SUFFIXES.split():
        return True
    import mimetypes

    return len(suffix) > 2 and suffix in mimetypes.types_map


def _check_stdout(as_json: bool) -> None:
    if as_json:
        raise UsageError("-o - and --json both need standard output; give only one")
    if sys.stdout.isatty():
        raise UsageError("-o - would write binary data to the terminal; redirect it or name a file")
