"""The examples in the manual, for tests to run as they stand."""

import re

from tests.support.sandbox import CHECKOUT


def example(page, heading):
    """The first code block under a heading."""
    section = (CHECKOUT / page).read_text().partition(f"## {heading}")[2]
    return re.search(r"```\w+\n(.*?)```", section, re.DOTALL)[1]
