"""Fractional pooling. `reductions` is the way in."""
