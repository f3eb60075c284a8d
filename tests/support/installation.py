"""An installation of OpenHarness that a test may upgrade, or break, under a running program."""

import shutil
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]


class Installation:
    """The sandbox's commands take their code from here."""

    def __init__(self, sandbox):
        self.folder = sandbox.home.with_name("site-packages")
        sandbox.env["PYTHONPATH"] = str(self.folder)
        self.install()

    def install(self, version=None):
        """It replaces every file, as pip does."""
        shutil.rmtree(self.folder, ignore_errors=True)
        for package in CHECKOUT.glob("*/openharness_*/"):
            shutil.copytree(package, self.folder / package.name)
        if version:
            self.append("openharness_client/version.py", f'VERSION = "{version}"')

    def append(self, name, code):
        with open(self.folder / name, "a") as file:
            print(code, file=file)

    def spoil(self):
        """It stands for a release that has nothing in common with the one that runs."""
        for path in self.folder.rglob("*"):
            if path.is_file():
                path.write_text("this is of another release\n")
