"""Read arrays that a file stores in chunks, strips or tiles, in bounded memory and linear time."""

from __future__ import annotations

import itertools
import math
import threading
from collections import Counter, OrderedDict
from collections.abc import Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.threads import thread_count, thread_limit
from fracpool_cli.engine.tiles import Box
from fracpool_cli.files.codecs import check_pixels
from fracpool_cli.files.spilling import NpyWriter, temporary_room, work_file
from fracpool_cli.image import Header, Image
from fracpool_cli.image.pixels import Reader
from fracpool_cli.settings import memory
from fracpool_cli.settings.files import ReadSettings

ELEMENTS_PER_BYTE = 1 << 10
"""About the most that a byte of a file unpacks to. It gives `stored` where a library cannot."""
_SPARSEST = 64
"""A file may always claim this many times what it stores."""
Corner = tuple[int, ...]


class ChunkedFile:
    """Makes images of the chunked arrays of one open file. They share one cache and one thread.

    Close it before the file.
    """

    def __init__(self, settings: ReadSettings) -> None:
        self._settings, self._cache = settings, _Cache()
        self._unpacker, self._work_files = ThreadPoolExecutor(1), ExitStack()

    def image(self, header: Header, unpack: Reader, chunk: Sequence[int], stored: float) -> Image:
        """An image that is unpacked whole if it is small, and else in blocks of whole chunks.

        `unpack` gives the values in a box, and may be called on another thread. `chunk` is the
        shape of what the file unpacks at once, and `stored` the most elements that it can hold:
        unwritten chunks take no room, so a tiny file can claim any shape.
        """
        shape, settings = header.shape, self._settings
        size, counted = math.prod(shape), counted_pixels(header, shape)
        unit, piece = ("pixels", "strip or tile") if header.colour else ("elements", "chunk")
        if size - stored > _SPARSEST * stored:
            check_pixels(counted, settings, f"{unit} that it mostly does not store")
        is_small = size * header.dtype.itemsize <= memory.small_file_bytes()
        if is_small and counted <= settings.max_pixels:
            return Image(header, self._whole_reader(header, unpack))
        check_pixels(counted_pixels(header, chunk), settings, f"{unit} in one {piece}")
        blocks = _Blocks(header, unpack, chunk, self._cache, self._unpacker, self._work_files)
        return Image(header, blocks.read, tuple(range(len(shape))))

    def close(self) -> None:
        self._unpacker.shutdown(cancel_futures=True)
        self._work_files.close()

    def _whole_reader(self, header: Header, unpack: Reader) -> Reader:
        key, everything = object(), tuple(slice(0, size) for size in header.shape)

        def read(box: Box) -> Array:
            if (values := self._cache.get(key)) is None:
                values = np.asarray(unpack(everything), header.dtype)
                self._cache.put(key, values)
            return values[box]

        return read


def counted_pixels(header: Header, shape: Sequence[int]) -> int:
    """What a box counts as under `--max-pixels`. Each four bands of a picture are one pixel."""
    if header.colour and header.axes[-1].role == "channel":
        return math.prod(shape[:-1]) * math.ceil(shape[-1] / 4)
    return math.prod(shape)


class _Cache:
    """The unpacked arrays that were used last, up to `memory.cache_bytes()` in all."""

    def __init__(self) -> None:
        self._arrays: OrderedDict[Hashable, Array] = OrderedDict()
        self._bytes, self._lock = 0, threading.Lock()

    def get(self, key: Hashable) -> Array | None:
        with self._lock:
            if key in self._arrays:
                self._arrays.move_to_end(key)
            return self._arrays.get(key)

    def put(self, key: Hashable, values: Array) -> None:
        self.remove(key)
        with self._lock:
            self._arrays[key] = values
            self._bytes += values.nbytes
            while self._bytes > memory.cache_bytes():
                self._bytes -= self._arrays.popitem(last=False)[1].nbytes

    def remove(self, key: Hashable) -> None:
        with self._lock:
            if key in self._arrays:
                self._bytes -= self._arrays.pop(key).nbytes


