"""A path in a request, before the disk is asked for its letter case.

This is apart from `params` because a running daemon of 0.2.1 imports today's `filters` in order to
stop, while its own older `params` is still loaded.
"""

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


# Every request names all roots, and looking up their letter case would slow it by a tenth.
RootPath = Annotated[str, Field(max_length=LONGEST_PATH), AfterValidator(_absolute)]
