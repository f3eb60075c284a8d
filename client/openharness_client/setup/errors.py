from openharness_client.errors import OpenHarnessError


class SetupError(OpenHarnessError):
    """One step failed. The others go on, and the report shows the cause with its fix."""

    def __init__(self, message: str, fix: str = "correct the file, then run this again") -> None:
        super().__init__(message)
        self.fix = fix
