"""A home with all three agents' settings, as people keep them."""

import json
import os
import shlex
import sys
from pathlib import Path

import pexpect
import tomlkit

from tests.support.sandbox import BIN

CLAUDE, CODEX, GEMINI = ".claude.json", ".codex/config.toml", ".gemini/settings.json"
PERMISSIONS = ".claude/settings.json"
SETTINGS = {
    CLAUDE: """\
{
  "numStartups": 7,
  "mcpServers": {
    "docs": {"command": "docs-mcp", "args": ["--名前"]}
  },
  "projects": {"/p/caf\\u00e9": {"lastCost": 1.50}}
}""",
    PERMISSIONS: '{\n\t"permissions": {"allow": ["Bash(ls)"], "deny": []}\n}\n',
    CODEX: """\
# my settings
model = "o9"   # the good one

[mcp_servers.docs]
command = 'docs-mcp'

# trusted by me
[projects."/p/app"]
trust_level = "trusted"
""",
    GEMINI: """\
// my settings
{
    "ui": {"theme": "https://x/*y*/"}, /* dark */
    "mcpServers": {
        "docs": {"command": "docs-mcp"} // ours at work
    }
}
""",
}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def init(sandbox, *flags, **options):
    return sandbox.run("openharness", "init", "--yes", "--no-service", *flags, **options)


def converse(sandbox, command, *answers):
    """Run at a terminal; return the exit code and all that was shown."""
    terminal = pexpect.spawn(str(BIN / "ohctl"), command, env=sandbox.env, encoding="utf-8")
    shown = ""
    for answer in answers:
        terminal.expect(r"\[y/N\]|\[Y/n\]", timeout=60)
        shown += terminal.before
        terminal.sendline(answer)
    shown += terminal.read()
    terminal.close()
    return terminal.exitstatus, shown


def snapshot(folder, without=None):
    """Every file's bytes and every folder, but for `without` and the folders above it."""
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
        if not (without and (path.is_relative_to(without) or without.is_relative_to(path)))
    }


def settings_of(sandbox):
    return snapshot(sandbox.home, without=sandbox.state_dir)


def servers(path):
    text = path.read_text(encoding="utf-8-sig")
    if path.suffix == ".toml":
        return tomlkit.parse(text).unwrap()["mcp_servers"]
    for comment in ("// my settings", "/* dark */", "// ours at work"):
        text = text.replace(comment, "")
    return json.loads(text)["mcpServers"]


def findings(done, *statuses):
    return [each for each in json.loads(done.stdout)["findings"] if each["status"] in statuses]


def use_service_manager(sandbox, folder, command):
    """Put stand-ins first on PATH, so that no test reaches this machine's own manager."""
    script = shlex.join([sys.executable, str(Path(__file__).with_name("service_manager.py"))])
    for name in ("systemctl", "launchctl"):
        body = f'exec {script} {shlex.quote(str(folder))} "$@"' if name == command else "exit 1"
        write(folder / name, f"#!/bin/sh\n{body}\n").chmod(0o755)
    write(folder / "loginctl", f"#!/bin/sh\ncat {shlex.quote(str(folder))}/user\n").chmod(0o755)
    sandbox.env["PATH"] = f"{folder}{os.pathsep}{sandbox.env['PATH']}"
