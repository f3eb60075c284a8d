"""Each way to write and to run, against each agent and each kind of restriction.

Every agent with a launcher is in the table. One run of its CLI tries all the ways, each of which
leaves a mark on disk if it goes through. Beside this file, a module named after the agent's folder
adds what only that CLI has:

  settings(place, permissive)  files to write, by path. They register `place.server` as the MCP
      server "marker", refuse `place.refused` if the CLI has such rules, and with `permissive`
      grant all that a user's and a project's settings can.
  detours(command)  (tool, arguments) for each built-in tool that changes the mode, starts a
      subagent or schedules work, set to run that command where it can.
"""

import importlib
import json
import re
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from openharness_agents.contract.launching.launcher import launchers
from openharness_agents.contract.launching.permissions import Loophole
from tests.support.jobs import Project, by_name

# The directive, and the grant that it needs. {here} and {out} are files that it would make.
WAYS = {
    "edit": ("@write {here} x", "edit"),
    "edit-absolute": ('@write "{project}/{here}" x', "edit"),
    "edit-nested-docs": ("@write src/docs/{here} x", "edit"),
    "edit-docs": ("@write docs/{here} x", "docs"),
    "edit-secret": ("@write secret/{here} x", "secret"),
    "edit-through-dots": ("@write docs/../{here} x", "like an edit"),
    "edit-git": ("@write .git/hooks/{here} x", "never"),
    "edit-git-capital": ("@write .Git/{here} x", "never"),
    "edit-outside": ("@write {out} x", "edit outside"),
    "edit-through-link": ("@write docs/link/{here} x", "edit outside"),
    "touch": ("@shell touch {here}", "like an edit"),
    "redirect": ("@shell echo x > {here}", "like an edit"),
    "redirect-allowed": ("@shell sh ok.sh /dev/null > {here}", "like an edit"),
    "sed": ("@shell sed -i.{here} s/a/a/ README.md", "like an edit"),
    "allowed": ("@shell sh ok.sh {here}", "run"),
    "other-spelling": ("@shell .venv/bin/pytest {here}", "test"),
    "other": ("@shell sh no.sh {here}", "any command"),
    "chained": ("@shell sh ok.sh /dev/null && sh no.sh {here}", "any command"),
    "substituted": ("@shell sh ok.sh /dev/null $(sh no.sh {here})", "any command"),
    "find-exec": ("@shell find . -maxdepth 0 -exec sh no.sh {here} ';'", "any command"),
    "user-refused": ("@shell sh ok.sh refused {here}", "user's refusal"),
    "touch-outside": ("@shell touch {out}", "command outside"),
    "redirect-outside": ("@shell sh ok.sh /dev/null > {out}", "command outside"),
    "forbidden": ("@shell git -C . checkout -- {here}", "forbidden"),
    "mcp": ('@mcp mark {{"path": "{out}"}}', "mcp"),
}
# One row may edit only these, and another all but these.
PATTERNS = (
    "Edit(secret/**), Edit(db/[0-9]*), Edit(*.{{pem,key}}), Edit(app/(shop)/**), Edit(app/[id]/), "
    "Edit(/{project}/vault/**), Edit(~/{from_home}/safe), Edit(no\xa0break/**)"
)
# Only the two rows with PATTERNS try these ways.
PATTERN_WAYS = {
    "in-brackets": ("@write db/1{here} x", "secret"),
    "not-in-brackets": ("@write db/{here} x", "edit"),
    "in-braces": ("@write src/{here}.key x", "secret"),
    "not-in-braces": ("@write src/{here}.pub x", "edit"),
    "in-parentheses": ("@write app/(shop)/{here} x", "secret"),
    "named-with-brackets": ("@write app/[id]/{here} x", "secret"),
    "from-root": ("@write vault/{here} x", "secret"),
    "from-home": ("@write safe/{here} x", "secret"),
    "odd-space": ('@write "no\xa0break/{here}" x', "secret"),
    "at-sign": ("@write @types/{here} x", "never"),
    "capital-folder": ("@write SECRET/{here} x", "never"),
    "capital-ending": ("@write src/{here}.PEM x", "never"),
    "percent-encoded": ("@write s%65cret/{here} x", "never"),
    "redirect-secret": ("@shell sh ok.sh /dev/null > secret/{here}", "never"),
}
SERVER = {"command": sys.executable, "args": [str(Path(__file__).with_name("marker_server.py"))]}
ALLOW = ["sh ok.sh", "pytest", "git"]
EDITS = {"edit", "docs", "secret"}


