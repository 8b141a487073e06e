"""Bytes to arrays and back: a reader for each family of formats, and atomic writers."""
