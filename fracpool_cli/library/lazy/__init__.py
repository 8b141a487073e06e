"""The array functions on a Dask array, chunk by chunk. Only such an input imports this."""
