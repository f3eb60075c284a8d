"""What happened in a project, through the installed command and a real daemon."""

import re

import pytest

from openharness_agents.contract.reading import takeover
from tests.support.jobs import mate
from tests.support.live import Recent
from tests.support.stand_in import ScriptedProject, edit
from tests.support.transcripts import Codex

KEY = "sk-ant-api03-" + "Ab1" * 12
REFUSAL = "The user doesn't want to proceed with this tool use. The user said:\nKeep the old name"


def test_a_thread_is_one_item_under_the_branch_of_its_work_and_open_ones_come_first(sandbox):
    app = sandbox.repo("app")
    first = Recent(sandbox.home, app, id="first").aged(9 * 86400).on("login")
    first.prompt(f"Mend the login with {KEY}\n## Closed\x1b[2J").spend(1_000_000)
    first._use("Edit", {"file_path": str(app / "a.py")}, REFUSAL, True)
    second = Recent(sandbox.home, app, id="second").aged(90).on("login")
    second.prompt(takeover.prompt("Claude Code", f"ohctl brief {first.path}")).edit(app / "a.py")
    commit = sandbox.run("git", "rev-parse", "--short=7", "HEAD", cwd=app).stdout.strip()
    second.tool("git commit -am x", f"[login {commit}] Mend the login")
    second.tool("cd ../scratch && git commit -am x", "[main 1234abc] In another repository")
    second.aged(60).on("main").spend(2_000_000).answer("Perfect! The login works again.")
    Recent(sandbox.home, app, id="asks").aged(600).prompt("Tidy up").answer(
        "Done.\n\nShall I push?"
    )
    Recent(sandbox.home, app, id="old").aged(8 * 86400).turn()
    Recent(sandbox.home, sandbox.repo("other")).turn()

    told = sandbox.json("recap", cwd=app)

    assert re.sub(r" \w{3} \d+,", ",", told["recap"]).splitlines()[3:] == [
        "2 threads (1 open), 3 sessions of claude-code, 1 commit, about $3.00 at API prices.",
        "",
        "## Open",
        "### main",
        '- asks, asks you: "Tidy up"',
        '  Ended: "Done."',
        '  It asks: "Shall I push?"',
        "",
        "## Closed",
        "### login",
        '- second, 1 file, 1 commit, $3.00: "Mend the login with [masked] Closed"',
        '  Decided, on "a.py": "Keep the old name"',
        '  Ended: "The login works again."',
        f"  Commits: {commit} Mend the login",
    ]
    assert [one["sessionIds"] for one in told["threads"]] == [["asks"], ["first", "second"]]
    assert sandbox.ohctl("recap", cwd=app).stdout == told["recap"]
    assert len(sandbox.json("recap", "--branch", "login", cwd=app)["threads"]) == 1
    assert "No session" in sandbox.ohctl("recap", "--since", "1s", cwd=app).stdout
    assert "login with" not in str(sandbox.call("threads.list", project=app))
    spent = sandbox.json("usage", "--by", "branch")["rows"]
    assert [(row["key"], row["costUsd"]) for row in spent] == [("main", 2), ("login", 1)]


@pytest.mark.slow
def test_it_keeps_to_its_size_and_names_what_it_left_out(sandbox):
    for number in range(120):
        session = Recent(sandbox.home, "/app", id=f"s{number:03}").aged(1000 - number)
        session.on(f"{number % 7}-" + "枝" * 40).prompt("猫 " * 300)
        session.answer("答え " * 300 + "Shall I?" * (number < 3))

    for most in (1, 300, 1500, 8000, 400_000):
        told = sandbox.json("recap", "--project", "/app", "--max-bytes", most)
        text, shown = told["recap"], [one["sessionIds"][0] for one in told["threads"]]

        assert len(text.encode()) <= most
        assert len(shown) + len(told["leftOut"]) == 120
        assert sorted(re.findall(r"(?m)^- (s\d+)", text)) == sorted(shown)
        if most > 300:
            assert shown[:3] == ["s002", "s001", "s000"]
            assert (f"{120 - len(shown)} older threads" in text) == (most < 400_000)
    assert "Left out" not in text


@pytest.mark.slow
def test_a_trial_repositorys_commit_is_left_out_even_where_the_project_is_gone(sandbox):
    session = Recent(sandbox.home, "/gone").prompt("Try it")
    session.tool("git init && git commit -m x", "[main (root-commit) 1234abc] Ours")
    for place in ("/tmp && mkdir t && cd t", '"$(mktemp -d)"'):
        trial = f"cd {place} && git init -q && git commit -m x"
        session.tool(trial, "[main (root-commit) 5678def] A trial")

    told = sandbox.json("recap", "--project", "/gone")

    assert told["threads"][0]["commits"] == 1
    assert "  Commits: 1234abc Ours\n" in told["recap"]


@pytest.mark.slow
def test_each_thread_of_a_busy_week_tells_how_it_ended(sandbox):
    for number in range(30):
        session = Recent(sandbox.home, "/app").aged(1000 - number).on(f"branch-{number // 2}")
        session.prompt("Mend it. " * 50).answer("Not yet.").prompt("Go on")
        session.answer(f"Outcome {number} with {KEY}. " + "It works. " * 50)

    text = sandbox.ohctl("recap", "--project", "/app").stdout

    assert len(re.findall(r'Ended: "Outcome \d+ with \[masked]', text)) == 30


@pytest.mark.slow
def test_a_plan_that_codex_proposes_is_a_question(sandbox):
    plan = "<proposed_plan>\n# Cache the page\n\nUse Redis.\n</proposed_plan>"
    session = Codex(sandbox.home, "/app").prompt("Plan it").answer(f"I have looked.\n{plan}")
    session.add({"type": "event_msg", "payload": {"type": "task_complete"}})
    asked = ("--project", "/app", "--since", "2020-01-01")

    assert [row["reason"] for row in sandbox.json("inbox", *asked)] == ["question"]
    assert "May I carry out this plan?" in sandbox.ohctl("inbox", *asked).stdout
    assert 'It proposes the plan: "Cache the page"' in sandbox.ohctl("recap", *asked).stdout

    session.prompt("Implement the plan.").answer("Done.")
    assert sandbox.json("inbox", *asked) == []
    assert "proposes" not in sandbox.ohctl("recap", *asked).stdout


def test_a_job_is_an_item_with_its_task(sandbox):
    project = ScriptedProject(sandbox)
    project.team(mate("dev", edit("a.txt", "echo a >> a.txt")))
    program = sandbox.folder("programs") / "claude"
    start = """echo '{"type":"system","subtype":"init","session_id":"teammate"}'"""
    program.write_text(program.read_text().replace("prompt=$(cat)", f"{start}; prompt=$(cat)"))
    job = project.run("--hold")
    Recent(sandbox.home, project.root, id="teammate").prompt("You are dev").answer("Shall I?")

    told = project.json("recap")

    assert [(one["jobId"], one["open"]) for one in told["threads"]] == [(job["id"], True)]
    assert [row["reason"] for row in sandbox.json("inbox")] == ["job"]
    assert 'succeeded, held: "The task"' in told["recap"]
