"""Each public function lets go of its arrays on return, without the collector's help."""

import gc
import warnings
import weakref

import numpy as np
import pytest

import fracpool_cli as fp

GRID = fp.make_grid((12, 12), 5, seed=1)
SPARSE = {"ratio": 4, "kernel_size": 2, "seed": 1}


def masked(x):
    return np.ma.masked_greater(x, 0.9, copy=False)


def pooled(x):
    return fp.pool(x, GRID, return_mask=True)


def ranked(x):
    return fp.weldon_pool(x[0], 2, return_mask=True)


CALLS = {
    "pool": pooled,
    "pool masked": lambda x: fp.pool(masked(x), GRID, reduce="mean"),
    "pool labels": lambda x: fp.pool(x > 0.5, GRID, labels=True),
    "fractional_max_pool1d": lambda x: fp.fractional_max_pool1d(x[0], 5),
    "fractional_max_pool2d": lambda x: fp.fractional_max_pool2d(x, 5),
    "fractional_max_pool2d that warns": lambda x: fp.fractional_max_pool2d(x, None, **SPARSE),
    "fractional_max_pool3d": lambda x: fp.fractional_max_pool3d(x[None], 2),
    "weldon_pool": ranked,
    "weldon_pool ragged": lambda x: fp.weldon_pool([x[0, 0], x[0, 1, :5]], 2),
    "weldon_score": lambda x: fp.weldon_score(x[0], 2),
    "k_max_pool": lambda x: fp.k_max_pool(x[0]),
    "k_min_pool": lambda x: fp.k_min_pool(x[0], rank_by=x[0, :, :, 0]),
    "unpool": lambda x: fp.unpool(*pooled(x), (12, 12)),
    "pool_backward": lambda x: fp.pool_backward(*pooled(x), x.shape),
    "weldon_backward": lambda x: fp.weldon_backward(*ranked(x), x[0].shape, k=2),
    "check": lambda x: fp.check(x, pooled(x)[0], grid=GRID),
    "check that differs": lambda x: fp.check(x, pooled(x)[0] + 1, grid=GRID),
    "draw": lambda x: fp.draw(x, GRID),
    "draw_weldon": lambda x: fp.draw_weldon(x[0], 2),
}


@pytest.fixture(autouse=True)
def no_collector():
    gc.disable()
    with warnings.catch_warnings(record=True):
        warnings.simplefilter("always")
        yield
    gc.enable()


def arrays_in(result):
    parts = result if isinstance(result, tuple) else [result]
    found = [part for part in parts if isinstance(part, np.ndarray)]
    return found + [part.base for part in found if isinstance(part.base, np.ndarray)]


@pytest.mark.parametrize("name", CALLS)
def test_arrays_are_freed_on_return(name):
    x = np.random.default_rng(0).random((1, 3, 12, 12), np.float32)
    result = CALLS[name](x)
    alive = list(map(weakref.ref, [x, *arrays_in(result)]))
    del x, result
    assert [array() is None for array in alive] == [True] * len(alive)


@pytest.mark.parametrize("budget", [1 << 10, 1 << 28])
@pytest.mark.parametrize("call", [fp.pool_file, lambda path: fp.weldon_file(path, 2)])
def test_a_files_result_is_freed_when_it_is_dropped(memory_budget, budget, call):
    memory_budget(budget)
    np.save("x.npy", np.random.default_rng(0).random((40, 50)))
    result = call("x.npy")
    alive = list(map(weakref.ref, [result, result.values, result.mask]))
    del result
    assert [each() for each in alive] == [None] * 3
