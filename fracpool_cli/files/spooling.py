"""Moved to `spilling`."""

from fracpool_cli.files.spilling import spooling

__all__ = ["spooling"]
