from pathlib import Path

from openharness_daemon.userdata import UserData


class Catalog:
    def __init__(self, state_dir: Path, userdata: UserData) -> None:
        self.state_dir = state_dir

    def start(self) -> None:
        pass

    def close(self) -> None:
        pass
