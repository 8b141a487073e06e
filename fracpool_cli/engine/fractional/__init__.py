"""Fractional pooling. `pooler.Pooler` is the way in."""
