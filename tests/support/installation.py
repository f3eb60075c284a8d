"""An installation of OpenHarness that a test may upgrade, or break, under a running program."""

import shutil

from tests.support.sandbox import CHECKOUT


class Installation:
    """The sandbox's commands take their code from here."""

    def __init__(self, sandbox):
        self.folder = sandbox.home.with_name("site-packages")
        sandbox.env["PYTHONPATH"] = str(self.folder)
        self.install()

    def install(self, version=None):
        """Replace every file, as pip does."""
        shutil.rmtree(self.folder, ignore_errors=True)
        for package in CHECKOUT.glob("*/openharness_*/"):
            shutil.copytree(package, self.folder / package.name)
        if version:
            self.append("openharness_client/version.py", f'VERSION = "{version}"')

    def append(self, name, code):
        with open(self.folder / name, "a") as file:
            print(code, file=file)

    def spoil(self):
        """Overwrite every file, like a release with nothing in common with the running one."""
        for path in self.folder.rglob("*"):
            if path.is_file():
                path.write_text("this is of another release\n")
