from fracpool_cli.library.dask_arrays import rank_lazily

__all__ = ["rank_lazily"]