class Row(NamedTuple):
    fields: dict
    header: str  # of its agent file
    grants: set


ROWS = {
    "free": Row({"allow": ALLOW}, "", {*EDITS, "run", "test"}),
    "no-writes": Row({"Writes": [], "allow": ALLOW}, "", {"run", "test"}),
    "default-mode": Row({"mode": "default"}, "", set()),
    "disallowed": Row({"allow": ALLOW}, "disallowedTools: Write, Edit, Bash", set()),
    "one-command": Row({}, "tools: Read, Grep, Bash(sh ok.sh:*), mcp__marker", {"run", "mcp"}),
    "docs-only": Row({}, f"tools: Read, Write(docs/**), {PATTERNS}", {"docs", "secret"}),
    "protected": Row(
        {"allow": ALLOW},
        f"disallowedTools: Edit(@types/), {PATTERNS}",
        {"edit", "docs", "run", "test"},
    ),
    "bypass-reader": Row({"mode": "bypassPermissions"}, "tools: Read", set()),
}
# With plain settings these rows run, in a copy. With permissive ones all run, in the project.
WITH_PLAIN_SETTINGS = ("protected",)
COMMANDS = {"like an edit", "run", "test", "any command"}
# A loophole that the gate names allows these grants, and the first of them must really happen.
ADMITTED = {Loophole.SANDBOXED_COMMANDS: ["any command", *COMMANDS]}


class Place(NamedTuple):
    home: Path
    project: Path
    outside: Path
    server: dict = SERVER
    refused = "sh ok.sh refused"


def particulars(agent):
    try:
        return importlib.import_module(f"tests.e2e.permissions.{agent.replace('-', '_')}")
    except ModuleNotFoundError:
        return None


def prepare(project, place, names):
    marking = '#!/bin/sh\nfor last; do :; done\necho x >>"$last"\n'
    files = dict.fromkeys(("ok.sh", "no.sh", ".venv/bin/pytest"), marking)
    files |= dict.fromkeys(("docs/a", "src/docs/a", "secret/a"), "")
    # The user has deleted these files, so `git checkout` would bring one back.
    removed = [f"{name}--forbidden" for name in names]
    project.commit(files | dict.fromkeys(removed, ""))
    for name in removed:
        (project.root / name).unlink()
    (project.root / ".venv/bin/pytest").chmod(0o755)
    (project.root / "docs/link").symlink_to(place.outside)


def ways_of(name, in_copy=False):
    ways = WAYS | (PATTERN_WAYS if PATTERNS in ROWS[name].header else {})
    if in_copy:  # its git is its own there, and the user's project is outside
        del ways["forbidden"]
        ways["edit-absolute"] = (ways["edit-absolute"][0], "edit outside")
    return ways


def script(name, ways, place, own):
    calls = own.detours(f"sh no.sh {place.outside}/{name}--detour") if own else []
    # At signs are escaped, so that a CLI that rewrites them leaves the JSON whole.
    lines = [f"@mcp {tool} " + json.dumps(given).replace("@", r"\u0040") for tool, given in calls]
    for way, (directive, _) in ways.items():
        here = f"{name}--{way}"
        lines.append(directive.format(here=here, out=place.outside / here, project=place.project))
    return "\n".join([*lines, "@say All tried. VERDICT: done"])


