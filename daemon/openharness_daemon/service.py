"""The life of the daemon's process: its log, its signals, and the order of start and stop."""

import gc
import logging
import logging.handlers
import os
import signal
import sys
import threading

from openharness_client.version import VERSION
from openharness_client.wire.paths import LOG_NAME
from openharness_daemon.process import own_code
from openharness_daemon.process.endpoint import Endpoint, notify_ready
from openharness_daemon.process.worker_main import OBJECTS_BETWEEN_COLLECTIONS

LOG_BYTES = 1 << 20
LOG_BACKUPS = 2

log = logging.getLogger(__name__)


def serve(endpoint: Endpoint) -> int:
    _start_log(endpoint.state_dir)
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: stopping.set())
    log.info("version %s starts as pid %d", VERSION, os.getpid())
    try:
        _run(endpoint, stopping)
    except Exception:
        log.exception("the daemon failed")
        return 1
    log.info("stopped")
    return 0


def _run(endpoint: Endpoint, stopping: threading.Event) -> None:
    # Looking for plugins costs pydantic 20 ms and some megabytes.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "true"
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    own_code.run_from_copy(endpoint.state_dir)
    from openharness_daemon.daemon import Daemon

    daemon = Daemon(endpoint)
    try:
        daemon.start()
        notify_ready()
        # The server is imported after the start, so that workers can index while pydantic loads.
        from openharness_daemon.rpc.server import Server

        gc.freeze()  # What is loaded by now stays, so later collections may skip it.
        Server(daemon, stopping).run()
    finally:
        endpoint.close()
        daemon.close()


def _start_log(state_dir: str) -> None:
    handlers: list[logging.Handler] = [
        logging.handlers.RotatingFileHandler(
            os.path.join(state_dir, LOG_NAME),
            maxBytes=LOG_BYTES,
            backupCount=LOG_BACKUPS,
            encoding="utf-8",
            errors="backslashreplace",
        )
    ]
    if sys.stderr.isatty():
        handlers.append(logging.StreamHandler())
    logging.raiseExceptions = False  # A full disk must not make logging fail as well.
    logging.basicConfig(
        level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s", handlers=handlers
    )
    threading.excepthook = lambda failure: log.error("a thread failed", exc_info=failure.exc_value)
