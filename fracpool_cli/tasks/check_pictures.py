"""From a comparison to the views that `render` draws."""

from __future__ import annotations

from fracpool_cli.checking.comparison import Comparison, differences_of
from fracpool_cli.engine.fractional.regions import Pooled
from fracpool_cli.engine.weldon.pooling import Extremes
from fracpool_cli.image import Image
from fracpool_cli.render.results import result_of
from fracpool_cli.render.views import PoolView, Ranking, Theirs, WeldonView
from fracpool_cli.settings.operators import PoolSettings, WeldonSettings
from fracpool_cli.settings.pictures import PictureSettings
from fracpool_cli.tasks.outputs import Outputs
from fracpool_cli.tasks.pictures import source_of, write_pictures
from fracpool_cli.tasks.stacks import Stack


def draw_pooling_check(
    path: str,
    image: Image,
    stack: Stack,
    pooled: Pooled,
    settings: PoolSettings,
    found: Comparison,
    pictures: PictureSettings,
    outputs: Outputs,
) -> None:
    source = source_of(path, image)
    facts = stack.facts if found.unsettled is None else ("inferred grid",)
    result = result_of(source, stack.layering, pooled, facts)
    view = PoolView(source, (result,), settings, pictures, (), _theirs(found), _verdict(found))
    write_pictures(view, outputs)


def draw_weldon_check(
    path: str,
    image: Image,
    extremes: Extremes,
    settings: WeldonSettings,
    found: Comparison,
    pictures: PictureSettings,
    outputs: Outputs,
) -> None:
    ranking = Ranking(extremes, settings.rank_by, settings.alpha)
    source, channels = source_of(path, image), range(extremes.high.mask.shape[1])
    view = WeldonView(source, ranking, channels, None, pictures, _theirs(found), _verdict(found))
    write_pictures(view, outputs)


def _theirs(found: Comparison) -> Theirs | None:
    """None where the shapes differ, so that no element has a counterpart."""
    if (differences := differences_of(found)) is None:
        return None
    return Theirs(differences.theirs, differences.their_mask, differences.anywhere)


def _verdict(found: Comparison) -> tuple[str, ...]:
    first, *others = str(found).splitlines()
    lines = (first, *(line for line in others if line.startswith("cause")))
    return tuple(line[0].upper() + line[1:] for line in lines)
