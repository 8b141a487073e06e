"""The inner loops: the winners of a block's windows, and its k extremes."""
