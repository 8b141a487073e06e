"""Moved to `files.spilling`."""

from fracpool_cli.files.spilling import Buffer, Spill, npy_writer

__all__ = ["Buffer", "Spill", "npy_writer"]
