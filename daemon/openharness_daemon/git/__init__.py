"""The daemon's one way to run git, with fixed settings and a time limit."""

import contextlib
import os
import re
import shutil
import textwrap
from collections.abc import Callable, Container, Mapping
from pathlib import Path

from openharness_daemon import subprocesses
from openharness_daemon.errors import OpenHarnessError

_SETTINGS = (
    # No hook or file monitor of the user's runs.
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    # These fix what git does.
    "core.splitIndex=false",
    "core.safecrlf=false",
    "core.ignoreStat=false",
    "merge.directoryRenames=false",
    "merge.renames=true",
    "submodule.recurse=false",
    "i18n.commitEncoding=UTF-8",
    # These fix what git prints. Prefer plumbing commands with -z, which few settings reach.
    "color.ui=false",
    "core.abbrev=12",
    "core.quotePath=true",
    "diff.suppressBlankEmpty=false",
    "i18n.logOutputEncoding=UTF-8",
    "log.showSignature=false",
)
_PREFIX = ["git", *(word for setting in _SETTINGS for word in ("-c", setting))]
_FIXED_ENV = {
    "LC_ALL": "C",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_AUTHOR_NAME": "OpenHarness",
    "GIT_AUTHOR_EMAIL": "openharness@localhost",
    "GIT_COMMITTER_NAME": "OpenHarness",
    "GIT_COMMITTER_EMAIL": "openharness@localhost",
}
# These hold the user's settings. Git's other variables could point at another repository.
_SETTING_VARIABLE = re.compile(r"GIT_(CONFIG_.+|EXEC_PATH|ATTR_NOSYSTEM|LFS_.+|SSH.*|SSL_.+)")
# A partial clone would fetch a missing object from the network.
OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
# In the git directory of a job's copy, this file names the repository that it stands for.
COPY_OF = "openharness-copy-of"
_NO_ROOM = re.compile("No space left on device|Disk quota exceeded|out of diskspace", re.IGNORECASE)
_FULL_DISK_BYTES = 1 << 16


class GitError(OpenHarnessError):
    """Git failed, or the repository is in a state that a job cannot work on."""


class GitHungError(GitError):
    """Git was ended before it had finished, so another try is of no use."""


def run_git(
    *args: str,
    cwd: Path | str,
    env: Mapping[str, str] = os.environ,
    variables: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    ok: Container[int] = (0,),
    seconds: float = 30,
    cancelled: Callable[[], bool] = subprocesses.never,
    umask: int = -1,
) -> subprocesses.Finished:
    """Git gets the user's `env`, filtered, and our `variables`. Raises GitError or Cancelled."""
    kept = {k: v for k, v in env.items() if k[:4] != "GIT_" or _SETTING_VARIABLE.fullmatch(k)}
    name = next((f"git {word}" for word in args if not word.startswith("-")), "git")
    try:
        done = subprocesses.run(
            [*_PREFIX, *args],
            seconds=seconds,
            env={**kept, **_FIXED_ENV, **(variables or {})},
            cwd=cwd,
            stdin=stdin,
            cancelled=cancelled,
            umask=umask,
        )
    except TimeoutError:
        raise GitHungError(f"{name} timed out after {seconds:g} s; does a filter hang?") from None
    except FileNotFoundError:
        raise GitError("git is not on PATH" if os.path.isdir(cwd) else f"{cwd} is gone") from None
    except OSError as error:
        raise GitError(f"{name} could not start: {error}") from error
    if done.returncode not in ok:
        said, place = done.stderr.decode(errors="replace"), (variables or {}).get("GIT_DIR", cwd)
        if _NO_ROOM.search(said) or _is_full(place):
            raise GitError(f"the disk that holds {place} is full")
        said = textwrap.shorten(" ".join(said.splitlines()[-4:]), 600, placeholder=" …")
        raise GitError(f"{name} failed: {said or f'exit code {done.returncode}'}")
    return done


def _is_full(place: Path | str) -> bool:
    """Some of git's messages leave out the cause."""
    with contextlib.suppress(OSError):
        return os.access(place, os.W_OK) and shutil.disk_usage(place).free < _FULL_DISK_BYTES
    return False
