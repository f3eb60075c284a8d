"""Where a team's files live in a project, and how they are read."""

import errno
import stat
from pathlib import Path

HARNESS_DIR = ".moai/harness"
MANIFEST_NAME = "manifest.json"
AGENTS_DIR = ".claude/agents"
TEAM_AGENTS_DIR = f"{AGENTS_DIR}/harness"
COMMANDS_DIR = ".claude/commands/harness"

# Manifests, prompts and settings are a few kilobytes; no model would take a prompt this long.
MAX_FILE_BYTES = 1 << 20


def agent_path(name: str) -> str:
    return f"{TEAM_AGENTS_DIR}/{name}.md"


def command_path(slug: str) -> str:
    return f"{COMMANDS_DIR}/{slug}.md"


def plain_key(key: str) -> str:
    """Gives `depends_on`, `dependsOn` and `Depends-On` the same form."""
    return key.strip().lower().replace("_", "").replace("-", "")


def read_text(path: Path) -> str:
    """Reads a file that people edit. Raises OSError, with the cause in `strerror`."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "not a regular file", str(path))
    if status.st_size > MAX_FILE_BYTES:
        raise OSError(errno.EFBIG, f"larger than {MAX_FILE_BYTES >> 20} MiB", str(path))
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        cause = f"not UTF-8 text (byte {error.start}); save it as UTF-8"
        raise OSError(errno.EILSEQ, cause, str(path)) from error
