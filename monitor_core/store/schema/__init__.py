"""The store's tables. Importing this registers them all."""

from monitor_core.store.schema import alerts, explanations, periods, quality, runs
from monitor_core.store.schema.base import metadata

__all__ = ["alerts", "explanations", "metadata", "periods", "quality", "runs"]
