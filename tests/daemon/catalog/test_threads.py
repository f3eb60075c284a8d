"""Threads, as the catalog tells them and as they are found from the files alone."""

import itertools
import os
import shutil
import uuid
from types import SimpleNamespace

import pytest

from openharness_agents import AGENTS, shell, threads
from openharness_agents.contract.reading import takeover
from openharness_agents.sources import locate, scan
from openharness_client import Client
from openharness_client.cli.commands.reading.opening import open_listed
from tests.support.samples import SAMPLES
from tests.support.threads import links, neighbours
from tests.support.transcripts import WRITERS, Claude, Codex, ids


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """On a slow machine the usual limit could end a search among hundreds of files."""
    monkeypatch.setattr(threads, "SEARCH_SECONDS", 60)


def handing_off(address):
    return takeover.prompt("a Codex CLI", f"ohctl brief {shell.quote(str(address))}")


def propose(transcript, plan):
    refusal = "The user doesn't want to proceed with this tool use."
    transcript.prompt("Plan it")._use("ExitPlanMode", {"plan": plan}, refusal, True)
    return transcript.prompt("[Request interrupted by user for tool use]")


@pytest.mark.parametrize("writer", WRITERS)
def test_a_hand_off_joins_sessions_of_any_agents(sandbox, writer):
    first = writer(sandbox.home, "/p").turn()
    second = Codex(sandbox.home, "/p").prompt(handing_off(first.path)).answer("On it")
    third = writer(sandbox.home, "/p").prompt(handing_off(second.path)).answer("On it")
    aside = (
        writer(sandbox.home, "/p").prompt(f"Look at {first.path}").prompt(handing_off(first.path))
    )

    assert links(sandbox) == {
        first.id: (None, second.id),
        second.id: (first.id, third.id),
        third.id: (second.id, None),
        aside.id: (None, None),
    }


def test_the_recorded_plans_were_accepted_into_new_sessions(sandbox):
    shutil.copytree(SAMPLES / "decisions/home", sandbox.home, dirs_exist_ok=True)

    pairs = {(name[-4:], after[-4:]) for name, (_, after) in links(sandbox).items() if after}

    assert pairs == {("3e68", "76d0"), ("7cd1", "756b")}
    planners = [one for one in sandbox.json("sessions") if one["continuedBy"]]
    assert [one["state"] for one in planners] == ["finished", "finished"]


def test_the_plan_itself_is_evidence_but_nearness_in_time_is_not(sandbox):
    planner = propose(Claude(sandbox.home, "/p"), "# Cache")
    abandoned = propose(Claude(sandbox.home, "/p"), "# Log")
    doer = (
        Claude(sandbox.home, "/p").prompt("Implement the following plan:\n\n# Cache").answer("On")
    )

    assert links(sandbox) == {
        planner.id: (None, doer.id),
        abandoned.id: (None, None),
        doer.id: (planner.id, None),
    }
    assert ids(sandbox.json("sessions", "--state", "interrupted")) == [abandoned.id]


def test_a_codex_prompt_cannot_name_a_plan_outside_the_store(sandbox):
    plan = sandbox.home / f"elsewhere/attachments/{uuid.uuid4()}/approved-plan.md"
    plan.parent.mkdir(parents=True)
    plan.write_text("# Cache")
    Codex(sandbox.home, "/p").prompt("Plan").answer("<proposed_plan># Cache</proposed_plan>")
    (sandbox.home / ".codex/attachments").symlink_to(plan.parents[1])
    Codex(sandbox.home, "/p").prompt(f"Read the approved plan at {plan} and implement it.")

    assert set(links(sandbox).values()) == {(None, None)}


def test_the_recorded_forks_continue_their_originals(sandbox):
    shutil.copytree(SAMPLES / "found/home", sandbox.home, dirs_exist_ok=True)

    told = links(sandbox)

    forks = [one for one in sandbox.json("sessions", "--limit", "0") if one["continues"]]
    assert sorted(one["agent"] for one in forks) == ["claude-code", "codex"]
    assert all(told[one["continues"]][1] == one["sessionId"] for one in forks)


def test_a_link_outlives_the_compression_of_a_file_and_even_its_loss(sandbox):
    first = Codex(sandbox.home, "/p").turn()
    second = Claude(sandbox.home, "/p").prompt(handing_off(first.path)).answer("On it")

    first.compress()
    assert links(sandbox) == {first.id: (None, second.id), second.id: (first.id, None)}
    first.path.unlink()
    assert links(sandbox) == {second.id: (first.id, None)}


