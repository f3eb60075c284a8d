"""The user's words and the plan, in a brief and in `show`, within a session and along a thread."""

import re

import pytest

from openharness_agents.contract.reading import takeover
from openharness_client.handoff.brief import thread
from tests.client.handoff.briefs import Session, brief, facts, section
from tests.support.samples import SAMPLES
from tests.support.transcripts import Codex, Gemini

PLAN = "# Move the cart\n\n" + "".join(
    f"## Part {part}\n\n{'Some detail. ' * 60}\n\n```\n# code\n```\n1. Step {part} of it\n"
    for part in range(20)
)


def taking_over(earlier, message=None):
    return takeover.prompt("an agent's", f"ohctl brief {earlier.path}", message=message)


@pytest.fixture
def session(tmp_path):
    return Session(tmp_path, "/p").prompt("Mend the cart")


def test_replies_stand_in_order_with_what_they_answer(sandbox):
    session = Session(sandbox.home, "/p").prompt("Mend the cart").choose("Which store?", "Redis")
    session.refuse("Bash", {"command": "rm -r data"}, "Never delete data")
    session.answer(f"Option A: a lock\nOption B: a queue\n{'More. ' * 200}Which shall it be?")
    session.prompt("go with B").answer("Done.").prompt("Now write the changelog entry for it")

    said = section(brief(session.path), "What the user said")
    page = sandbox.ohctl("show", session.path).stdout
    replies = [one for one in sandbox.json("show", session.path) if one["kind"] == "reply"]

    assert re.fullmatch(
        '- Turn 1:\n> Mend the cart\n- Turn 1, replying to "Which store\\?":\n> Redis\n'
        '- Turn 1, refusing Bash "rm -r data":\n> Never delete data\n'
        '- Turn 2, after "Option B: a queue ….*Which shall it be\\?":\n> go with B\n'
        "- Turn 3:\n> Now write the changelog entry for it\n",
        said,
    )
    assert '### User (line 5), replying to "rm -r data"\n\nNever delete data\n' in page
    assert "- Bash: rm -r data → refused" in page
    assert [(one["text"], one["about"]) for one in replies] == [
        ("Redis", "Which store?"),
        ("Never delete data", "rm -r data"),
    ]


def test_ordinary_statements_come_before_a_long_prompt_a_plan_and_an_answer(tmp_path):
    session = Session(tmp_path, "/p").prompt("log line " * 5000).approve(PLAN)
    rules = [f"Rule {number}: {'word ' * 20}".strip() for number in range(40)]
    for rule in rules:
        session.prompt(rule).answer("long " * 2000)
    session.run("pytest", "1 failed in 1s", 1)

    text = brief(session.path)

    assert [rule for rule in rules if f"> {rule}\n" not in text] == []
    assert all(part in text for part in ("> log line", "## Plan, approved", "tests FAILED"))


def test_of_too_many_statements_the_first_the_newest_and_the_rules_stay(session):
    session.prompt("Never touch the schema")
    for number in range(150):
        session.prompt(f"Question {number} {'and so on ' * 9}")

    text = brief(session.path)

    assert all(part in text for part in ("Mend the cart", "Never touch", "Question 149 "))
    assert int(re.search(r"\[(\d+) more left out", text)[1]) + text.count("- Turn ") == 152


def test_an_approved_plan_keeps_its_outline_beside_a_todo_list(session):
    todos = [{"content": "Wire it up", "status": "pending"}]
    session.approve(PLAN)._use("TodoWrite", {"todos": todos}, "", False)

    told = facts(session.path, 3000)
    plan = section(told["brief"], "Plan, approved by the user in turn 1")

    assert told["planStatus"] == "approved"
    assert all(f"> ## Part {n}\n" in plan and f"> 1. Step {n} of" in plan for n in range(20))
    assert "# code" not in plan
    assert plan.endswith("lines left out: `--line 2`]\n")
    assert section(told["brief"], "Open items") == "- [pending] Wire it up\n"


def test_a_refused_plan_is_one_line_and_leaves_an_approved_one_in_force(sandbox):
    session = Session(sandbox.home, "/p").prompt("Go").approve("# Small\n1. Patch it")
    session.refuse("ExitPlanMode", {"plan": PLAN}, "Too big")

    told = facts(session.path)
    plans = [one for one in sandbox.json("show", session.path) if one["kind"] == "plan"]

    assert told["planStatus"] == "refused"
    assert section(told["brief"], "Plan, refused") == (
        '"Move the cart" (`--line 4`). The reason: "Too big"\n'
    )
    assert section(told["brief"], "Plan, approved") == "> # Small\n> 1. Patch it\n"
    assert [one["status"] for one in plans] == ["approved", "refused"]


