"""The text of an `apply_patch` call, a format that several agents share."""

import re

PATCH_OPENING = "*** Begin Patch"
_FILE_HEADER = re.compile(r"\n\*\*\* (?:(?:Add|Update|Delete) File|Move to):([^\n]+)")


def patched_files(patch: str) -> list[str]:
    """The files that the patch names. An indented header is a line of context, and no header."""
    return [name.strip() for name in _FILE_HEADER.findall(patch)]
