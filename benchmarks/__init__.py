"""Benchmarks beside the frameworks: `python -m benchmarks`."""
