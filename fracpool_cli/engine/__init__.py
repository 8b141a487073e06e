"""Grids, windows, Weldon and layouts: NumPy in, NumPy out."""
