"""Moved; import these from where they are defined."""

from fracpool_cli.engine.grids.layers import (
    covered_elements,
    percent,
    receptive_fields,
    total_coverage,
)

__all__ = ["covered_elements", "percent", "receptive_fields", "total_coverage"]