class _Blocks:
    """Reads boxes of one large array. The next block is unpacked while the caller works.

    Strips may cut across more blocks than the cache holds, as when each chunk is a column. Such
    blocks go to a work file, so that none is unpacked more than three times.
    """

    def __init__(
        self,
        header: Header,
        unpack: Reader,
        chunk: Sequence[int],
        cache: _Cache,
        unpacker: ThreadPoolExecutor,
        work_files: ExitStack,
    ) -> None:
        self._unpack, self._shape, self._dtype = unpack, header.shape, header.dtype
        self._cache, self._unpacker, self._work_files = cache, unpacker, work_files
        self._capacity = memory.cache_bytes() // header.dtype.itemsize
        self._block = _block_shape(self._shape, chunk, memory.block_bytes() // self._dtype.itemsize)
        self._in_file_order = itertools.product(
            *(range(0, size, step) for size, step in zip(self._shape, self._block, strict=True))
        )
        self._ahead: dict[Corner, Future[Array]] = {}
        self._times_unpacked: Counter[Corner] = Counter()
        self._read_to_end: set[Corner] = set()
        self._spilled: dict[Corner, Array] = {}
        self._work: tuple[NpyWriter, Array] | None = None
        self._lock = threading.Lock()

    def read(self, box: Box) -> Array:
        spans = [range(size)[part] for size, part in zip(self._shape, box, strict=True)]
        result = np.empty([len(span) for span in spans], self._dtype)
        pieces = list(itertools.product(*map(overlaps, spans, self._block, self._shape)))
        unfinished = [not all(axis[3] for axis in piece) for piece in pieces]
        is_crowded = sum(unfinished) * math.prod(self._block) > self._capacity
        with self._lock:
            self._release_all_but({tuple(axis[0] for axis in piece) for piece in pieces})
            for piece, needed_again in zip(pieces, unfinished, strict=True):
                corner, inside, place, _ = zip(*piece, strict=True)
                result[place] = self._block_at(corner, spill=is_crowded and needed_again)[inside]
                if not needed_again:
                    self._read_to_end.add(corner)
        return result

    def _release_all_but(self, wanted: set[Corner]) -> None:
        """Drop the blocks that strips have moved past, unless the whole array fits the cache."""
        if math.prod(self._shape) > self._capacity:
            for corner in self._read_to_end - wanted:
                self._cache.remove((self, corner))
        self._read_to_end &= wanted

    def _block_at(self, corner: Corner, spill: bool) -> Array:
        """Get a block, and decode it unless it is kept. With `spill`, keep it on disk."""
        if (kept := self._spilled.get(corner, self._cache.get((self, corner)))) is not None:
            return kept
        unpacking = self._ahead.pop(corner, None) or self._start_unpacking(corner)
        if not self._ahead and thread_count() > 1:
            unread = (each for each in self._in_file_order if each not in self._times_unpacked)
            if (following := next(unread, None)) is not None:
                self._ahead[following] = self._start_unpacking(following)
        values = unpacking.result()
        if spill or self._times_unpacked[corner] > 2:
            self._spill(corner, values)
        else:
            self._cache.put((self, corner), values)
        return values

    def _start_unpacking(self, corner: Corner) -> Future[Array]:
        sides = zip(corner, self._block, self._shape, strict=True)
        box = tuple(slice(start, min(start + step, size)) for start, step, size in sides)
        threads = thread_count()
        self._times_unpacked[corner] += 1

        def unpack() -> Array:
            with thread_limit(threads):
                return np.ascontiguousarray(self._unpack(box), self._dtype)

        return self._unpacker.submit(unpack)

    def _spill(self, corner: Corner, values: Array) -> None:
        """Append a block to the work file, from whose map it is read from now on."""
        with temporary_room():
            if self._work is None:
                file = self._work_files.enter_context(work_file())
                writer = NpyWriter(file, [math.prod(self._shape)], self._dtype, fortran=False)
                self._work = writer, writer.mapped()
            writer, mapped = self._work
            place = slice(writer.count, writer.count + values.size)
            writer[(place,)] = values.reshape(-1)
        self._spilled[corner] = mapped[place].reshape(values.shape)


def _block_shape(shape: Sequence[int], chunk: Sequence[int], budget: int) -> tuple[int, ...]:
    """Join whole chunks to about `budget` elements, along the inner axes first.

    >>> _block_shape((100, 100), (10, 10), 2500), _block_shape((100, 100), (100, 1), 2500)
    ((20, 100), (100, 25))
    """
    block = [min(pair) for pair in zip(shape, chunk, strict=True)]
    for axis in reversed(range(len(block))):
        block[axis] = min(shape[axis], block[axis] * max(1, budget // math.prod(block)))
    return tuple(block)


def overlaps(span: range, step: int, size: int) -> list[tuple[int, slice, slice, bool]]:
    """Cut a span of an axis at the borders of blocks that are `step` long.

    Each piece is where its block starts, its place in that block, its place in the span, and
    whether it reaches the block's end.

    >>> overlaps(range(3, 5), 4, 10)[1]
    (4, slice(0, 1, None), slice(1, 2, None), False)
    """
    found = []
    for start in range(span.start // step * step, span.stop, step):
        low, high = max(start, span.start), min(start + step, span.stop)
        inside, place = slice(low - start, high - start), slice(low - span.start, high - span.start)
        found.append((start, inside, place, high == min(start + step, size)))
    return found
