"""Moved; import these from where they are defined."""

from fracpool_cli.engine.reductions.sums import result_dtype, result_nodata

__all__ = ["result_dtype", "result_nodata"]
