"""Moved; import these from where they are defined."""

from fracpool_cli.engine.arrays.scanning import numeric_blocks, refuse_nan

__all__ = ["numeric_blocks", "refuse_nan"]
