from fracpool_cli.render.colours import downsampled, fitted_size, preview

__all__ = ["downsampled", "fitted_size", "preview"]
