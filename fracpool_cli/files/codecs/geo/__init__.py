"""Georeferenced rasters, through rasterio: GeoTIFF, GeoJP2, and pictures with files beside them.

`detection` and `metadata` do not import rasterio, so that other files are read without it.
"""
