"""Views to pictures: `figures` build a scene that `raster` or `svg` paints, `html` a page."""
