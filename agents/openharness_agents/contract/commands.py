"""The many ways to type one shell command."""

import re


def prefix_pattern(prefix: str) -> str:
    """Match the start of a command, also with options before a subcommand: `git -C . push`.

    Both Python and RE2 read it, and it holds for the command as text or as a JSON string.
    No quantifier stands inside another, since a CLI may drop such a rule as unsafe.
    """
    quotes = r"""[\\"']*"""
    program, *words = (quotes + re.escape(word) + quotes for word in prefix.split())
    options = "(| +-[^;&|]*)" if words else ""
    return program + options + "".join(f" +{word}" for word in words) + r"""([^\w./-]|$)"""
