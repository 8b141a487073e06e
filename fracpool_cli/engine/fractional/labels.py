"""A mask's pixels as labels that a backend can count and replace: one run of bits for each."""

from __future__ import annotations

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, as_numbers, number_dtype
from fracpool_cli.engine.backends import backend_for
from fracpool_cli.engine.threads import parallel_map, share
from fracpool_cli.engine.tiles import Box, boxes, memory_order, tile_shape


def as_labels(pixels: Array) -> Array:
    """Pixels, whose channels are the last axis, as one element each. Equal ones have equal bits."""
    pixels = as_numbers(pixels)
    if pixels.dtype.kind == "f":
        pixels = pixels + 0.0  # The sum is 0.0 for -0.0.
    if pixels.dtype.kind == "b":
        pixels = pixels.view(np.uint8) != 0  # Pillow's True is 255.
    channels = pixels.shape[-1]
    if pixels.itemsize > 8:  # Some of a long double's bytes hold nothing, so its bits cannot serve.
        return np.ascontiguousarray(pixels).view([("", pixels.dtype)] * channels)[..., 0]
    size = 1 << (channels * pixels.itemsize - 1).bit_length()
    if channels > 1:
        padded = np.zeros((*pixels.shape[:-1], size // pixels.itemsize), pixels.dtype)
        for channel in range(channels):
            padded[..., channel] = pixels[..., channel]
        pixels = padded
    return pixels.view(f"i{size}" if size <= 8 else f"V{size}")[..., 0]


def as_pixels(labels: Array, dtype: DType, channels: int) -> Array:
    """The reverse of `as_labels` for a list of labels, as `[count, channels]` numbers."""
    return labels[:, None].view(number_dtype(dtype))[:, :channels]


def count_labels(labels: Array) -> tuple[Array, Array]:
    """The distinct labels, and how often each occurs."""
    backend, labels = backend_for(labels.dtype), labels.transpose(memory_order(labels))
    found = parallel_map(lambda box: backend.count_labels(labels[box]), _tiles(labels))
    if len(found) == 1:
        return found[0]
    distinct, which = np.unique(np.concatenate([each for each, _ in found]), return_inverse=True)
    counts = np.bincount(which, np.concatenate([each for _, each in found]))
    return distinct, counts.astype(np.int64)


def relabel(labels: Array, old: Array, new: Array, out: Array) -> None:
    """Write the `new` integer for each `old` label into `out`, and 0 for any other label."""
    backend, order = backend_for(labels.dtype), memory_order(labels)
    labels, out = labels.transpose(order), out.transpose(order)
    parallel_map(lambda box: backend.relabel(labels[box], old, new, out[box]), _tiles(labels))


def _tiles(labels: Array) -> list[Box]:
    elements = share(labels.size, 2 * backend_for(labels.dtype).TILE_ELEMENTS)
    return boxes(labels.shape, tile_shape(labels.shape, [None] * labels.ndim, elements))
