"""Fractional max pooling and Weldon pooling on NumPy arrays."""

__version__ = "0.1.0"
