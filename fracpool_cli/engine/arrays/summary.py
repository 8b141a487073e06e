"""Moved; import these from where they are defined."""

from fracpool_cli.engine.arrays.scanning import Summary, summarize

__all__ = ["Summary", "summarize"]
