import sys

import numpy as np
import pytest

import fracpool_cli as fp
from fracpool_cli.engine.arrays.indices import Cutout
from fracpool_cli.engine.backends import backend_name, compiled
from fracpool_cli.errors import UsageError
from fracpool_cli.settings.operators import PoolSettings
from fracpool_cli.settings.reductions import REDUCTIONS
from tests import cases

FLOAT32 = np.dtype(np.float32)
RULE = (False, 0x7F80_0000, False, None, 0)


def test_the_variable_chooses_a_backend(built, monkeypatch):
    monkeypatch.delenv("FRACPOOL_BACKEND", raising=False)
    assert {backend_name(FLOAT32, reduce) for reduce in REDUCTIONS} == {"compiled"}
    assert backend_name(np.dtype(np.int64), "sum") == "numpy"
    monkeypatch.setenv("FRACPOOL_BACKEND", "numpy")
    assert backend_name(FLOAT32) == "numpy"


def test_a_backend_that_does_not_exist_is_refused(monkeypatch):
    monkeypatch.setenv("FRACPOOL_BACKEND", "cuda")
    with pytest.raises(UsageError, match="FRACPOOL_BACKEND=cuda"):
        fp.fractional_max_pool2d(np.ones((1, 1, 4, 4)), 3)


def test_without_the_compiled_backend_numpy_serves_unless_that_is_forbidden(monkeypatch):
    monkeypatch.setattr(compiled, "load", lambda portable: None)
    monkeypatch.delenv("FRACPOOL_BACKEND", raising=False)
    assert backend_name(FLOAT32) == "numpy"
    monkeypatch.setenv("FRACPOOL_BACKEND", "compiled")
    with pytest.raises(UsageError, match="FRACPOOL_BACKEND=compiled"):
        fp.fractional_max_pool2d(np.ones((1, 1, 4, 4)), 3)


def test_the_portable_loops_serve_where_those_for_avx2_cannot_load(built, monkeypatch):
    monkeypatch.setitem(sys.modules, "fracpool_cli.engine.backends._avx2", None)
    assert compiled.load.__wrapped__(portable=False).kernels.__name__.endswith("._portable")


def test_a_block_may_span_billions_of_indices(backend):
    x, grid = np.array([[1, 2], [3, 4], [9, 5]], np.uint8), fp.make_grid((3, 2), 1)
    cutout = Cutout((3, 2**31), (0, 0))
    assert cases.pool_strip(x, [grid], "HW", PoolSettings(), True, cutout).mask == 2**32


def test_any_byte_but_0_is_true(backend):
    x = np.array([0, 1, 255, 0], np.uint8).view(bool)
    assert fp.pool(x, fp.make_grid(4, 1), data_format="L", return_mask=True)[1] == 1


def call(axis=1, starts=(0, 2), ends=(2, 4), stride=1, corner=0, out=(3, 2), mask="i4", where=None):
    cuts = [(axis, np.array(starts, np.int64), np.array(ends, np.int64), stride, None)]
    x, values = np.arange(12, dtype=np.int32).reshape(3, 4), np.zeros(out, np.int32)
    kernels = compiled.load(portable=False).kernels
    kernels.pool_windows(x, where, RULE, cuts, corner, True, values, np.zeros((3, 2), mask))
    return values


@pytest.mark.parametrize(
    "wrong",
    [
        {"starts": (-1, 2)},
        {"ends": (2, 5)},
        {"ends": (9, 4)},
        {"starts": (2, 0), "ends": (3, 4)},
        {"starts": (0, 4)},
        {"starts": (), "ends": ()},
        {"ends": (2,)},
        {"starts": [(0, 2)] * 2, "ends": [(2, 4)] * 2},
        {"starts": [(0, 2)] * 3, "ends": [(2, 4), (2, 4), (2, 5)]},
        {"axis": 2},
        {"axis": -1},
        {"stride": 0},
        {"corner": 2**31 - 2},
        {"out": (3, 1)},
        {"mask": "i2"},
        {"where": np.zeros(4, bool)},
    ],
    ids=str,
)
def test_the_compiled_code_checks_its_own_arguments(built, wrong):
    assert call().tolist() == [[1, 3], [5, 7], [9, 11]]
    with pytest.raises(ValueError, match=r"must|needs|no such|cannot"):
        call(**wrong)


@pytest.mark.parametrize(("values", "index"), [(5, 5), (1, 2)])
def test_the_compiled_code_checks_the_room_for_ranks(built, values, index):
    side = np.zeros((1, 1, values), np.int32), np.zeros((1, 1, index), np.int64)
    kernels = compiled.load(portable=False).kernels
    with pytest.raises(ValueError, match="a side must be"):
        kernels.extremes(np.zeros((1, 4, 1), np.int32), None, RULE, [side, side])


def add(x=None, weights=None, starts=(0, 2), out="f4", empty=None):
    x = np.arange(4, dtype=np.float32) if x is None else x
    cuts = [(x.ndim - 1, np.array(starts), np.array(starts) + 2, 1, weights)]
    values, kernels = np.zeros(2, out), compiled.load(portable=False).kernels
    kernels.sum_windows(x, None, RULE, cuts, False, False, True, 0, False, values, empty)
    return values


@pytest.mark.parametrize(
    "wrong",
    [
        {"x": np.zeros(4, np.float16), "out": "f2"},
        {"x": np.zeros((2, 4), np.float32), "starts": [[0], [2]]},
        {"weights": (np.ones(1), np.ones(2), 1.0)},
        {"starts": (0, 3)},
        {"out": "f8"},
        {"empty": np.zeros(1, bool)},
    ],
    ids=lambda wrong: "-".join(wrong),
)
def test_the_compiled_sums_check_their_own_arguments(built, wrong):
    assert add().tolist() == [1, 5]
    with pytest.raises(ValueError, match=r"must|needs|cannot"):
        add(**wrong)


@pytest.mark.parametrize("first", [np.array([4, 0]), np.array([5, 4]), np.ones(2), np.array([4])])
def test_the_compiled_mode_checks_its_shares(built, first):
    def mode(first):
        cuts = [(0, np.array([0, 2]), np.array([2, 4]), 1, (first, np.array([2, 2]), 4))]
        values, kernels = np.zeros(2, np.int32), compiled.load(portable=False).kernels
        kernels.mode_windows(np.arange(4, dtype=np.int32), None, RULE, cuts, 0, values, None)
        return values.tolist()

    assert mode(np.array([4, 1])) == [0, 3]
    with pytest.raises(ValueError, match=r"must|needs"):
        mode(first)


@pytest.mark.parametrize(
    "wrong", [{"k": (-1, 9)}, {"k": (9, 99)}, {"stride": 0}, {"rows": 2}, {"dtype": "i2"}], ids=str
)
def test_the_compiled_shortlist_checks_its_own_arguments(built, wrong):
    def shortlist(k=(9, 9), stride=8, rows=1, dtype="i4"):
        x, short = np.arange(1, 513, dtype=np.int32)[None], np.zeros((rows, 98), dtype)
        return kernels.shortlist(x, None, RULE, k, stride, short), np.sort(short[0]).tolist()

    kernels = compiled.load(portable=False).kernels
    done, short = shortlist()
    assert done == kernels.__name__.endswith("avx2")
    assert not done or short[:9] + short[-9:] == [*range(1, 10), *range(504, 513)]
    with pytest.raises(ValueError, match="must"):
        shortlist(**wrong)
