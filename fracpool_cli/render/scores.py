from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.render.views import Ranking


def channel_scores(ranking: Ranking) -> Array:
    return ranking.scores
