"""Keeps a teammate's own git commands away from the user's branches, tags and stash.

A worktree shares all of these with the user. The guard holds in this repository alone, so tests
that make repositories of their own are not affected.
"""

import hashlib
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


def shared_state(repo: Repo) -> dict[str, str]:
    """What no teammate should change, to compare before and after."""
    contents = {
        "the index": repo.call("ls-files", "--stage", "-z").stdout,
        "the git settings": (repo.common_dir / "config").read_bytes(),
    }
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    # Dropping an older entry moves no ref, so the hook cannot refuse it. Its id brings it back.
    stashed = repo.text("stash", "list", "--format=%H").split()
    stash = {f"the stash entry {commit[:12]}": commit for commit in stashed}
    return repo.refs("refs/heads", "refs/tags") | stash | digests
