"""The functions that `fracpool_cli` exports: check the arguments, then call the engine."""
