"""PNG that was asked for as an animation, which any frames can become. It is read as PNG."""

from fracpool_cli.files.codecs.png import write

__all__ = ["write"]
