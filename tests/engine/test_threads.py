import ctypes
import os
import platform
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from fracpool_cli.engine.threads import parallel_map, thread_limit


def test_results_keep_their_order_and_a_failure_is_raised():
    with thread_limit(3):
        assert parallel_map(abs, range(-50, 0)) == list(range(50, 0, -1))
        with pytest.raises(ZeroDivisionError):
            parallel_map(lambda n: 1 / n, range(-50, 50))


def test_work_goes_on_where_no_thread_can_start(monkeypatch):
    refused, together = [], threading.Barrier(8)

    def refuse(*arguments):
        refused.append(arguments)
        raise RuntimeError("can't start new thread")

    def outer(number):
        if together.wait(10) == 0:
            monkeypatch.setattr(threading.Thread, "start", refuse)
        together.wait(10)
        with thread_limit(8):
            return parallel_map(lambda n: time.sleep(0.01) or -n, range(-8, 0))

    with thread_limit(8):
        assert parallel_map(outer, range(8)) == [list(range(8, 0, -1))] * 8
    assert refused


def both_at_once(payload=None):
    """The two threads that did the work."""
    together = threading.Barrier(2)
    with thread_limit(2):
        return set(
            parallel_map(lambda _: (together.wait(10), threading.get_ident())[1], [payload] * 2)
        )


def test_one_helper_serves_call_after_call_and_keeps_no_array():
    x = np.zeros(3)
    held = weakref.ref(x)
    assert len(set.union(*[both_at_once(x) for _ in range(50)])) == 2
    del x
    both_at_once()
    assert held() is None


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_no_helper_outlives_a_fork_and_both_sides_get_new_ones():
    script = """
import os, sys
from tests.engine.test_threads import both_at_once
both_at_once()
child = os.fork()
alone = len(sys._current_frames()) == 1
worked = len(both_at_once()) == 2
if not child:
    os._exit(not worked)
print(alone, worked, os.waitpid(child, 0)[1])
"""
    assert printed_by(script) == ["True", "True", "0"]


def printed_by(script):
    root = Path(__file__).parents[2]
    command = [sys.executable, "-c", script]
    run = subprocess.run(command, capture_output=True, text=True, cwd=root, timeout=60)
    assert not run.stderr
    return run.stdout.split()


def test_work_is_done_while_python_exits():
    script = """
import atexit
from fracpool_cli.engine.threads import parallel_map, thread_limit
def work():
    with thread_limit(2):
        print(*parallel_map(abs, [-1, -2]))
work()
atexit.register(work)
"""
    assert printed_by(script) == ["1", "2", "1", "2"]


def test_ctrl_c_starts_no_more_work_and_leaves_none_running():
    together, started, finished = threading.Barrier(2), [], []

    def work(number):
        started.append(number)
        together.wait(10)
        if threading.current_thread() is threading.main_thread():
            signal.raise_signal(signal.SIGINT)
        time.sleep(0.2)
        finished.append(number)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with thread_limit(2), pytest.raises(KeyboardInterrupt):
            parallel_map(work, range(100))
    finally:
        signal.signal(signal.SIGINT, handler)
    assert (len(started), len(finished)) == (2, 1)
    assert len(both_at_once()) == 2


def test_many_threads_may_call_at_once():
    def call(number):
        with thread_limit(3):
            return parallel_map(lambda n: time.sleep(0) or n * number, range(20))

    with ThreadPoolExecutor(6) as callers:
        found = list(callers.map(call, range(200)))
    assert found == [[n * number for n in range(20)] for number in range(200)]


@pytest.mark.skipif(
    (platform.machine(), platform.libc_ver()[0]) != ("x86_64", "glibc"), reason="sets MXCSR"
)
def test_helpers_follow_the_caller_into_and_out_of_flushing_to_zero():
    libm, together, tiny = ctypes.CDLL("libm.so.6"), threading.Barrier(2), 5e-324

    def sees_tiny_numbers():
        with thread_limit(2):
            return parallel_map(lambda x: together.wait(10) >= 0 and x + x > 0, [tiny] * 2)

    usual, flushing = (ctypes.c_uint32 * 8)(), (ctypes.c_uint32 * 8)()
    libm.fegetenv(usual)
    flushing[:] = [*usual[:7], usual[7] | 0x8040]
    before = sees_tiny_numbers()
    libm.fesetenv(flushing)
    try:
        during = sees_tiny_numbers()
    finally:
        libm.fesetenv(usual)
    assert (before, during, sees_tiny_numbers()) == ([True] * 2, [False] * 2, [True] * 2)