def test_a_plan_without_a_verdict_is_proposed(session):
    call = {"type": "tool_use", "id": "1", "name": "ExitPlanMode", "input": {"plan": "# Idea"}}

    told = facts(session.add(session.record("assistant", [call])).path)

    assert told["planStatus"] == "proposed"
    assert section(told["brief"], "Plan, proposed") == "> # Idea\n"


def test_a_plan_accepted_into_a_new_session_is_approved_in_both(sandbox):
    first = Session(sandbox.home, "/p").prompt("Keep the old API")
    first.refuse("ExitPlanMode", {"plan": PLAN}).prompt("[Request interrupted by user]")
    assert facts(first.path)["planStatus"] == "refused"
    second = Session(sandbox.home, "/p").prompt(f"Implement the following plan:\n\n{PLAN}")

    before, after = facts(first.path), facts(second.path)

    assert (before["state"], before["planStatus"]) == ("finished", "approved")
    assert re.match(f"- The work went on .* brief {second.path}`", before["brief"].split("\n")[3])
    assert "**Plan, approved**" in sandbox.ohctl("show", first.path, "--turn", -1).stdout
    assert after["planStatus"] == "approved"
    assert "> Keep the old API\n" in after["brief"]
    assert after["brief"].count("# Move the cart") == 1
    assert re.search(f"Continued by +{second.id}", sandbox.ohctl("session", first.id).stdout)


def test_a_plan_that_only_the_earlier_session_holds_is_in_force_in_the_later():
    told = [facts(path) for path in (SAMPLES / "decisions/home").glob(".codex/sessions/**/*.jsonl")]

    (later,) = (one for one in told if "It continues" in one["brief"])

    assert later["planStatus"] == "approved"
    assert section(later["brief"], "Plan, approved by the user in an earlier session")


def test_an_announcement_does_not_replace_the_last_answer(session):
    session.answer("The cause is a stale cache.").answer("Now let me check:").run("ls")

    text = brief(session.path)

    assert section(text, "Last answer, from the middle") == "> The cause is a stale cache.\n"
    assert section(text, "Its last words") == "> Now let me check:\n"


def test_the_end_of_a_turn_is_an_answer_whatever_it_sounds_like(session):
    session.answer("Done. I'll leave the rest to you.").prompt("Push it")

    assert "I'll leave the rest" in section(brief(session.path), "Last answer")


def test_a_failed_edit_shows_its_cause_and_not_the_code_that_it_quotes(session):
    error = "<tool_use_error>Found 2 matches.\nString: a\nb\nc\nd</tool_use_error>"
    session.edit("/p/a.py")._use("Write", {"file_path": "/p/a.py", "content": ""}, error, True)

    calls = section(brief(session.path), "Last calls")

    assert "a.py (2 times; the last failed)\n  > Found 2 matches.\n" in calls


def test_a_call_with_no_subject_is_named_alone(session):
    call = {"type": "tool_use", "id": "t", "name": "TodoWrite", "input": {"todos": []}}
    session.add(session.record("assistant", [call]))

    assert "- Cut off: TodoWrite\n" in brief(session.path)


def test_subagents_reports_and_one_that_has_not_reported(session):
    launched = "Async agent launched successfully.\nagentId: a1 (internal ID)"
    session._use("Task", {"description": "Old search"}, "Old news", False).prompt("Review it")
    session._use("Task", {"description": "Review"}, "Two faults", False)
    session._use("Task", {"description": "Port the tests"}, launched, False).answer("Started.")

    text = brief(session.path)

    assert section(text, "What its subagents reported") == "- Review:\n> Two faults\n"
    assert "- A subagent in the background has not reported: Port the tests\n" in text


@pytest.mark.parametrize(
    "summary",
    [
        "1. Primary Request:\n  ASKED\n2. Files:\n  NOISE\n3. Pending Tasks:\n  PENDING\n",
        "## Goal\nASKED\n## Files\nNOISE\n## Next steps\nPENDING\n",
        "<overall_goal>\nASKED\n</overall_goal>\n<files>\nNOISE\n</files>\n<task_state>\nPENDING\n",
    ],
)
def test_of_a_summary_only_what_is_pending_and_asked_stays(session, summary):
    order = "Please continue the conversation, and ask nothing."
    session.add(session.record("user", f"NOISE\n{summary}{order}", isCompactSummary=True))

    kept = section(brief(session.path), "From its own summary")

    assert re.findall("[A-Z]{5,}|ask nothing", kept) == ["PENDING", "ASKED"]


