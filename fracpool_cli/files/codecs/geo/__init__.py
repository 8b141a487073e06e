"""Georeferenced rasters, through rasterio: GeoTIFF, GeoJP2, and pictures with files beside them.

`metadata` does not import rasterio, so that other files are written without it.
"""
