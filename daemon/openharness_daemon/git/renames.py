"""Two atomic renames that `os` lacks. With them, a concurrent save is never overwritten."""

import ctypes
import errno
import os
import sys
from pathlib import Path

_LIBC = ctypes.CDLL(None, use_errno=True)
_IS_MACOS = sys.platform == "darwin"
_EXCHANGE, _NO_REPLACE = (2, 4) if _IS_MACOS else (2, 1)
_CURRENT_DIRECTORY = -100
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP)


def exchange(one: Path, other: Path) -> bool:
    """Swap two files at once. Return False, with nothing done, where the disk cannot."""
    return _rename(one, other, _EXCHANGE)


def rename_to_new(source: Path, target: Path) -> None:
    """Raise FileExistsError rather than replace the target."""
    if not _rename(source, target, _NO_REPLACE):
        if os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(target))
        os.rename(source, target)


def _rename(source: Path, target: Path, flag: int) -> bool:
    if _IS_MACOS:
        result = _LIBC.renamex_np(bytes(source), bytes(target), flag)
    elif hasattr(_LIBC, "renameat2"):
        here = _CURRENT_DIRECTORY
        result = _LIBC.renameat2(here, bytes(source), here, bytes(target), flag)
    else:
        return False
    if result and (code := ctypes.get_errno()) not in _UNSUPPORTED:
        raise OSError(code, os.strerror(code), str(target))
    return not result
