import numpy as np
import pytest

import fracpool_cli as fp
from fracpool_cli.engine.grids.families import DOUBLE, SINGLE, family
from fracpool_cli.engine.grids.schemes import AxisCut, Draw, cut_axis
from fracpool_cli.settings.schemes import SCHEMES

EDGES = [1e-9, 0.1, 0.25, 0.3, 0.5, 0.75, 0.9, 1 - 2**-24, 1 - 2**-40]


@pytest.mark.parametrize(
    ("scheme", "has_kernel", "overlap"),
    [
        *(
            (scheme, False, o)
            for scheme in ("paddle", "paddle-docs", "pseudorandom")
            for o in (0, 1)
        ),
        ("paddle", True, False),
        ("torch", True, False),
    ],
)
def test_many_us_at_once_give_each_ones_windows(scheme, has_kernel, overlap):
    rng = np.random.default_rng(0)
    for _ in range(150):
        n = int(rng.integers(1, rng.choice([12, 60, 9000])))
        m = int(rng.integers(1, n + 1))
        kernel = int(rng.integers(1, min(n - m + 1, 4) + 1)) if has_kernel else None
        cut, double = AxisCut(n, m, kernel, bool(overlap)), scheme == "torch" and rng.random() < 0.5
        us = np.concatenate([EDGES, rng.random(4)])
        starts, ends, _ = family(SCHEMES[scheme], None, cut, us, DOUBLE if double else SINGLE)
        for at, u in enumerate(us.tolist()):
            expected = cut_axis(SCHEMES[scheme], cut, Draw(u, double)).whole
            np.testing.assert_array_equal([starts[at], ends[at]], expected, f"{cut} {u}")


def test_like_paddle_keeps_its_sound_windows_and_mends_an_empty_one():
    assert fp.make_grid((5, 5), 3, random_u=0.75, like="paddle").ends[0][-1] == 4
    assert fp.make_grid((5, 5), 3, random_u=0.75).ends[0][-1] == 5
    with pytest.warns(UserWarning, match=r"Paddle.*height") as heard:
        grid = fp.make_grid((11, 4), 4, kernel_size=1, random_u=0.9, like="paddle")
    assert grid == fp.make_grid((11, 4), 4, kernel_size=1, random_u=0.9)
    assert heard[0].filename == __file__


def test_sixteen_bits_that_leave_the_axis_get_our_windows():
    x = np.random.default_rng(0).random((1, 1, 2, 70000)).astype(np.float16)
    with pytest.warns(UserWarning, match=r"PyTorch.*width"):
        values = fp.fractional_max_pool2d(x, (1, 50000), 2, 0.5, like="torch")
    np.testing.assert_array_equal(
        values, fp.fractional_max_pool2d(x, (1, 50000), 2, 0.5, scheme="torch")
    )
