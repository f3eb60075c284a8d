"""The examples in the manual, for tests to run as they stand."""

import re
import shutil
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


def example(page, heading):
    """The first code block under a heading."""
    section = (CHECKOUT / page).read_text().partition(f"## {heading}")[2]
    return re.search(r"```\w+\n(.*?)```", section, re.DOTALL)[1]


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")
