"""Rewrites the references and the typed client. A test fails when they are out of date."""

import json
import subprocess
import sys
from pathlib import Path

from openharness_daemon.rpc.methods.rpc import document
from openharness_daemon.teams.manifest import json_schema
from tools import agent_table, reference, typed_client

CHECKOUT = Path(__file__).parents[1]
API = "client/openharness_client/api"
SCHEMA = "daemon/openharness_daemon/teams/manifest.schema.json"


def generated() -> dict[Path, str]:
    """Each generated file with the text that it should have."""
    files = {
        "docs/agents.md": agent_table.page(),
        "docs/commands.md": reference.commands(),
        "docs/methods.md": reference.methods(document()),
        SCHEMA: json.dumps(json_schema(), indent=2) + "\n",
    }
    for name, source in typed_client.modules(document()).items():
        files[f"{API}/{name}.py"] = _formatted(source, f"{API}/{name}.py")
    return {CHECKOUT / name: text for name, text in files.items()}


def _formatted(source: str, name: str) -> str:
    for action in (["check", "--fix-only", "--quiet"], ["format"]):
        argv = [sys.executable, "-m", "ruff", *action, "--stdin-filename", name]
        source = subprocess.check_output(argv, input=source, encoding="utf-8", cwd=CHECKOUT)
    return source


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
