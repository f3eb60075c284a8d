"""How a job is asked to stop, and how an error becomes the reason for which it ended."""

import errno
import logging
from collections.abc import Callable

from openharness_agents.contract.agent import Unsupported
from openharness_daemon.errors import Cancelled, OpenHarnessError
from openharness_daemon.git import GitHungError
from openharness_daemon.runner.job.states import Failure, Halt
from openharness_daemon.subprocesses import never

EXPECTED_ERRORS = (Unsupported, OpenHarnessError, OSError)

log = logging.getLogger(__name__)


class StopSignal:
    """Any thread may request a stop. The job's own threads check for one as they work.

    A trial also stops when its client goes away, which `cancelled` tells.
    """

    def __init__(self, cancelled: Callable[[], bool] = never) -> None:
        self.reason: Halt | None = None
        self._cancelled = cancelled

    def request(self, reason: Halt) -> None:
        self.reason = self.reason or reason

    def is_requested(self) -> bool:
        return self.reason is not None

    def check(self) -> None:
        if self._cancelled():
            raise Cancelled
        if self.reason:
            raise Halt(self.reason.state, str(self.reason))

    def halt_for(self, error: Exception) -> Halt:
        """An error that comes after a request to stop counts as that stop."""
        if isinstance(error, Halt):
            return error
        kind: Failure = "timeout" if isinstance(error, GitHungError) else "error"
        return self.reason or Halt("failed", explain(error), kind)


def explain(error: BaseException) -> str:
    """Describe an error for the user. An unexpected one is logged and not quoted."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"the disk that holds {error.filename or 'the state directory'} is full"
    if isinstance(error, (Halt, *EXPECTED_ERRORS)):
        return str(error)
    log.error("a job met an internal error", exc_info=error)
    return f"internal error ({type(error).__name__}); see the daemon's log"
