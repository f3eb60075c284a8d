"""Fill a home directory with synthetic Claude Code, Codex CLI and Gemini CLI sessions.

As in real sessions, little of the text is prompts and answers, and every common word is in the tool
traffic many times. The text comes from Python's standard library, so the same arguments give the
same files with the same Python. Sessions are split 50/35/15 between the agents,
and Gemini's evenly between its hash-directory and slug-directory layouts. Sizes are lognormal
(median near 40 KB, mean near 150 KB), and one session in 2,500 is 20 MB or more.

Projects are created under HOME/work. Some are easy to confuse on purpose: two share a base name,
two share a Claude Code directory name, and one path is a prefix of another.

HOME/truth.json lists what an index should report for each session: path, agent, sessionId, cwd,
updatedAt (the last user or assistant message), filesWritten (absolute paths) and needle (a word
found only in that session's first user message).
"""

import argparse
import itertools
import json
import math
import os
from pathlib import Path

from tests.bench.conversations import Record, Session, Source, iso
from tests.bench.formats import claude_session, codex_session, gemini_session

FIRST_START = 1_767_225_600  # 2026-01-01T00:00:00Z
START_SPAN = 240 * 86_400
MEDIAN_BYTES = 40_000
SMALL_BYTES = 6_000
SIGMA = 1.56
HUGE_EVERY = 2_500
HUGE_BYTES = (21_000_000, 30_000_000)
CONFUSABLE_PROJECTS = (
    "acme/api",
    "globex/api",
    "shop-web",
    "shop/web",
    "billing",
    "billing-v2",
    "my_app.js",
    "café notes",
)


def make_projects(home: Path, count: int, source: Source) -> list[str]:
    ordinary = (f"{source.rng.choice(source.names)}-{n}" for n in itertools.count())
    names = itertools.islice(itertools.chain(CONFUSABLE_PROJECTS, ordinary), count)
    projects = [home / "work" / name for name in names]
    for project in projects:
        (project / "src").mkdir(parents=True, exist_ok=True)
    return [str(project) for project in projects]


def make_corpus(
    home: Path, sessions: int, project_count: int, seed: int, small: bool = False
) -> list[Record]:
    """Write the corpus and return the contents of truth.json. `small` keeps files near 5 KB."""
    source = Source(seed)
    if small:
        source.instructions = source.prose(500)
    rng = source.rng
    projects = make_projects(home, project_count, source)
    popularity = list(itertools.accumulate(1 / (rank + 5) for rank in range(len(projects))))
    slugs: dict[str, str] = {}
    truth = []
    for index in range(sessions):
        if small:
            budget = SMALL_BYTES
        elif index % HUGE_EVERY == HUGE_EVERY // 5:
            budget = rng.randint(*HUGE_BYTES)
        else:
            budget = min(HUGE_BYTES[1], int(rng.lognormvariate(math.log(MEDIAN_BYTES), SIGMA)))
        cwd = rng.choices(projects, cum_weights=popularity)[0]
        start = FIRST_START + rng.random() * START_SPAN
        session = Session(source, source.uuid(), cwd, f"needle{index}x", start, budget)
        share = index * 7 % 20
        if share < 10:
            agent, (path, text) = "claude-code", claude_session(home, session)
        elif share < 17:
            agent, (path, text) = "codex", codex_session(home, session)
        else:
            agent, (path, text) = "gemini-cli", gemini_session(home, session, slugs)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        os.utime(path, (session.updated, session.updated))
        truth.append(
            {
                "path": str(path),
                "agent": agent,
                "sessionId": session.id,
                "cwd": cwd,
                "updatedAt": iso(session.updated)[:19] + "Z",
                "filesWritten": sorted(session.written),
                "needle": session.needle,
            }
        )
    for cwd, slug in slugs.items():
        (home / ".gemini/tmp" / slug / ".project_root").write_bytes(cwd.encode())
    if slugs:
        registry = json.dumps({"projects": slugs}, indent=2, ensure_ascii=False)
        (home / ".gemini/projects.json").write_bytes(registry.encode())
    (home / "truth.json").write_text(json.dumps(truth, indent=1) + "\n")
    return truth


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("home", metavar="HOME", type=Path, help="directory to fill")
    parser.add_argument("--sessions", metavar="N", type=int, required=True)
    parser.add_argument("--projects", metavar="P", type=int, default=60, help="default: 60")
    parser.add_argument("--seed", metavar="S", type=int, default=1, help="default: 1")
    args = parser.parse_args()
    if args.sessions < 1 or args.projects < 1:
        parser.error("--sessions and --projects must be at least 1")
    home = args.home.resolve()
    for name in (".claude", ".codex", ".gemini", "truth.json"):
        if (home / name).exists():
            parser.error(f"{home / name} already exists; choose a directory without sessions")
    truth = make_corpus(home, args.sessions, args.projects, args.seed)
    sizes = sorted(os.path.getsize(entry["path"]) for entry in truth)
    print(
        f"{len(sizes)} sessions, {sum(sizes) / 1e6:.0f} MB: "
        f"median {sizes[len(sizes) // 2] / 1e3:.0f} KB, "
        f"mean {sum(sizes) / len(sizes) / 1e3:.0f} KB, largest {sizes[-1] / 1e6:.1f} MB"
    )


if __name__ == "__main__":
    main()
