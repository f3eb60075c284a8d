"""Scenarios that use each command once. Each leaves the home ready for the next round."""

import json

from tests.bench.interfaces.home import TASK

ONE_AGENT = ("--agent", "claude", "--check", "true", "--yes")


def finding(watch, home):
    session = home.session()
    here, session_id = {"cwd": session["cwd"]}, session["sessionId"]
    watch.command("sessions", "--project", ".", **here)
    watch.command("sessions", label="all projects")
    watch.command("sessions", "--file", session["filesWritten"][0], label="--file")
    watch.command("latest", **here)
    watch.command("session", session_id)
    watch.command("search", *home.words(2), "--project", ".", status=None, **here)
    watch.command("search", *home.words(2), label="all projects", status=None)
    watch.command("recall", *home.words(4), status=None, **here)
    watch.command("recall", *home.words(4), label="again", status=None, **here)
    watch.command("blame", "src/1/50.py")
    watch.command("projects")
    watch.command("projects", "link", home.sandbox.home / "gone", session["cwd"])
    watch.command("projects", "unlink", home.sandbox.home / "gone")
    watch.command("inbox")
    watch.command("usage")
    watch.first_screen("watch", shows="Watching")


def reading(watch, home):
    session = home.session()
    here, session_id = {"cwd": session["cwd"]}, session["sessionId"]
    watch.command("show", session_id)
    watch.command("brief", session_id)
    watch.command("recap", "--since", "2026-08-01", **here)
    watch.command("handoff", session_id, "--to", "codex", "--print", **here)
    watch.command("resume", session_id, "--print")
    watch.first_screen("browse", "--project", session["cwd"], shows="finished")


def teams(watch, home):
    watch.command("harness", "analyze")
    plan = watch.json("harness", "plan", "--goal", " ".join(home.words(5)))
    watch.command("harness", "generate", plan["id"], "--yes")
    [team] = (team["slug"] for team in watch.json("harness", "list"))
    watch.command("harness", "edit", "--set", "fix_rounds=1")
    watch.command("harness", "activate", "--yes")
    for action in ("check", "status", "validate", "schema"):
        watch.command("harness", action)
    watch.command("harness", "remove", team)
    watch.command("harness", "build", "--goal", " ".join(home.words(5)), "--yes")
    [team] = (team["slug"] for team in watch.json("harness", "list"))
    watch.command("harness", "remove", team)


def jobs(watch, home):
    job = watch.json("run", "--task", TASK, *ONE_AGENT, "--wait", "--hold")["id"]
    watch.command("jobs", "list")
    for action in ("show", "logs", "diff", "wait", "apply", "undo"):
        watch.command("jobs", action, job)
    gate, task = job, f"{TASK}\n{home.app.gate(job)}"
    job = home.app.json("run", "--task", task, *ONE_AGENT, "--hold")["id"]
    home.app.reach(gate)
    watch.command("jobs", "cancel", job)
    home.app.open(gate)
    watch.command("jobs", "resume", job, "--wait")
    watch.command("jobs", "discard", job)


def system(watch, home):
    session = home.session()
    watch.command("init", "--yes", "--no-service", "--hooks")
    watch.command("doctor", status=None)
    watch.command("status")
    watch.command("call", "sessions.list")
    watch.command("relay", input='{"jsonrpc": "2.0", "id": 1, "method": "daemon.status"}\n')
    call = {"session_id": str(home.rng.random()), "cwd": session["cwd"]}
    watch.command("hook", "claude-code", "start", input=json.dumps(call))
    watch.command("completion", "fish")
    watch.command("hosts", "add", "dev")
    watch.command("hosts", "list")
    watch.command("hosts")
    watch.command("sessions", "--all-hosts", label="--all-hosts")
    watch.command("hosts", "remove", "dev")
    watch.command("uninstall")
    watch.command("daemon", "start", label="start")
    watch.command("sessions", "--project", session["cwd"], label="after a start")
    home.sandbox.call("sessions.list")


SCENARIOS = (finding, reading, teams, jobs, system)
