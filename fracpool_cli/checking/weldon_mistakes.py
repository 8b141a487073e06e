"""Moved; import these from where they are defined."""

from fracpool_cli.checking.weldon import WeldonTrial

__all__ = ["WeldonTrial"]
