"""Which session belongs to which project."""

from openharness_daemon.catalog.catalog import Catalog

__all__ = ["Catalog"]
