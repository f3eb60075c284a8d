"""Dialogs, refusals, plans, background work and forks, as four real CLIs recorded them."""

import json
import shutil

import pytest

from openharness_agents import AGENTS
from openharness_agents.contract.reading.model_calls import UNRECORDED, parts_of
from tests.support.entries import read_entries, reader_after
from tests.support.samples import SAMPLES
from tests.support.transcripts import Gemini

HOME = SAMPLES / "dialogs/home"
GEMINI = next(HOME.glob(".gemini/tmp/app/chats/*"))
QWEN = next(HOME.glob(".qwen/projects/*/chats/*"))
COPILOT = next(HOME.glob(".copilot/*/4a5*/events.jsonl"))
OLD_COPILOT = next(HOME.glob(".copilot/*/d93*/events.jsonl"))
PI = next(HOME.glob(".pi/agent/sessions/*/*.jsonl"))
each_agent = pytest.mark.parametrize("path", [GEMINI, QWEN, COPILOT], ids=["gemini", "qwen", "cop"])


def of(path, kind):
    return [entry for entry in read_entries(path) if entry.kind == kind]


def summary(path):
    return reader_after(path).summary()


def changed(tmp_path, path, change):
    copy = tmp_path / path.relative_to(HOME)
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.write_text("".join(change(path.read_text().splitlines(True))))
    return copy


def before(marker):
    return lambda lines: lines[: next(n for n, line in enumerate(lines) if marker in line)]


def test_no_recorded_line_is_misread():
    homes = [HOME, *(SAMPLES / name / "home" for name in ("pi", "qwen-code", "copilot-cli"))]
    paths = [path for home in homes for path in home.rglob("*.jsonl")]

    assert [p for p in paths if "artifacts" not in str(p) and reader_after(p).misread] == []


def test_the_users_choices_and_reasons_are_replies():
    def replies(path):
        return [(reply.about, reply.text) for reply in of(path, "reply")]

    choices = [("Which store?", "SQLite (One file)"), ("Which port?", "8080, never 80")]
    objection = ("May I carry out this plan?", "Keep the table")
    assert replies(GEMINI) == [*choices, objection]
    assert replies(QWEN) == choices
    assert replies(COPILOT) == [
        ("Which store?", "store: SQLite\nport: 8080, never 80"),
        ("rm README.md", "Keep the README"),
        objection,
    ]


@each_agent
def test_a_refused_command_has_not_failed(path):
    assert [one.outcome for one in of(path, "result") if "rm " in one.command] == ["refused"]


@each_agent
def test_a_plan_is_refused_and_the_next_one_approved(path):
    plans = [(plan.verdict, plan.text.split("1. ")[1].strip()) for plan in of(path, "plan")]

    assert plans == [
        ("proposed", "Drop the table"),
        ("refused", "Drop the table"),
        ("proposed", "Keep the table"),
        ("approved", "Keep the table"),
    ]
    assert of(path, "plan")[1].reason == ("" if path == QWEN else "Keep the table")


@each_agent
def test_a_command_in_the_background_has_not_passed(path):
    results = [one for one in of(path, "result") if "1 failed" in one.command]

    assert [(one.outcome, one.exit_code) for one in results] == {
        GEMINI: [("running", None)],
        QWEN: [("running", None), ("failed", 1)],
        COPILOT: [("running", None), ("running", None), ("failed", 1)],
    }[path]
    assert path == GEMINI or results[-1].text.startswith("1 failed")


@pytest.mark.parametrize("path", [GEMINI, QWEN, COPILOT, PI], ids=["gemini", "qwen", "cop", "pi"])
def test_a_subagent_reports_on_its_task(path):
    report = [one for one in of(path, "result") if one.delegates][-1]

    assert (report.outcome, report.text) == ("ok", "It is the port")
    assert report.about.startswith("Find the cause")


@pytest.mark.parametrize(("path", "end"), [(QWEN, "tool-use-id"), (COPILOT, "subagent.completed")])
def test_a_session_works_for_as_long_as_its_subagent_does(tmp_path, path, end):
    assert summary(changed(tmp_path, path, before(end))).state == "working"
    assert summary(path).state == "finished"


def test_a_refusal_ends_geminis_turn_and_a_plan_waits(tmp_path):
    assert summary(changed(tmp_path, GEMINI, before("Switched to Plan"))).state == "interrupted"
    assert summary(changed(tmp_path, GEMINI, before("Plan rejected"))).state == "waiting"


def test_geminis_prompt_stands_without_what_hooks_added():
    (chat,) = HOME.glob(".gemini/tmp/hook/chats/*")

    assert [one.text for one in of(chat, "prompt")] == ["Mend the parser"]


