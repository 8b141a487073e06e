"""Hugging Face's .safetensors, which PyTorch and Paddle can write without a pickle."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import ml_dtypes  # Also teaches NumPy the name bfloat16, by which safetensors asks for it.
import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

from fracpool_cli.engine.arrays.dtypes import Array, is_bfloat16
from fracpool_cli.engine.tiles import Box
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs.shared import containers
from fracpool_cli.files.codecs.shared.flat import array_header
from fracpool_cli.image import Image
from fracpool_cli.settings import memory
from fracpool_cli.settings.files import ReadSettings

_RESULT = "values"
_KINDS = {"BF": "bfloat", "F": "float", "I": "int", "U": "uint"}
_DTYPES = {
    f"{code}{bits}": f"{kind}{bits}" for code, kind in _KINDS.items() for bits in (8, 16, 32, 64)
}
_DTYPES["BOOL"] = "bool"


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    return containers.read_container(_contents(file), settings)


@contextmanager
def _contents(file: BinaryIO) -> Iterator[containers.Contents]:
    with safe_open(file.name, "numpy") as tensors:
        if not tensors.keys():
            raise FracpoolError("it is a safetensors file with no tensor in it")

        def pick(key: str) -> Image:
            tensor = tensors.get_slice(key)
            if (code := tensor.get_dtype()) not in _DTYPES:
                raise FracpoolError(f"its dtype {code} cannot be pooled; save it as float32")
            header = array_header("safetensors", tensor.get_shape(), np.dtype(_DTYPES[code]), key)
            if np.prod(header.shape) * header.dtype.itemsize <= memory.small_file_bytes():
                return Image.held(header, lambda: tensors.get_tensor(key))

            def read_box(box: Box) -> Array:
                return np.asarray(tensor[box])

            return Image(header, read_box, tuple(range(len(header.shape))))

        yield containers.Contents(list(tensors.keys()), pick)


def write(file: BinaryIO, kind: str, image: Image) -> None:
    values = np.ascontiguousarray(image.whole())
    file.write(
        save({_RESULT: values.view(ml_dtypes.bfloat16) if is_bfloat16(values.dtype) else values})
    )
