"""Inputs that could cost far more than their size. Work is counted and memory traced, not timed."""

import multiprocessing
import threading
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

import fracpool_cli as fp
from fracpool_cli.engine.backends import backend_for
from fracpool_cli.engine.fractional import reductions
from fracpool_cli.engine.fractional.regions import plan_strips
from fracpool_cli.engine.grid import grid_from_windows
from fracpool_cli.engine.grids.layers import total_coverage
from fracpool_cli.engine.grids.windows import Windows
from fracpool_cli.engine.threads import thread_limit
from fracpool_cli.settings.operators import PoolSettings
from tests import cases

pytestmark = pytest.mark.usefixtures("backend")


def peak_bytes(work):
    tracemalloc.start()
    try:
        with thread_limit(2):
            work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def blocks(monkeypatch):
    """The size of each block that the backend gets, which bounds its time and its own memory."""
    sizes, real = [], backend_for(np.dtype(np.float32))

    def pool_windows(block, *rest):
        sizes.append(block.x.size)
        real.pool_windows(block, *rest)

    counting = SimpleNamespace(TILE_ELEMENTS=real.TILE_ELEMENTS, pool_windows=pool_windows)
    monkeypatch.setattr(reductions, "backend_for", lambda dtype: counting)
    return sizes


@pytest.mark.parametrize("masks", [False, True])
@pytest.mark.parametrize(
    ("size", "out", "kernel", "copies"),
    [
        ((3000, 3000), 1000, 1025, 3),
        ((3000, 3000), 1000, 2000, 3),
        ((4_000_000,), 2_000_000, 1_600_000, 3),
    ],
)
def test_a_wide_kernel_costs_a_few_times_the_input(blocks, size, out, kernel, copies, masks):
    x = np.random.default_rng(0).random(size, np.float32)
    grid, layout = fp.make_grid(size, out, kernel_size=kernel, seed=1), "HW"[: len(size)]
    peak = peak_bytes(lambda: fp.pool(x, grid, data_format=layout, return_mask=masks))
    assert peak < copies * x.nbytes
    assert x.size <= sum(blocks) < 3 * x.size


def test_a_long_signals_windows_are_worked_out_twice_at_most_and_in_parts():
    count, asked = 10_000_000, []

    def bounds(first, last):
        asked.append(last - first)
        return np.arange(first, last) * 3 // 2, np.arange(first + 1, last + 1) * 3 // 2

    x = np.broadcast_to(np.float32(1), count * 3 // 2)
    layers = [fp.Grid([Windows(len(x), count, bounds)])]
    for _, source, parts, cutout in plan_strips(x.shape, [0], layers, "L", False, 1 << 22):
        cases.pool_strip(x[source], parts, "L", PoolSettings(), True, cutout)
    assert count <= sum(asked) < 2.01 * count
    assert max(asked) < count / 100


def test_a_score_takes_no_memory_for_padding():
    bag = np.arange(200, dtype=np.float32).reshape(1, 50, 4)
    fp.weldon_score(bag, 1)  # The first call imports modules, which takes memory too.
    assert peak_bytes(lambda: fp.weldon_score(bag, 100_000_000, pad_short=True)) < 1 << 20


def test_coverage_takes_no_memory_for_a_grids_declared_size():
    first = grid_from_windows([1 << 40], [[0, 1 << 38, 1 << 39]], [[1 << 39, 3 << 38, 1 << 40]])
    assert total_coverage([first, grid_from_windows([3], [[0]], [[2]])]) == 0.75


def pool_a_new_grid():
    x = np.ones((1, 1, 1200, 1200), np.float32)
    assert fp.fractional_max_pool2d(x, 800, seed=5).sum() == 800 * 800


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_child_forked_while_another_thread_plans_can_pool():
    planning, forked = threading.Event(), threading.Event()

    def bounds(first, last):
        planning.set()
        forked.wait()
        return np.array([0]), np.array([4])

    grid = fp.Grid([Windows(4, 1, bounds)])
    other = threading.Thread(target=lambda: fp.pool(np.ones(4), grid, data_format="L"))
    child = multiprocessing.get_context("fork").Process(target=pool_a_new_grid, daemon=True)
    other.start()
    try:
        assert planning.wait(60)
        child.start()
    finally:
        forked.set()
    other.join()
    child.join(60)
    assert child.exitcode == 0
