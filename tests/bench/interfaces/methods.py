"""Scenarios that use each socket method and MCP tool once."""

from tests.bench.interfaces.home import TASK
from tests.support.sandbox import BIN, wait_until


def catalog(watch, home):
    session = home.session()
    project, named = {"project": session["cwd"]}, {"sessionId": session["sessionId"]}
    for name in ("list", "latest", "subscribe"):
        watch.method(f"sessions.{name}", **project)
    for name in ("get", "outline", "resumeCommand"):
        watch.method(f"sessions.{name}", **named)
    watch.method("sessions.list", "all projects")
    watch.method("sessions.search", words=home.words(2), **project)
    watch.method("sessions.recall", question=" ".join(home.words(4)), **project)
    watch.method("sessions.recall", "again", question=" ".join(home.words(4)), **project)
    watch.method("sessions.blame", file=home.app.root / "src/1/50.py")
    watch.method("threads.list", since="2026-08-01", **project)
    watch.method("usage.summary")
    watch.method("inbox.list")
    caller = {"agent": "codex", "sessionId": str(home.rng.random()), "ohctl": BIN / "ohctl"}
    watch.method("notes.take", **caller, **project)
    watch.method("projects.list")
    watch.method("projects.repository", project=home.app.root)
    watch.method("projects.repositories")
    watch.method("projects.link", old=home.sandbox.home / "gone", new=session["cwd"])
    watch.method("projects.unlink", old=home.sandbox.home / "gone")


def tools(watch, home):
    session = home.session()
    here = {"cwd": session["cwd"]}
    watch.tool("get_agent_sessions", **here)
    watch.tool("get_agent_session", agent=session["agent"], **here)
    watch.tool("get_session_outline", sessionId=session["sessionId"], **here)
    watch.tool("search_sessions", "words", words=home.words(2), **here)
    watch.tool("search_sessions", "question", question=" ".join(home.words(4)), **here)


def teams(watch, home):
    app = {"project": home.app.root, "env": home.sandbox.env}
    watch.method("harness.analyze", **app)
    plan = watch.method("harness.plan", goal=" ".join(home.words(5)), **app)
    watch.method("harness.generate", planId=plan["id"], yes=True, **app)
    watch.method("harness.edit", set={"fix_rounds": "1"}, **app)
    watch.method("harness.activate", yes=True, **app)
    for name in ("check", "status", "validate"):
        watch.method(f"harness.{name}", **app)
    watch.method("harness.schema")
    [team] = watch.method("harness.list", **app)
    watch.method("harness.remove", team=team["slug"], **app)


def jobs(watch, home):
    app = {"project": home.app.root, "env": home.sandbox.env}
    one_agent = {"agent": "claude", "check": ["true"], "yes": True, "hold": True, **app}
    job = watch.method("jobs.start", task=TASK, **one_agent)["id"]
    watch.method("jobs.wait", jobId=job)
    watch.method("jobs.list")
    watch.method("inbox.dismiss", id=job)
    for name in ("get", "logs"):
        watch.method(f"jobs.{name}", jobId=job)
    for name in ("diff", "apply", "undo"):
        watch.method(f"jobs.{name}", jobId=job, **app)
    gate = job
    job = home.sandbox.call("jobs.start", task=f"{TASK}\n{home.app.gate(gate)}", **one_agent)["id"]
    home.app.reach(gate)
    watch.method("jobs.cancel", jobId=job)
    home.app.wait(job)
    home.app.open(gate)
    watch.method("jobs.resume", jobId=job, **app)
    home.app.wait(job)
    watch.method("jobs.discard", jobId=job, **app)


def daemon(watch, home):
    for name in ("daemon.status", "daemon.diagnose", "daemon.warnings", "rpc.discover"):
        watch.method(name)
    watch.method("daemon.stop")
    wait_until(lambda: not home.sandbox.daemon_pid())
    home.sandbox.call("sessions.list")


SCENARIOS = (catalog, tools, teams, jobs, daemon)
