"""From parsed options to settings, by the same rules for the shell and for Python."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import fields
from functools import cache
from typing import Any, TypeAlias, TypeVar

from fracpool_cli.errors import UsageError
from fracpool_cli.settings.files import NO_NODATA, ReadSettings
from fracpool_cli.settings.operators import LUMA, PairSettings, PoolSettings, WeldonSettings
from fracpool_cli.settings.options import flag_of
from fracpool_cli.settings.reductions import REDUCTIONS
from fracpool_cli.settings.schemes import FRAMEWORKS

Given: TypeAlias = Mapping[str, Any]
"""Parsed options by their settings' names. What was not given is absent or None."""
Settings = TypeVar("Settings")


def build(settings: type[Settings], given: Given, **others: Any) -> Settings:
    """Settings from the options that have their fields' names. The rest keep their defaults."""
    kind: type = settings
    names = field_names(kind) & given.keys()
    return settings(**{name: given[name] for name in names if given[name] is not None} | others)


def refuse(given: Given, names: Iterable[str], reason: str) -> None:
    """Refuse the first of these options that was given."""
    for name in sorted(names):
        if given.get(name) is not None:
            raise UsageError(f"{flag_of(name)} {reason}")


@cache
def field_names(settings: type) -> frozenset[str]:
    return frozenset(field.name for field in fields(settings))


def pool_settings(given: Given, like: str | None) -> PoolSettings:
    """The settings of fractional pooling, checked against the framework and the labels."""
    settings = build(PoolSettings, given)
    omits_nan = like is not None and FRAMEWORKS[like].omits_nan and settings.reduction.has_winner
    if like is not None and omits_nan and settings.nan_policy == "propagate":
        raise UsageError(
            f"{FRAMEWORKS[like].title} passes over NaN; drop --like or --nan-policy propagate"
        )
    if isinstance(settings.rank_by, str) and settings.rank_by != LUMA:
        raise UsageError(f"--rank-by {settings.rank_by} must be a channel's number, or {LUMA}")
    if settings.priority is not None and not given.get("labels"):
        raise UsageError("--priority ranks classes; add --labels or --labels-from")
    if given.get("labels") and not settings.reduction.takes_labels:
        raise UsageError(f"--reduce {settings.reduce} would invent classes, so --labels refuses it")
    return settings


def weldon_settings(given: Given) -> WeldonSettings | None:
    """The settings of Weldon pooling, or None without a k."""
    if given.get("k") is None:
        names = ["k_low", "score", "alpha", "pad_short"]
        refuse(given, names, "is for Weldon pooling; add --weldon-k")
        return None
    if not given.get("score"):
        refuse(given, ["alpha"], "weighs the low side of a score; add --score")
        return build(WeldonSettings, given)
    if 0 in (given["k"], given.get("k_low")):
        refuse(given, ["alpha"], "weighs one side against the other, but one side's k is 0")
    return build(WeldonSettings, {**given, "alpha": 1.0} if given.get("alpha") is None else given)


def bag_reading(given: Given) -> ReadSettings:
    """How Weldon pooling reads a file, in which `rank_by` may name a column or an array."""
    rank_by = given.get("rank_by")
    rank_key = rank_by if isinstance(rank_by, str) and rank_by != LUMA else None
    return build(ReadSettings, given, as_bags=True, rank_key=rank_key)


def split_pair(given: Given) -> tuple[Given, PairSettings | None]:
    """Split a paired run's options. Whatever picks or ignores a class goes to the labels."""
    if given.get("labels_from") is None:
        refuse(given, ["label_name", "orient"], "is for an image's mask; add --labels-from")
        return given, None
    reduce, nodata = given.get("reduce"), given.get("nodata")
    picks_classes = reduce is not None and REDUCTIONS[reduce].counts_values
    pair = PairSettings(
        given["labels_from"],
        given.get("label_name"),
        given["reduce"] if picks_classes else PoolSettings.reduce,
        given.get("priority"),
        nodata,
    )
    if given.get("labels"):
        return given, pair
    for_images = {
        **given,
        "priority": None,
        "reduce": None if picks_classes else reduce,
        "nodata": nodata if nodata == NO_NODATA else None,
    }
    return for_images, pair
