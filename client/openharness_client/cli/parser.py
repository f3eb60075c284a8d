"""The argument parser of every command."""

import argparse
from typing import Any, NoReturn

from openharness_client.errors import InvalidParams


class Parser(argparse.ArgumentParser):
    """Shows an example in its help and reports misuse in one line. So do its subparsers."""

    def __init__(self, *, example: str | None = None, **options: Any) -> None:
        if example:
            options["epilog"] = "example:\n  " + example.replace("\n", "\n  ")
        options.setdefault("formatter_class", argparse.RawDescriptionHelpFormatter)
        # An abbreviation that works today would break when a later release adds a flag.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise InvalidParams(f"{message}; see `{self.prog} --help`")
