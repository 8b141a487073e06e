"""Moved; import these from where they are defined."""

from fracpool_cli.engine.grids.layers import grid_fields, grid_json, load_layers

__all__ = ["grid_fields", "grid_json", "load_layers"]
