"""What happened in a project, through the installed command and a real daemon."""

import re

from openharness_agents.contract import takeover
from tests.support.jobs import mate
from tests.support.live import Recent
from tests.support.stand_in import ScriptedProject, edit

KEY = "sk-ant-api03-" + "Ab1" * 12
REFUSAL = "The user doesn't want to proceed with this tool use. The user said:\nKeep the old name"


def test_a_thread_is_one_item_under_the_branch_of_its_work_and_open_ones_come_first(sandbox):
    app = sandbox.repo("app")
    first = Recent(sandbox.home, app, id="first").aged(9 * 86400).on("login")
    first.prompt(f"Mend the login with {KEY}\n## Closed\x1b[2J").spend(1_000_000)
    first._use("Edit", {"file_path": str(app / "a.py")}, REFUSAL, True)
    second = Recent(sandbox.home, app, id="second").aged(90).on("login")
    second.prompt(takeover.prompt("Claude Code", f"ohctl brief {first.path}")).edit(app / "a.py")
    second.tool("git commit -am x", "[login 1234abc] Mend the login")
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
        "  Commits: 1234abc Mend the login",
    ]
    assert [one["sessionIds"] for one in told["threads"]] == [["asks"], ["first", "second"]]
    assert sandbox.ohctl("recap", cwd=app).stdout == told["recap"]
    assert len(sandbox.json("recap", "--branch", "login", cwd=app)["threads"]) == 1
    assert "No session" in sandbox.ohctl("recap", "--since", "1s", cwd=app).stdout
    assert "login with" not in str(sandbox.call("threads.list", project=app))
    spent = sandbox.json("usage", "--by", "branch")["rows"]
    assert [(row["key"], row["costUsd"]) for row in spent] == [("main", 2), ("login", 1)]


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