def test_the_third_agent_learns_what_the_first_was_told_and_did(session, tmp_path):
    session.edit("/p/cart.py").run("pytest", "1 failed in 1s", 1)
    second = Codex(tmp_path, "/p").prompt(taking_over(session, "Use tabs")).answer("Half done")
    third = Gemini(tmp_path, "/p").prompt(taking_over(second)).edit("/p/shop.py")

    told = facts(third.path)

    assert re.findall("(?m)^> .*", section(told["brief"], "What the user said")) == [
        "> Mend the cart",
        "> Use tabs",
    ]
    assert section(told["brief"], "Files edited") == "- shop.py\n- cart.py\n"
    assert told["checks"] == [
        {"command": "pytest", "outcome": "failed", "line": 5, "inFile": str(session.path)}
    ]
    assert f"`ohctl show {session.path} --line 5`" in re.sub(r"`\S*/ohctl", "`ohctl", told["brief"])


def test_a_fork_tells_its_history_once(session, tmp_path):
    session.answer("Done")
    fork = Session(tmp_path, "/p").add_bytes(session.path.read_bytes()).prompt("Another way")

    text = brief(fork.path)

    assert f"It continues session {session.id}" in text
    assert text.count("> Mend the cart") == 1


def test_a_lost_member_costs_only_itself(session, tmp_path):
    second = Session(tmp_path, "/p").prompt(taking_over(session, "Use tabs"))
    third = Session(tmp_path, "/p").prompt(taking_over(second, "Go on"))
    session.path.unlink()

    text = brief(third.path)

    assert "> Use tabs" in text
    assert "an earlier session, which was not found" in text


def test_a_thread_that_loops_is_read_once(tmp_path):
    one, two = Session(tmp_path, "/p"), Session(tmp_path, "/p")
    one.prompt(taking_over(two, "Apple"))
    two.prompt(taking_over(one, "Birch"))

    assert re.findall("> (.*)", brief(two.path)) == ["Apple", "Birch"]


def test_a_thread_of_500_sessions_loses_only_its_beginning(session, tmp_path):
    for number in range(500):
        session = Session(tmp_path, "/p").prompt(taking_over(session, f"Word {number}"))

    text = brief(session.path)

    assert len(text.encode()) <= 8000
    assert "> Word 499\n" in text
    assert f"beyond the limit of {thread.MOST_SESSIONS} sessions" in text


def test_an_earlier_session_that_takes_too_long_is_left_out(session, tmp_path, monkeypatch):
    monkeypatch.setattr(thread, "SECONDS", 0)

    text = brief(Session(tmp_path, "/p").prompt(taking_over(session, "Go on")).path)

    assert re.findall("> (.*)", text) == ["Go on"]
    assert "beyond the limit" in text


def test_a_hand_off_cannot_lead_to_a_file_outside_the_stores(session, tmp_path):
    session.path = session.path.rename(tmp_path / "outside.jsonl")

    assert "Mend the cart" not in brief(Session(tmp_path, "/p").prompt(taking_over(session)).path)


@pytest.mark.parametrize(
    ("answer", "reply", "kept"),
    [
        ("Soll ich die alte API behalten?", "ja, mach das bitte so", "alte API"),
        ("Puedo borrar la tabla, si quieres.", "sí, hazlo ya", "borrar la tabla"),
        ("要保留旧接口吗？", "好 就 这样 做 吧", "旧接口"),
        (f"方案A：删除缓存\n方案B：保留缓存\n{'细节。' * 200}", "用方案B吧", "方案B：保留缓存"),
        (f"**Variante 2:** Tabelle teilen\n{'Mehr dazu. ' * 99}", "nimm die 2", "Tabelle teilen"),
    ],
    ids=range(5),
)
def test_a_bare_reply_keeps_its_question_in_any_language(tmp_path, answer, reply, kept):
    session = Session(tmp_path, "/p").prompt("Start").answer(answer).prompt(reply).answer("OK")
    for number in range(80):
        session.prompt(f"{number} {'word ' * 130}").answer("OK")

    assert kept in brief(session.path)


def test_a_brief_that_is_asked_for_by_id_names_its_threads_sessions_by_id(sandbox):
    first = Session(sandbox.home, "/p").prompt("Never use tabs").run("pytest", "1 failed in 1s", 1)
    second = Session(sandbox.home, "/p")
    second.prompt(takeover.prompt("a Claude Code", f"ohctl brief {first.id}")).answer("Done")

    earlier, later = (sandbox.ohctl("brief", one.id).stdout for one in (first, second))

    assert f"ohctl brief {second.id}`" in earlier
    assert f"ohctl show {first.id}`" in later
    assert f"ohctl show {first.id} --line" in later
    assert ".jsonl" not in earlier + later