def test_a_prompt_that_gemini_took_back_at_a_limit_stays():
    for folder, count in (("limit", 1), ("two", 2)):
        (chat,) = HOME.glob(f".gemini/tmp/{folder}/chats/*")

        assert (summary(chat).state, len(of(chat, "prompt"))) == ("working", count)


def test_what_is_typed_during_geminis_turn_is_a_reply(tmp_path):
    hint = "User steering update:\n<user_input>\nUse tabs\n</user_input>\nInternal instruction"
    chat = Gemini(tmp_path, "/p").prompt("one").prompt(hint)

    said = [(one.kind, one.text) for one in read_entries(chat.path)]
    assert said == [("prompt", "one"), ("reply", "Use tabs")]


def test_a_fork_names_its_original(tmp_path):
    chat = Gemini(tmp_path, "/p")
    chat.add(chat.message("info", f"Imported session from {GEMINI}", id="import-1")).turn()
    assert (summary(chat.path).link, summary(chat.path).continues) == ("fork", str(GEMINI))

    for agent in ("copilot-cli", "qwen-code", "pi"):
        sessions = [summary(path) for path in (SAMPLES / agent).rglob("*.jsonl")]
        originals = [one.continues for one in sessions if one and one.link == "fork"]
        assert len(originals) == 1
        assert set(originals) < {one.session_id for one in sessions if one}


@pytest.mark.parametrize(("path", "field"), [(QWEN, "gitBranch"), (OLD_COPILOT, "branch")])
def test_a_session_has_each_branch_that_it_worked_on(tmp_path, path, field):
    def move(lines):
        moved = [line.replace(f'"{field}":"main"', f'"{field}":"fix"') for line in lines]
        return lines[:4] + moved[4:]

    assert summary(changed(tmp_path, path, move)).branches == ("main", "fix")


def test_pi_takes_a_path_as_it_is_written():
    written = {path.removeprefix("/home/dev/work/app/") for path in summary(PI).files_written}

    assert written == {"@types/x.ts", "a\u00a0b.txt"}


def test_pis_subagent_and_old_copilots_totals_count_once(sandbox):
    shutil.copytree(HOME, sandbox.home, dirs_exist_ok=True)

    child, parent = sorted(
        sandbox.json("sessions", "--agent", "pi", "--subagents"), key=lambda one: -one["subagent"]
    )
    rows = sandbox.json("usage", "--by", "session")["rows"]

    assert (child["parentSessionId"], child["continues"]) == (parent["sessionId"], None)
    assert AGENTS["pi"].source.subagents(parent["path"], parent["sessionId"]) == [child["path"]]
    assert sandbox.json("show", child["path"])[-1]["text"] == "It is the port"
    spent = {row["key"]: (row["inputTokens"], row["outputTokens"]) for row in rows}
    # The mock answered 6 and 4 requests.
    assert spent[parent["sessionId"]] == (6 * 60, 6 * 20)
    assert spent[OLD_COPILOT.parent.name] == (4 * 60, 4 * 20)
    assert sandbox.call("daemon.diagnose") == []


def test_old_copilots_totals_that_start_again_or_never_come(tmp_path):
    def calls(change):
        found = summary(changed(tmp_path, OLD_COPILOT, change)).calls.values()
        return sum(call[3] for call in found), {parts_of(call[1])[2] for call in found}

    def start_again(lines):
        first = next(json.loads(line) for line in lines if '"session.shutdown"' in line)
        return [*lines[:-1], json.dumps(json.loads(lines[-1]) | {"data": first["data"]})]

    assert calls(start_again) == (80, {""})
    assert calls(lambda lines: lines[:-1]) == (40, {"", UNRECORDED})


def test_copilot_names_its_provider_and_how_long_its_cache_is_kept(tmp_path):
    def served_by_github(lines):
        for record in map(json.loads, lines):
            if usage := record["data"].get("usage"):
                usage |= {"isByok": False, "cacheWriteTokens": 7, "cacheTtlSeconds": 3600}
            yield json.dumps(record) + "\n"

    own = of(COPILOT, "usage")[0].usage
    served = of(changed(tmp_path, COPILOT, served_by_github), "usage")[0].usage

    assert (own.provider, own.long_cache_write) == (None, 0)
    assert (served.provider, served.long_cache_write) == ("github-copilot", 7)


def test_search_finds_the_users_words_and_not_a_hooks(sandbox):
    shutil.copytree(HOME, sandbox.home, dirs_exist_ok=True)

    def found(query):
        hits = sandbox.json("search", query, "--in", "prompts", check=False)
        return sorted(hit["agent"] for hit in hits)

    assert found("8080, never 80") == ["copilot-cli", "gemini-cli", "qwen-code"]
    assert (found("Keep the README"), found("Mend the parser")) == (["copilot-cli"], ["gemini-cli"])
    assert found("Context of") == found("User responded") == []
