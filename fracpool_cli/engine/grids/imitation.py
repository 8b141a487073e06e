"""Layers as Paddle, PyTorch and TensorFlow make them on the CPU, with their random generators."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, as_numbers, from_numbers
from fracpool_cli.engine.arrays.layouts import (
    axis_names,
    pooled_size,
)
from fracpool_cli.engine.grid import Layer, make_layer
from fracpool_cli.engine.grids.families import arithmetic, family
from fracpool_cli.engine.grids.planes import kept_shape
from fracpool_cli.engine.grids.schemes import AxisCut
from fracpool_cli.engine.grids.sizes import for_each_axis, plan_cuts
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.schemes import FRAMEWORKS

_WORD = 0xFFFFFFFF
_STATE = 312  # The 64-bit Mersenne Twister's words, which it renews all at once.
_SKIPPED_AT_ONCE = 1 << 20
_DEFAULT_GLOBAL_SEED = 87654321
_LARGEST_SEED = 2**31 - 1


@dataclass
class Imitation:
    """Makes the layers of one input, and notes where they depart from the framework's."""

    shape: Sequence[int]
    layout: str
    dtype: DType
    settings: GridSettings
    departures: list[str] = field(default_factory=list)

    @property
    def real(self) -> DType:
        """The dtype that the framework computes windows in."""
        return arithmetic(self.settings.rule, self.settings.like, self.dtype)

    def layers(self) -> tuple[Layer, ...]:
        """Each layer, from a `u` for each plane, from one for each axis, or from the seed."""
        settings, names, samples = self.settings, axis_names(self.layout), self.settings.plane_u
        plan = plan_cuts(pooled_size(self.shape, self.layout), settings, names)
        if settings.like and len(names) not in FRAMEWORKS[settings.like].dimensions:
            self._depart(f"has no {len(names)}-D fractional pooling; its rules were carried over")
        if samples is not None:
            us = [self._arranged(self._checked(samples, len(names)))] * len(plan)
        elif settings.random_u is not None:
            us = [np.array(for_each_axis(settings.random_u, names, "values of u"))] * len(plan)
        elif settings.like == "tensorflow":
            return tuple(self._tensorflow_layer(cuts) for cuts in plan)
        else:
            us = self._drawn(len(plan), len(names))
        return tuple(self._layer(cuts, u) for cuts, u in zip(plan, us, strict=True))

    def _drawn(self, layers: int, axes: int) -> list[Array]:
        """The `u` that the framework draws from its seed, for each layer."""
        seed, skip = self.settings.seed or 0, self.settings.skip
        if self.settings.like == "paddle":
            return [np.full(axes, u) for u in paddle_samples(seed, skip, layers)]
        shape = (layers, *kept_shape(self.shape, self.layout), axes)
        samples = torch_samples(seed, skip, math.prod(shape), self.real)
        return [self._arranged(each) for each in samples.reshape(shape)]

    def _checked(self, samples: Array, axes: int) -> Array:
        """The caller's `u` for each plane as float64, if their shape and range are right."""
        shape = (*kept_shape(self.shape, self.layout), axes)
        if samples.shape not in (shape, (*[1] * (3 - len(shape)), *shape)):
            raise FracpoolError(
                f"random_u has shape {samples.shape}, but a u for each plane needs shape {shape}"
            )
        # Samples come from a framework, so float32 ones count at their exact value.
        us = as_numbers(samples).astype(np.float64).reshape(shape)
        for u in (us.min(), us.max()):
            replace(self.settings, random_u=(float(u),))  # Settings know what a u may be.
        return us

    def _arranged(self, us: Array) -> Array:
        """The `u` in the order of the axes. PyTorch's 2-D samples are width first."""
        return us[..., ::-1] if self.settings.like == "torch" and us.shape[-1] == 2 else us

    def _layer(self, cuts: list[AxisCut], us: Array) -> Layer:
        """One layer from `u` of shape `[*planes, axes]`."""
        flat = us.reshape(-1, len(cuts)).astype(np.float64, copy=False)
        axes = [self._windows(axis, cut, flat[:, axis]) for axis, cut in enumerate(cuts)]
        starts, ends = ([a[side].reshape(*us.shape[:-1], -1) for a in axes] for side in (0, 1))
        return make_layer([cut.n for cut in cuts], starts, ends, us, self.settings.seed)

    def _windows(self, axis: int, cut: AxisCut, us: Array) -> tuple[Array, Array]:
        """One axis's starts and ends for each `u`. Notes where they are not the framework's."""
        like, name = self.settings.like, axis_names(self.layout)[axis]
        starts, ends, unsound = family(self.settings.rule, like, cut, us, self.real)
        if like and cut.m == cut.n and (cut.kernel or 1) > 1:
            self._depart(f"refuses a kernel above 1 where the {name} keeps its size; it was copied")
        if unsound.any():
            self._depart(
                f"rounds a window of the {name} to be empty or out of range, which is a fault; "
                "fracpool's own windows were used there"
            )
        return starts, ends

    def _tensorflow_layer(self, cuts: list[AxisCut]) -> Layer:
        """One layer from TensorFlow's seed. Each call starts a stream, so all layers draw alike."""
        settings = self.settings
        if settings.skip:
            self._depart("gives each op its own draws, so there are none to skip")
        draws = TensorFlowDraws(settings.seed or 0, settings.global_seed)
        if settings.rule.has_u:
            return self._layer(cuts, np.array([draws.u() for _ in cuts]))
        edges = [np.cumsum([0, *draws.steps(cut.n, cut.m)]) for cut in cuts]
        starts = [each[:-1] for each in edges]
        ends = [each[1:] for each in edges]
        if settings.overlap:
            ends = [np.minimum(each + 1, each[-1]) for each in ends]
        return make_layer([cut.n for cut in cuts], starts, ends, seed=settings.seed)

    def _depart(self, how: str) -> None:
        self.departures.append(f"{FRAMEWORKS[self.settings.like or ''].title} {how}")


@lru_cache(maxsize=16)
def paddle_samples(seed: int, skip: int, count: int) -> tuple[float, ...]:
    """The `u` that Paddle draws: a float32 for each call, from `mt19937_64`, which NumPy lacks.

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
        """The next uniform float64 in `[0, 1)`."""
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
