"""Checks that several kinds of settings share."""

from functools import lru_cache

from fracpool_cli.errors import UsageError

POOLED_AXES = "LDHW"


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    """Raise unless `value` is one of the `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise UsageError(f"{name} {value!r} is unknown; use one of {', '.join(choices)}")


def check_layout(layout: object) -> None:
    """Raise unless `layout` is a valid one, such as NCHW."""
    if not isinstance(layout, str) or layout.strip("NC" + POOLED_AXES):
        raise UsageError(f"layout {layout!r} may only use the letters N, C, L, D, H and W")
    _check_letters(layout)


@lru_cache
def _check_letters(layout: str) -> None:
    if len(set(layout)) < len(layout):
        raise UsageError(f"layout {layout} names an axis twice; give each axis its own letter")
    if not set(layout) & set(POOLED_AXES):
        raise UsageError(f"layout {layout!r} has no axis to pool; it needs L, D, H or W")
