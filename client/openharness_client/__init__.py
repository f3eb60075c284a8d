"""The OpenHarness client: `ohctl`, and `Client` for Python programs.

Start-up is most of a query's latency, so whatever a query imports stays light: no `typing`,
`pathlib` or third-party package at module level.
"""

from openharness_client.client import Client
from openharness_client.errors import (
    Ambiguous,
    DaemonUnavailable,
    InvalidParams,
    NotFound,
    OpenHarnessError,
)

__all__ = [
    "Ambiguous",
    "Client",
    "DaemonUnavailable",
    "InvalidParams",
    "NotFound",
    "OpenHarnessError",
]
