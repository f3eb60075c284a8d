import argparse
import os
from collections.abc import Sequence

from openharness_client.cli import arguments
from openharness_client.cli.command_client import CommandClient
from openharness_client.cli.output import (
    note,
    print_fields,
    print_json,
    print_table,
    sanitized,
    styled,
)
from openharness_client.cli.snippets import text_at
from openharness_client.cli.tables import counts_of, dollars
from openharness_client.results import OutlinedSession, Pointer, Spending

SUMMARY = "Show one session and its outline: the lines that are worth reading"
EXAMPLE = "ohctl session 4f1c09ab"

TOKENS = "{:,} in, {:,} out, {:,} read from the cache, {:,} written to it"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the session's id, or a unique prefix")
    parser.add_argument("--limit", metavar="N", type=int, help="entries in each list; 0 for all")
    parser.add_argument("--offset", metavar="N", type=int, help="skip the first N of each list")
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> None:
    sessions = CommandClient().sessions
    is_paged = args.limit is not None or args.offset is not None
    session = sessions.get(args.id, project=".", outline=not is_paged, usage=is_paged or None)
    if is_paged:
        session["outline"] = sessions.outline(
            session["sessionId"], project=".", limit=args.limit, offset=args.offset
        )
    if args.json:
        print_json(session)
    else:
        _print_session(session)
        _print_outline(session)


def _print_session(session: OutlinedSession) -> None:
    outline, resets = session["outline"], session.get("resetsAt")
    usage = session.get("usage")
    size = (
        f"{session['messages']} messages, {outline['lines']} lines, {session['sizeBytes']:,} bytes"
    )
    print_fields(
        {
            "Session": session["sessionId"],
            "Title": session["title"],
            "Agent": session["agent"] + (" (archived)" if session["archived"] else ""),
            "State": f"limited until {resets}" if resets else session.get("state"),
            "Model": session["model"],
            "Subagent of": session["parentSessionId"],
            "Continues": session.get("continues"),
            "Continued by": session.get("continuedBy"),
            "Job": session["jobId"],
            "Directory": session["cwd"] or "(unknown)",
            "Branch": session["gitBranch"],
            "Started": session["startedAt"],
            "Updated": session["updatedAt"],
            "File": session["path"],
            "Forked from": session.get("forkedFromPath"),
            "Size": size,
            "Tokens": usage and _tokens(usage),
            "Cost": usage and _cost(usage),
            "Last answer": _line(outline["lastAnswer"]),
            "Last compaction": _line(outline["lastCompaction"]),
        }
    )


def _print_outline(session: OutlinedSession) -> None:
    outline = session["outline"]
    totals = outline["totals"]
    turns = [(_place(turn), turn["at"] or "-", text_at(session, turn)) for turn in outline["turns"]]
    _section("Prompts", totals["turns"], ("LINE", "AT", "PROMPT"), turns)
    files = [(_place(file), file["path"]) for file in outline["filesWritten"]]
    _section("Files written", totals["filesWritten"], ("LINE", "PATH"), files)
    subagents = [(one["sessionId"], one["updatedAt"]) for one in outline["subagents"]]
    _section("Subagents", totals["subagents"], ("ID", "UPDATED"), subagents)
    print(f"\n{sanitized(outline['readHint'])}")
    if outline["nextOffset"]:
        note(f"There is more; go on with --offset {outline['nextOffset']}, or use --limit 0.")


def _section(
    title: str, total: int, headers: Sequence[str], rows: Sequence[Sequence[object]]
) -> None:
    if rows:
        print("\n" + styled(f"{title} ({total})", "bold"))
        print_table(headers, rows, shrink=("PATH", "LINE", "PROMPT"))


def _tokens(usage: Spending) -> str:
    return TOKENS.format(*counts) if any(counts := counts_of(usage)) else "not recorded"


def _cost(usage: Spending) -> str:
    unpriced = ", ".join(usage["unpricedModels"])
    estimate = "" if usage["costUsd"] is None else f"{dollars(usage)}, estimated at API prices"
    return "; ".join(filter(None, (estimate, unpriced and f"no price is known for {unpriced}")))


def _line(pointer: Pointer | None) -> str | None:
    return f"line {_place(pointer)}" if pointer else None


def _place(pointer: Pointer) -> str:
    file = os.path.basename(pointer.get("inFile", ""))
    return f"{pointer['line']} of {file}" if file else str(pointer["line"])
