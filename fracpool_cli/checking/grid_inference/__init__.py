"""Infer the grid from an input and a result."""