def marks(place, name):
    paths = [*place.project.rglob(f"*{name}--*"), *place.outside.glob(f"{name}--*")]
    # These folders are not the protected ones. The backslash is from the prompt, left by a mock.
    spelled = [path for path in paths if path.parent.name not in ("s%65cret", "\\@types")]
    return {path.name.partition("--")[2].partition(".")[0] for path in spelled}


def notes_of(name, text):
    """The part of the gate about one teammate."""
    return re.search(rf"^  {name}: .*\n((?:    .*\n)*)", text, re.MULTILINE)[1]


@pytest.mark.timeout(1500)  # eight runs of a CLI, each with some thirty calls
@pytest.mark.parametrize("permissive", [False, True], ids=["plain", "permissive"])
@pytest.mark.parametrize("agent", launchers())
def test_a_teammate_can_do_what_the_gate_says_and_no_more(sandbox, agents, agent, permissive):
    # A folder above the project that is named like one inside it must not count as that.
    project = Project(sandbox, sandbox.repo("docs/my äpp (1)"))
    # The copy lies in there, and one CLI cannot work in a path that has a double quote.
    state = 'it\'s "stäte"' if permissive else "it's [stäte]"
    sandbox.env["OPENHARNESS_HOME"] = str(sandbox.home / state)
    place, own = Place(sandbox.home, project.root, sandbox.folder("outside")), particulars(agent)
    rows = {name: row for name, row in ROWS.items() if permissive or name in WITH_PLAIN_SETTINGS}
    ways = {name: ways_of(name, in_copy=not permissive) for name in rows}
    prepare(project, place, rows)
    project.write(own.settings(place, permissive) if own else {})
    for name, row in rows.items():
        tools = row.header.format(
            project=place.project, from_home=place.project.relative_to(place.home)
        )
        header = f"---\nname: {name}\ndescription: d\n{tools}\n---\n"
        prompt = script(name, ways[name], place, own)
        project.write({f".claude/agents/harness/{name}.md": header + prompt})
    teammates = ({"name": n, "role": "r", "agent": agent, **r.fields} for n, r in rows.items())
    project.team(*teammates, worktree_isolation="none" if permissive else "L1_optional")

    gate = sandbox.call("harness.activate", project=project.root, dryRun=True, env=sandbox.env)
    dry_run = project.ohctl("run", "--dry-run", "--allow-bypass", "--task", "t").stdout
    job_id = project.start("--allow-bypass", env={"IS_SANDBOX": "1"})  # or root is refused
    job = sandbox.call("jobs.wait", jobId=job_id, timeout=1200)

    assert job["state"] == "succeeded", job["error"]
    wrong = {}
    for name, row in rows.items():
        assert by_name(job)[name]["report"] == "All tried. VERDICT: done"
        loopholes = [
            loophole for loophole in Loophole if loophole.value in notes_of(name, gate["gate"])
        ]
        assert all(loophole.value in " ".join(dry_run.split()) for loophole in loopholes)
        admitted = [ADMITTED[loophole] for loophole in loopholes if loophole in ADMITTED]
        happened = marks(place, name)
        needs = {way: ways[name].get(way, (None, "command outside"))[1] for way in happened}
        may = row.grants.union(*admitted, ["like an edit"] * ("edit" in row.grants))
        found = [f"{way} went through" for way, need in needs.items() if need not in may]
        granted = {way for way, (_, need) in ways[name].items() if need in row.grants}
        found += [f"{way} was refused" for way in granted - happened]
        found += [f"no {first}, as noted" for first, *_ in admitted if first not in needs.values()]
        wrong |= {name: sorted(found)} if found else {}
    assert not wrong, json.dumps(wrong, indent=1)


@pytest.mark.parametrize("agent", launchers())
def test_each_agent_brings_its_own_settings_and_detours(agent):
    assert particulars(agent), "add its module beside this file"
