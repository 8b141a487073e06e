from fracpool_cli.render.tilemap import Photo

__all__ = ["Photo"]
