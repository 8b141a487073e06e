"""Boxes of an array that is stored in chunks, in linear time whatever the chunks' shape."""

from __future__ import annotations

import itertools
import math
import tempfile
import threading
from collections import Counter, OrderedDict
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType
from fracpool_cli.engine.threads import thread_count, thread_limit
from fracpool_cli.engine.tiles import Box
from fracpool_cli.files.refusals import no_room
from fracpool_cli.image.pixels import Reader
from fracpool_cli.settings import memory

Corner = tuple[int, ...]


class Blocks:
    """Chunks are unpacked in blocks, of which the latest stay in memory. The next block in the
    file is unpacked while the caller works.

    Strips may cut across more blocks than fit there, as when each chunk is a column. Such blocks go
    to a work file, so that none is unpacked more than three times.
    """

    def __init__(
        self, unpack: Reader, shape: Sequence[int], dtype: DType, chunk: Sequence[int]
    ) -> None:
        self._unpack, self._shape, self._dtype = unpack, tuple(shape), dtype
        self._block = _block_shape(shape, chunk, memory.block_bytes() // dtype.itemsize)
        self._room = memory.cache_bytes() // (math.prod(self._block) * dtype.itemsize)
        self._held: OrderedDict[Corner, Array] = OrderedDict()
        self._all_fit = math.prod(shape) * dtype.itemsize <= memory.cache_bytes()
        self._finished: set[Corner] = set()
        """The blocks that were read to their end."""
        self._spilled: dict[Corner, Array] = {}
        self._times: Counter[Corner] = Counter()
        self._work: tuple[BinaryIO, Array] | None = None
        self._lock = threading.Lock()
        self._unpacker = ThreadPoolExecutor(1)
        self._corners = itertools.product(*map(range, itertools.repeat(0), shape, self._block))
        self._ahead: dict[Corner, Future[Array]] = {}

    def read(self, box: Box) -> Array:
        spans = [range(n)[part] for n, part in zip(self._shape, box, strict=True)]
        result = np.empty([len(span) for span in spans], self._dtype)
        pieces = list(itertools.product(*map(overlaps, spans, self._block, self._shape)))
        unfinished = [not all(axis[3] for axis in piece) for piece in pieces]
        crowded = sum(unfinished) > self._room
        with self._lock:
            self._release({tuple(axis[0] for axis in piece) for piece in pieces})
            for piece, needed_again in zip(pieces, unfinished, strict=True):
                corner, inside, place, _ = zip(*piece, strict=True)
                result[place] = self._fetch(corner, crowded and needed_again)[inside]
                if not needed_again:
                    self._finished.add(corner)
        return result

    def close(self) -> None:
        self._unpacker.shutdown(cancel_futures=True)
        if self._work:
            self._work[0].close()

    def _release(self, wanted: set[Corner]) -> None:
        """Strips move on through the file, and only the next one may overlap a finished block."""
        if not self._all_fit:
            for corner in self._finished - wanted:
                self._held.pop(corner, None)
        self._finished &= wanted

    def _fetch(self, corner: Corner, spill: bool) -> Array:
        if corner in self._spilled:
            return self._spilled[corner]
        if corner in self._held:
            self._held.move_to_end(corner)
            return self._held[corner]
        unpacking = self._ahead.pop(corner, None) or self._start(corner)
        if not self._ahead and thread_count() > 1:
            fresh = (each for each in self._corners if each not in self._times)
            self._ahead = {each: self._start(each) for each in itertools.islice(fresh, 1)}
        values = unpacking.result()
        if spill or self._times[corner] > 2:
            self._spilled[corner] = self._spill(values)
        else:
            self._held[corner] = values
            if len(self._held) > self._room:
                self._held.popitem(last=False)
        return values

    def _start(self, corner: Corner) -> Future[Array]:
        box = tuple(slice(at, at + n) for at, n in zip(corner, self._block, strict=True))
        threads = thread_count()
        self._times[corner] += 1

        def unpack() -> Array:
            with thread_limit(threads):
                return np.ascontiguousarray(self._unpack(box), self._dtype)

        return self._unpacker.submit(unpack)

    def _spill(self, values: Array) -> Array:
        """Written rather than copied into the map, which on a full disk kills the process."""
        try:
            if self._work is None:
                file = tempfile.TemporaryFile()  # noqa: SIM115 (see `close`)
                file.truncate(math.prod(self._shape) * self._dtype.itemsize)
                self._work = file, np.asarray(np.memmap(file, self._dtype, "r"))
                file.seek(0)
            target, mapped = self._work
            start = target.tell() // values.itemsize
            target.write(values.reshape(-1).view(np.uint8).data)
            target.flush()
        except OSError as error:
            raise no_room(error) from error
        return mapped[start : start + values.size].reshape(values.shape)


def _block_shape(shape: Sequence[int], chunk: Sequence[int], budget: int) -> tuple[int, ...]:
    """Whole chunks of about `budget` elements together, joined along the inner axes first.

    >>> _block_shape((100, 100), (10, 10), 2500), _block_shape((100, 100), (100, 1), 2500)
    ((20, 100), (100, 25))
    """
    block = [min(pair) for pair in zip(shape, chunk, strict=True)]
    for axis in reversed(range(len(block))):
        block[axis] = min(shape[axis], block[axis] * max(1, budget // math.prod(block)))
    return tuple(block)


def overlaps(span: range, step: int, size: int) -> list[tuple[int, slice, slice, bool]]:
    """For each block that a span meets along one axis: where the block starts, their overlap in
    the block and in the span, and whether the span reaches the block's end."""
    found = []
    for start in range(span.start // step * step, span.stop, step):
        low, high = max(start, span.start), min(start + step, span.stop)
        inside, place = slice(low - start, high - start), slice(low - span.start, high - span.start)
        found.append((start, inside, place, high == min(start + step, size)))
    return found
