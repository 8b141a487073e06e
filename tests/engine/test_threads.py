import _thread

import pytest

from fracpool_cli.engine.threads import parallel_map, thread_limit


def test_results_keep_their_order_and_a_failure_is_raised():
    with thread_limit(3):
        assert parallel_map(abs, range(-50, 0)) == list(range(50, 0, -1))
        with pytest.raises(ZeroDivisionError):
            parallel_map(lambda n: 1 / n, range(-50, 50))


def test_work_goes_on_where_no_thread_can_start(monkeypatch):
    def refuse(*arguments):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(_thread, "start_new_thread", refuse)
    with thread_limit(3):
        assert parallel_map(abs, [-1, -2, -3]) == [1, 2, 3]
