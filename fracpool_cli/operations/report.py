"""The former name of `operations.record`."""

from fracpool_cli.operations.record import Record as Report
from fracpool_cli.operations.record import bag_messages

__all__ = ["Report", "bag_messages"]
