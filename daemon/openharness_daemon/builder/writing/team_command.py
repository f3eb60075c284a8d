"""The text of /harness:<slug>. It names only the slug, so it holds nothing that a user typed."""

from openharness_daemon.builder.front_matter import markdown_file
from openharness_daemon.builder.ownership import stamped

_INSTRUCTIONS = """\
You operate the OpenHarness team `{slug}` for the user, through `ohctl`, from the project's root.
Speak the user's language.

The user's arguments: <arguments>$ARGUMENTS</arguments>

## `status`, or no arguments

Run `ohctl harness status {slug}` and show the result.

## `edit`

Run `ohctl harness status {slug}`, and ask what to change unless the arguments say so. Make the
change with the flags that `ohctl harness edit --help` lists, as `ohctl harness edit {slug} FLAGS`
with each value in single quotes. If the team has no checks, `--sync` offers some. The team then
needs approval again.

## Anything else is a task

Do not do the task yourself. Start a job, with the task on standard input, word for word. Keep the
quotes around the marker, so that the shell expands nothing, and choose another marker if the task
holds this one.

```sh
ohctl run {slug} --task - <<'OPENHARNESS_TASK'
the task
OPENHARNESS_TASK
```

Add `--hold` if the user wants to see the result before it reaches their files, and `--after ID`
if the task follows up on an earlier job.

It prints the job's id. Run `ohctl jobs wait ID --timeout 100`, and again for as long as the job
is still running. Then report how it ended, whether the checks passed, the files changed, any
denied permission or finding of a reviewer, and that `ohctl jobs diff ID` shows the changes and
`ohctl jobs undo ID` takes them out. Call the work verified only if the job says so.

A job that did not succeed has changed none of the user's files, and its work is held. Show the
cause, or a blocked teammate's question, and ask whether to go on. Pass the user's answer, in single
quotes, to `ohctl jobs resume ID --message TEXT`. The failure `tests` means that the team changed
existing tests or their configuration, and only the user can judge that. To end any held job, show
the diff and ask, and then run `ohctl jobs apply ID` or `ohctl jobs discard ID`. Never add
`--no-checks` or `--may-change` unless the user asks.

## Approval

If the team is not approved or has changed, run `ohctl harness activate {slug} --dry-run`. Show its
output in full and unchanged, ask the user, and wait. Only after the user's own yes, run
`ohctl harness activate {slug} --yes`. Never pass `--yes` otherwise, and never pass `--force` or
`--allow-bypass`: a user who wants those types them in a terminal.
"""


def team_command(slug: str, manifest_path: str) -> str:
    allowed = [
        f"ohctl harness status {slug}",
        "ohctl harness edit --help",
        f"ohctl harness activate {slug} --dry-run",
        f"ohctl run {slug} --task -",
        "ohctl jobs wait *",
        "ohctl jobs show *",
    ]
    fields: dict[str, str | bool | list[str]] = {
        "description": f"Give a task to the team {slug}, show its status, or edit it",
        "argument-hint": "status | edit | <task>",
        "allowed-tools": [f"Bash({command})" for command in allowed],
        "disable-model-invocation": True,
    }
    return stamped(markdown_file(fields, _INSTRUCTIONS.format(slug=slug)), manifest_path)
