"""`check` never differs from what `pool` gives, whatever picks the winners."""

from dataclasses import replace

import numpy as np
import pytest

import fracpool_cli as fp
from fracpool_cli.checking.differences import ValuesAndMask
from fracpool_cli.checking.pooling import check_on_settings
from fracpool_cli.checking.trial import Trial
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.grids.layers import make_layers
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.operators import EXACT, PoolSettings
from tests.checking.cases import OPTIONS, classes, right_case, with_class_counts


@pytest.mark.parametrize("name", OPTIONS)
def test_a_right_result_agrees_with_and_without_its_seed(name):
    rng = np.random.default_rng(list(name.encode()))
    for number in range(6):
        trial, settings = right_case(rng, name, 30)
        assert check_on_settings(trial, settings)
        is_named = number % 2 or settings.like is not None
        try:
            assert check_on_settings(
                trial, replace(settings, seed=None) if is_named else GridSettings()
            )
        except FracpoolError as error:
            assert "too few different values" in str(error)
            assert not settings.rule.has_u


@pytest.mark.parametrize("name", ["rarest class", "alpha", "negative scale", "by luma"])
def test_plain_pooling_of_such_an_input_is_named(name):
    make_input, settings, others = OPTIONS[name]
    x = make_input(np.random.default_rng(1), (1, 3, 30, 30))
    grid = GridSettings((13,), seed=1)
    plain = Trial(x, "NCHW", ValuesAndMask(x, None), PoolSettings(), None, EXACT, Missing())
    theirs = plain.result(*make_layers(x.shape, "NCHW", x.dtype, grid).grids)
    found = check_on_settings(
        with_class_counts(replace(plain, theirs=theirs, settings=settings, **others)), grid
    )
    assert "no regard to classes, alpha or scale" in found.explanations["reduce"]


def test_layers_need_their_seed():
    x = np.ones((1, 1, 20, 20))
    with pytest.raises(FracpoolError, match=r"2 layers.*seed"):
        fp.check(x, x[..., :10, :10], layers=2)


@pytest.mark.parametrize(
    "options",
    [{"labels": True}, {"priority": [2, 1]}, {"reduce": "mode"}, {"reduce": "sum"}, {"rank_by": 0}],
    ids=str,
)
def test_the_library_hands_over_all_that_inference_needs(options):
    x = classes(np.random.default_rng(3), (1, 2, 40, 50))
    theirs = fp.pool(x, fp.make_grid((40, 50), seed=5), **options)
    assert fp.check(x, theirs, **options)
