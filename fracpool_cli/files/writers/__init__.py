"""One module for each output format that needs more than a library call."""
