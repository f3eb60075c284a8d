"""The parts of a running daemon, which every method's handler can reach."""

from pathlib import Path

from openharness_daemon import subprocesses
from openharness_daemon.catalog.catalog import Catalog
from openharness_daemon.process.endpoint import Endpoint
from openharness_daemon.process.userdata import UserData
from openharness_daemon.runner.lazy_runner import LazyRunner


class Daemon:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.state_dir = Path(endpoint.state_dir)
        self.userdata = UserData(self.state_dir)
        self.catalog = Catalog(self.state_dir, self.userdata)
        self.jobs = LazyRunner(self.state_dir, self.userdata, self.catalog)

    def start(self) -> None:
        self.catalog.start()
        self.jobs.start()

    def close(self) -> None:
        self.jobs.close()
        self.catalog.close()
        subprocesses.end_all()
        self.userdata.close()
