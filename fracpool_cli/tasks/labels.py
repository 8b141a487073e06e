"""What changes when the values are classes rather than amounts."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

from fracpool_cli.errors import UsageError
from fracpool_cli.image import Header
from fracpool_cli.settings.files import ReadSettings, WriteSettings
from fracpool_cli.settings.operators import LABEL_ORDER, PoolSettings, WeldonSettings

Ranking = TypeVar("Ranking", PoolSettings, WeldonSettings)


def check_labels(read: ReadSettings, write: WriteSettings, reduce: str = "max") -> None:
    for refused, what in (
        (reduce == "mean", "--reduce mean"),
        ("jpg" in write.formats, "lossy jpg"),
        (write.stretch, "--stretch"),
    ):
        if read.labels and refused:
            raise UsageError(f"{what} would invent classes, so --labels refuses it")


def ranking_labels(settings: Ranking, labels: bool, header: Header) -> Ranking:
    """Colour-coded labels keep whole pixels, unless a channel to rank by was given."""
    if labels and settings.rank_by is None and "C" in header.layout:
        return replace(settings, rank_by=LABEL_ORDER)
    return settings
