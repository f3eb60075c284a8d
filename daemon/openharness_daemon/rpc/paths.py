"""A path in a request, before the disk is asked for its letter case."""

import os
from typing import Annotated

from pydantic import AfterValidator, Field

LONGEST_PATH = 4096


def _absolute(path: str) -> str:
    if "\0" in path:
        raise ValueError("a path cannot hold a NUL character")
    expanded = os.path.expanduser(path)
    if not os.path.isabs(expanded):
        raise ValueError(f"{path[:80]!r} is not an absolute path")
    return "/" + os.path.normpath(expanded).lstrip("/")


# Each request names every root, and to look up their letter case would slow it by a tenth.
RootPath = Annotated[str, Field(max_length=LONGEST_PATH), AfterValidator(_absolute)]
