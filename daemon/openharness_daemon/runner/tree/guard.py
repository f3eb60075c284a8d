"""Keeps a teammate's own git commands away from the user's branches, tags and stash.

A worktree shares all of these with the user. The guard holds in this repository alone, so tests
that make repositories of their own are not affected.
"""

import re
from collections.abc import Mapping
from pathlib import Path

from openharness_daemon.git.repo import Repo

_HOOK = """\
#!/bin/sh
[ "$1" = prepared ] || exit 0
while read -r _ _ ref; do
  case $ref in refs/heads/* | refs/tags/* | refs/stash | refs/openharness/*)
    echo "OpenHarness: a teammate may not change $ref; leave your work uncommitted" >&2
    exit 1
  esac
done
"""


def install(repo: Repo, folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that put our hook in the place of the user's hooks."""
    hook = folder / "hooks" / "reference-transaction"
    hook.parent.mkdir(parents=True, exist_ok=True)
    hook.write_text(_HOOK, encoding="utf-8")
    hook.chmod(0o700)
    config = folder / "gitconfig"
    for key, value in (("core.hooksPath", str(hook.parent)), ("core.fsmonitor", "false")):
        repo.call("config", "--file", str(config), key, value)
    pattern = re.sub(r"[*?\[\\]", r"\\\g<0>", str(repo.common_dir))
    keys = (f"includeIf.gitdir:{pattern}{rest}.path" for rest in ("", "/worktrees/*"))
    # One variable, since the CLIs may filter out the GIT_CONFIG_KEY_n of the other way.
    settings = [f"{_quoted(key)}={_quoted(str(config))}" for key in keys]
    given = env.get("GIT_CONFIG_PARAMETERS", "")
    return {"GIT_CONFIG_PARAMETERS": " ".join([given, *settings]).strip()}


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "'\\''") + "'"


class SharedState:
    """What no teammate should change, though the hook cannot refuse every way to do so."""

    def __init__(self, repo: Repo) -> None:
        self._refs, self._contents = _refs(repo), _contents(repo)
        logs = {ref: repo.common_dir / "logs" / ref for ref in self._refs}
        self._logs = {ref: log.read_bytes() for ref, log in logs.items() if log.is_file()}

    def restore_reflogs(self, repo: Repo) -> None:
        """Git sets a branch's log aside to rename it, and leaves it there if the hook refuses."""
        if (aside := repo.common_dir / "logs/refs/.tmp-renamed-log").exists():
            for ref in self._logs.keys() & _refs(repo).keys():
                if not (log := repo.common_dir / "logs" / ref).exists():
                    log.parent.mkdir(parents=True, exist_ok=True)
                    log.write_bytes(self._logs[ref])
                    aside.unlink(missing_ok=True)

    def changes(self, repo: Repo) -> list[str]:
        """A ref comes with its old commit, since `git branch -C` also replaces its log."""
        old = {ref: f"{ref} (it was at {to[:12]})" for ref, to in self._refs.items() if "/" in ref}
        before, after = self._refs | self._contents, _refs(repo) | _contents(repo)
        return sorted({old.get(name, name) for name, _ in before.items() ^ after.items()})


def _refs(repo: Repo) -> dict[str, str]:
    # Dropping an older stash entry moves no ref. Its id brings it back.
    stashed = repo.text("rev-list", "--walk-reflogs", "--ignore-missing", "refs/stash", "--")
    stash = {f"the stash entry {commit[:12]}": commit for commit in stashed.split()}
    return repo.refs("refs/heads", "refs/tags") | stash


def _contents(repo: Repo) -> dict[str, bytes]:
    index = repo.call("ls-files", "--stage", "-z").stdout
    return {"the index": index, "the git settings": (repo.common_dir / "config").read_bytes()}
