from fracpool_cli.library.dask_arrays import dask_image

__all__ = ["dask_image"]
