"""The text of the user-level /harness command of Claude Code."""

import json
import shlex

DESCRIPTION = "Build a team of agents for this project, or list its teams"
# The commands that write or approve are left out, so Claude Code asks before it runs them.
ALLOWED_ACTIONS = ("analyze", "plan", "list", "status", "validate")

_INSTRUCTIONS = """\
You lead the user through the OpenHarness Builder, from the project's root. `ohctl` analyzes the
project and writes every file; never write a manifest or an agent file yourself. Speak the user's
language.

The user's arguments: <arguments>$ARGUMENTS</arguments>

If the arguments are `list`, run `{ohctl} harness list`, show the result and stop. Likewise for
`status` and `validate`, each with an optional team. Otherwise build a team, and take any
arguments as its goal.

1. Run `{ohctl} harness analyze`. Say in a few lines what the project is, and which expertise it
   lacks, with the evidence.
2. Run `{ohctl} harness plan --json`. It writes nothing. Its `questions` are those still open.
3. Ask the first open question, with its `reason`, its `choices` and its `default`. Then run the
   plan again with the goal and every answer so far, since an answer can raise or settle other
   questions. Repeat until none is open, or the user says to take the defaults. Pass the goal on
   standard input, in the user's own words, so that the shell cannot expand it:

```sh
{ohctl} harness plan --json --answer KEY=VALUE --goal - <<'OPENHARNESS_GOAL'
the goal
OPENHARNESS_GOAL
```

4. Show the last plan's `gate` text in full and unchanged, with its `reasons`, `files` and
   `warnings`. Say which `checks` a job will have to pass, or that with none it proves nothing.
   Ask whether to create this team, and wait for the answer.
5. Only after the user says yes, run `{ohctl} harness generate PLAN_ID --yes` with the plan's
   `id`, and then `{ohctl} harness activate SLUG --yes` with its `slug`. After a no, write nothing.
6. Run `{ohctl} harness check SLUG`, which tries the team's setup and checks in a copy, and say
   what it saw.
7. Tell the user that `/harness:SLUG <task>` starts a job, and that the new files can be committed.

Pass `--yes` only after the user's own yes to the plan that you showed. Never pass `--force` or
`--allow-bypass`. If a command fails, show its message instead of working around it.
"""


def render(ohctl: str) -> str:
    """The command file, given the name or the unquoted path of `ohctl`."""
    command = shlex.quote(ohctl)
    allowed = [f"Bash({command} harness {action} *)" for action in ALLOWED_ACTIONS]
    return (
        "---\n"
        f"description: {DESCRIPTION}\n"
        'argument-hint: "[list | what the team is for]"\n'
        f"allowed-tools: {json.dumps(allowed, ensure_ascii=False)}\n"
        "disable-model-invocation: true\n"
        "---\n\n"
    ) + _INSTRUCTIONS.format(ohctl=command)
