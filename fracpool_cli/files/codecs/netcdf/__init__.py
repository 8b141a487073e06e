"""netCDF 3 and 4, through netCDF4, with the CF conventions.

`structure` tells the variables apart, `values` reads and stores their numbers, and `coordinates`
moves them to a result's grid. The writer takes all that is not pooled from the input file.
"""

from fracpool_cli.files.codecs.netcdf.reading import read
from fracpool_cli.files.codecs.netcdf.writing import obstacle, write

__all__ = ["obstacle", "read", "write"]
