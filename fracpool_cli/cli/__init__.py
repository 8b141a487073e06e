"""The commands, their shared options and the report."""
