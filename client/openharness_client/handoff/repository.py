"""Reads how a session's directory stands now.

An agent may run `brief` without asking, in a repository that nobody has vetted. So git writes and
fetches nothing here, and runs no hook, filter or other program that a config names.
"""

import contextlib
import os
import subprocess
import threading
import time
from collections.abc import Iterable, Mapping

SECONDS = 2.0
MOST_COMMITS = 20
# A file may be written just after the session's last record, and some disks round times up.
SLACK_SECONDS = 2

_SETTINGS = ("core.fsmonitor=", "core.hooksPath=/dev/null", "log.showSignature=false")
# The last two variables keep a partial clone from fetching.
_VARIABLES = {
    "LC_ALL": "C",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "",
}


class GitFailed(Exception):
    pass


class Repository:
    """A thread reads it, so a disk that hangs costs only `SECONDS`. Call `wait` before use."""

    def __init__(
        self, directory: str, since: float, edited: Iterable[str], env: Mapping[str, str]
    ) -> None:
        self._directory, self._since, self._edited = directory, since + SLACK_SECONDS, edited
        # git's own variables could point at another repository.
        self._env = {
            name: value
            for name, value in env.items()
            if not name.startswith("GIT_") or name.startswith("GIT_CONFIG_")
        } | _VARIABLES
        self._deadline = time.monotonic() + SECONDS
        self._settings = list(_SETTINGS)
        self.problem: str | None = f"It could not be read within {SECONDS:g} s."
        self.branch = ""
        self.uncommitted: list[str] = []
        """Each uncommitted file, after git's two letters of status."""
        self.write_times: dict[str, float] = {}
        """When each of those files was last written, by its absolute path."""
        self.commits: list[str] = []
        """The hash and subject of each commit made since the session, latest first."""
        self.changed: list[str] = []
        """The edited files that have changed since, or are gone."""
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def wait(self) -> None:
        """Wait a moment past the deadline, so that a git that hangs is ended before we exit."""
        self._reader.join(self._deadline + 0.2 - time.monotonic())

    def _read(self) -> None:
        if not os.path.isdir(self._directory):
            self.problem = "The directory is gone."
            return
        self.changed = [path for path in self._edited if self._has_changed(path)]
        try:
            self._switch_filters_off()
            self._read_status()
            self._read_commits()
            self._read_write_times()
            self.problem = None
        except (GitFailed, OSError) as error:
            is_none = "not a git repository" in str(error)
            self.problem = "It is no git repository." if is_none else f"git failed: {error}"
        except subprocess.TimeoutExpired:
            pass

    def _has_changed(self, path: str) -> bool:
        try:
            return os.lstat(path).st_mtime > self._since
        except (OSError, ValueError):
            return True

    def _switch_filters_off(self) -> None:
        """`git status` pipes a file through its filter, and no one setting forbids that."""
        for key in set(self._git("config", "--list", "--name-only", "-z")):
            if key.startswith("filter."):
                name = key.rpartition(".")[0]
                if "=" in name:
                    raise GitFailed("its config has a filter that cannot be switched off")
                self._settings += (f"{name}.clean=", f"{name}.process=", f"{name}.required=false")

    def _read_status(self) -> None:
        # git must not look inside a submodule, where it would obey the submodule's config.
        branch, *self.uncommitted = self._git(
            "status", "--porcelain", "-z", "--branch", "--no-ahead-behind", "--no-renames",
            "--untracked-files=normal", "--ignore-submodules=dirty",
        )  # fmt: skip
        self.branch = branch.removeprefix("## ").partition("...")[0].split(" on ")[-1]

    def _read_commits(self) -> None:
        with contextlib.suppress(GitFailed):  # A new repository has no commit.
            since, most = f"--max-age={int(self._since)}", f"--max-count={MOST_COMMITS}"
            self.commits = self._git("log", "-z", "--format=%h %s", since, most)

    def _read_write_times(self) -> None:
        if not self.uncommitted:
            return
        # git names the files from the top of the working tree.
        (way_up,) = self._git("rev-parse", "--show-cdup", separator="\n") or [""]
        times = {}
        for item in self.uncommitted:
            path = os.path.normpath(os.path.join(self._directory, way_up, item[3:]))
            with contextlib.suppress(OSError):
                times[path] = os.lstat(path).st_mtime
        self.write_times = times

    def _git(self, *arguments: str, separator: str = "\0") -> list[str]:
        settings = (word for setting in self._settings for word in ("-c", setting))
        done = subprocess.run(
            ["git", "--no-pager", "-C", self._directory, *settings, *arguments],
            env=self._env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=self._deadline - time.monotonic(),
        )
        if done.returncode:
            raise GitFailed(done.stderr.decode(errors="replace").partition("\n")[0])
        return os.fsdecode(done.stdout).split(separator)[:-1]