def test_of_two_successors_the_latest_counts_and_a_deleted_one_does_not(sandbox):
    first = Claude(sandbox.home, "/p").turn()
    early, late = (Codex(sandbox.home, "/p").prompt(handing_off(first.path)) for _ in range(2))

    assert links(sandbox)[first.id] == (None, late.id)
    late.path.unlink()
    assert links(sandbox)[first.id] == (None, early.id)


def test_a_loop_and_a_path_that_is_no_session_cost_nothing_else(sandbox):
    one, other, itself, stray = (Claude(sandbox.home, "/p") for _ in range(4))
    (secret := sandbox.home / "notes.jsonl").write_text("{}\n")
    for transcript, path in ((one, other.path), (other, one.path), (itself, itself.path)):
        transcript.prompt(handing_off(path))
    stray.prompt(handing_off(secret))

    assert links(sandbox) == {
        one.id: (other.id, other.id),
        other.id: (one.id, one.id),
        itself.id: (None, None),
        stray.id: (None, None),
    }


@pytest.mark.slow
@pytest.mark.parametrize("address", ["my own words", "/a\0b.jsonl", "/a.db#my own words"])
def test_an_address_that_names_no_session_links_nothing(sandbox, address):
    first = propose(Claude(sandbox.home, "/p"), "# Cache")
    second = Claude(sandbox.home, "/p").prompt(takeover.prompt("a", f"ohctl brief '{address}'"))

    assert links(sandbox) == {first.id: (None, None), second.id: (None, None)}


@pytest.mark.slow
def test_each_member_of_a_long_thread_names_its_neighbours(sandbox):
    thread = [Claude(sandbox.home, "/p").turn()]
    for _ in range(499):
        thread.append(Claude(sandbox.home, "/p").prompt(handing_off(thread[-1].path)))

    listed = sandbox.call("sessions.list", limit=0)[::-1]

    assert [one["continuedBy"] for one in listed] == [*(one.id for one in thread[1:]), None]


def test_a_search_that_runs_out_of_time_finds_nothing(sandbox, monkeypatch):
    first = Claude(sandbox.home, "/p").turn()
    Codex(sandbox.home, "/p").prompt(handing_off(first.path))
    monkeypatch.setattr(threads, "SEARCH_SECONDS", -1)

    assert neighbours(sandbox, first.path) == (None, None)


@pytest.mark.parametrize("writer", WRITERS)
def test_a_listed_session_finds_its_successor_without_a_search(sandbox, monkeypatch, writer):
    first, alone = (Claude(sandbox.home, "/p").turn() for _ in range(2))
    second = writer(sandbox.home, "/p").prompt(handing_off(first.path)).answer("On it")
    listed = {one["sessionId"]: one for one in sandbox.call("sessions.list")}
    opened, head = [], threads._head
    monkeypatch.setattr(threads, "_head", lambda *of: opened.append(of[1]) or head(*of))
    monkeypatch.setattr(os, "environ", sandbox.env)

    with Client(start=False) as client:
        found = [open_listed(client, listed[one.id]).successor for one in (first, alone)]

    assert [member and member.path for member in found] == [str(second.path), None]
    assert opened == [str(second.path)]


def test_a_busy_machine_does_not_cut_a_search_short(sandbox, monkeypatch):
    first = Claude(sandbox.home, "/p").turn()
    second = Codex(sandbox.home, "/p").prompt(handing_off(first.path))
    # The process gets no turn on a core for a while, just after the search has begun.
    wall_clock = itertools.chain([0], itertools.repeat(2 * threads.SEARCH_SECONDS))
    clocks = SimpleNamespace(monotonic=wall_clock.__next__, thread_time=lambda: 0)
    monkeypatch.setattr(threads, "time", clocks)

    agent, path = locate(str(first.path), sandbox.env)
    found = threads.successor(agent, path, scan.read(agent.source, path).summary, sandbox.env)

    assert found and found.path == str(second.path)


def test_the_prompt_of_a_hand_off_is_recognised_as_it_was_written():
    for agent in AGENTS.values():
        path = "/it's a/path.jsonl"
        command = f"'/my tools/ohctl' brief {shell.quote(path)}"
        written = takeover.prompt(agent.a_label, command, " Take care.", "Tests first\n\nPlease")
        assert takeover.parse(written) == (path, "Tests first\n\nPlease")
