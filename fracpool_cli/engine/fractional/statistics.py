"""Moved; import these from where they are defined."""

from fracpool_cli.engine.fractional.regions import ImageStatistics

__all__ = ["ImageStatistics"]
