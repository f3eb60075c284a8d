"""The OpenHarness client: `ohctl`, and `Client` for Python programs.

Start-up is most of a query's latency, so a query imports no third-party package, nor
`results`, which needs one. The modules that only some commands use are imported when they run.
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
