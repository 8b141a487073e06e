"""The random numbers that Paddle, PyTorch and TensorFlow draw from a seed on the CPU."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, as_numbers, from_numbers

_WORD = 0xFFFFFFFF
_STATE = 312  # The 64-bit Mersenne Twister's words, which it renews all at once.
_SKIPPED_AT_ONCE = 1 << 20
_DEFAULT_GLOBAL_SEED = 87654321
_LARGEST_SEED = 2**31 - 1


@lru_cache(maxsize=16)
def paddle_samples(seed: int, skip: int, count: int) -> tuple[float, ...]:
    """One float32 for each call, from C++'s `mt19937_64`, which NumPy lacks.

    >>> [str(np.float32(u)) for u in paddle_samples(0, 0, 2)]
    ['0.3123346', '0.12667777']
    """
    state = np.array(_seed_sequence(seed & _WORD, 2 * _STATE), "<u4").view("<u8")
    rounds, rest = divmod(skip, _STATE)
    for _ in range(rounds):
        _twist(state)
    blocks = [_twist(state).copy() for _ in range(0, rest + count, _STATE)]
    draws = _tempered(np.concatenate(blocks)[rest : rest + count])
    samples = np.minimum(draws.astype(np.float32) * np.float32(2**-64), np.float32(1 - 2**-24))
    return tuple(samples.tolist())


def _seed_sequence(seed: int, n: int) -> list[int]:
    """The `n` words that `std::seed_seq{seed}` generates, for `n` of at least 623."""
    words = [0x8B8B8B8B] * n
    p = (n - 11) // 2
    q = p + 11
    for k in range(n):
        mixed = words[k] ^ words[(k + p) % n] ^ words[k - 1]
        first = 1664525 * (mixed ^ mixed >> 27) & _WORD
        words[k] = first + {0: 1, 1: 1 + seed}.get(k, k) & _WORD
        words[(k + p) % n] = words[(k + p) % n] + first & _WORD
        words[(k + q) % n] = words[(k + q) % n] + words[k] & _WORD
    for k in range(n):
        mixed = words[k] + words[(k + p) % n] + words[k - 1] & _WORD
        first = 1566083941 * (mixed ^ mixed >> 27) & _WORD
        words[k] = first - k & _WORD
        words[(k + p) % n] ^= first
        words[(k + q) % n] ^= words[k]
    return words


def _twist(state: Array) -> Array:
    """Renew the state in place. Its second half depends on the new first half."""
    half = _STATE // 2
    low, high = state[:half], state[half:]
    for own, other in ((low, high), (high, low)):
        joined = own & 0xFFFFFFFF80000000 | np.concatenate([own[1:], other[:1]]) & 0x7FFFFFFF
        twisted = other ^ joined >> 1
        own[:] = np.where(joined & 1, twisted ^ 0xB5026F5AA96619E9, twisted)
    return state


def _tempered(words: Array) -> Array:
    words ^= words >> 29 & 0x5555555555555555
    words ^= words << 17 & 0x71D67FFFEDA60000
    words ^= words << 37 & 0xFFF7EEE000000000
    return np.asarray(words ^ words >> 43)


def torch_samples(seed: int, skip: int, count: int, dtype: DType) -> Array:
    """What `torch.rand` gives in a float dtype, as float32 or float64.

    >>> torch_samples(0, 0, 2, np.dtype(np.float32))
    array([0.4962566, 0.7682218], dtype=float32)
    """
    generator, words_each = np.random.RandomState(seed & _WORD), 2 if dtype.itemsize == 8 else 1
    for left in range(skip * words_each, 0, -_SKIPPED_AT_ONCE):
        generator.randint(0, 2**32, min(left, _SKIPPED_AT_ONCE), np.uint32)
    words = generator.randint(0, 2**32, count * words_each, np.uint32).astype(np.uint64)
    if words_each == 2:
        return np.asarray(((words[::2] << 32 | words[1::2]) & 2**53 - 1) / 2**53)
    samples: Array = (words & 0xFFFFFF).astype(np.float32) / np.float32(2**24)
    return as_numbers(from_numbers(samples, dtype)) % 1 if dtype.itemsize == 2 else samples


class TensorFlowDraws:
    """The Philox4x32-10 stream of one call, handed out in blocks of four words."""

    def __init__(self, seed: int, global_seed: int | None) -> None:
        key = (_DEFAULT_GLOBAL_SEED if global_seed is None else global_seed) % _LARGEST_SEED
        seed %= _LARGEST_SEED
        self._key, self._seed = key, seed if key or seed else _LARGEST_SEED
        self._used = 0

    def u(self) -> float:
        high, low = self._words(2)
        return ((high & 0xFFFFF) << 32 | low) / 2**52

    def steps(self, n: int, m: int) -> list[int]:
        """`m` steps of two lengths that add up to `n`, shuffled."""
        steps = [n // m + 1 if i < n % m else n // m for i in range(m)]
        for i, word in enumerate(self._words(m)):
            other = i + word % (m - i)
            steps[i], steps[other] = steps[other], steps[i]
        return steps

    def _words(self, count: int) -> list[int]:
        blocks: Array = np.arange(self._used, self._used + math.ceil(count / 4), dtype=np.uint64)
        self._used += len(blocks)
        a, b = blocks & _WORD, blocks >> 32
        c, d = np.full_like(blocks, self._seed), np.zeros_like(blocks)
        for turn in range(10):
            keys = self._key + turn * 0x9E3779B9 & _WORD, turn * 0xBB67AE85 & _WORD
            left, right = a * 0xD2511F53, c * 0xCD9E8D57
            a, b, c, d = (
                right >> 32 ^ b ^ keys[0],
                right & _WORD,
                left >> 32 ^ d ^ keys[1],
                left & _WORD,
            )
        words: list[int] = np.stack([a, b, c, d], 1).ravel()[:count].tolist()
        return words
