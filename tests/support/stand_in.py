"""The scripted teammate: a quick stand-in for Claude Code, for tests whose point is not a CLI."""

import json
import shlex
import time

from tests.support.jobs import Project
from tests.support.sandbox import wait_until

# It runs the lines of its prompt that `edit` and `shell` made, and prints the events of each edit.
# It reports a cost if COST_USD is set.
_SCRIPT = r"""
event() { printf '{"type":"%s","message":{"content":[{%s}]}}\n' "$1" "$2"; }
prompt=$(cat)
export REPORT="$HOME/report.$$"
echo 'VERDICT: done' >"$REPORT"
printf '%s\0' "$prompt" >>"$HOME/prompts"
printf '%s\n' "$prompt" | grep -E '^@(edit|run) ' | while read -r kind path command; do
  sh -c "$command" </dev/null >&2 && [ "$kind" = @edit ] || continue
  event assistant '"type":"tool_use","id":"1","name":"Write","input":{"file_path":"'"$path"'"}'
  event user '"type":"tool_result","tool_use_id":"1"'
done
printf '{"type":"result","is_error":false,"result":"%s"%s}\n' \
  "$(cat "$REPORT")" "${COST_USD:+,\"total_cost_usd\":$COST_USD}"
"""


def edit(path, command):
    """A script line whose command counts as a use of an edit tool on this path."""
    return f"@edit {path} {command}"


def create(path, line="x"):
    """A script line that writes a file of one line with an edit tool."""
    return edit(path, f"mkdir -p $(dirname {path}) && echo {line} >{path}")


def shell(command):
    return f"@run - {command}"


def say(report):
    """A script line that sets the final answer."""
    return shell(f"printf %s {shlex.quote(json.dumps(report)[1:-1])} >$REPORT")


def at_a_limit(project, seconds):
    """The stand-in answers as Claude Code does at its limit, while the file `limited` exists."""
    assert "OPENHARNESS_HOME" not in project.sandbox.env, "a shared daemon would keep the limit"
    real = project.sandbox.folder("programs") / "real-claude"
    (real.parent / "claude").rename(real)
    info = {"status": "rejected", "resetsAt": int(time.time() + seconds)}
    events = [
        {"type": "rate_limit_event", "rate_limit_info": info},
        {"type": "assistant", "error": "rate_limit", "message": {"id": "1", "content": []}},
        {"type": "result", "is_error": True, "api_error_status": 429, "result": "Limit reached"},
    ]
    lines = "; ".join(f"echo '{json.dumps(event)}'" for event in events)
    project.program("claude", f'[ -e $HOME/limited ] || exec {real} "$@"\n{lines}')
    (project.sandbox.home / "limited").touch()


class ScriptedProject(Project):
    def __init__(self, sandbox, root=None):
        super().__init__(sandbox, root)
        if not (sandbox.folder("programs") / "claude").exists():
            sandbox.env |= self.program("claude", _SCRIPT)

    def gate(self, name="gate"):
        gate = self.gates / name
        return shell(f"touch {gate}.reached; sh {self.gates}/wait.sh {gate}")

    def prompts(self, name):
        """Each message that this teammate was launched with."""
        sent = (self.sandbox.home / "prompts").read_text().split("\0")
        return [text for text in sent if f"You are {name}," in text]

    def reach(self, name="gate"):
        wait_until((self.gates / f"{name}.reached").exists)
