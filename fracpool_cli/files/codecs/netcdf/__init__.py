"""netCDF 3 and 4, through netCDF4, with the CF conventions."""

from fracpool_cli.files.codecs.netcdf.reading import read
from fracpool_cli.files.codecs.netcdf.writing import obstacle, write

__all__ = ["obstacle", "read", "write"]
