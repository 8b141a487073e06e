"""`Ranked`, for the modules that do not yet import it from `engine.weldon`."""

from fracpool_cli.engine.backends.seam import Ranked

__all__ = ["Ranked"]
