"""Ten times the sessions, with inotify and without."""

import statistics
import time

from tests.bench.catalog.setting import Corpus
from tests.bench.measure import command, medians, rounds


def small_corpora(work, commands, sessions):
    counts = (sessions, 10 * sessions)
    return [Corpus(work / f"small-{n}", commands, n, small=True) for n in counts]


def alike(few, many):
    """The project among many sessions whose size is nearest to the largest one's among few."""
    return min(many.sizes, key=lambda cwd: abs(many.sizes[cwd] - few.sizes[few.project]))


def without_inotify(table, corpus, fr, work):
    """As on macOS. The peer has no watcher, so it checks its files with `stat` too."""
    corpus.box.close()
    commands, sessions, env = (
        corpus.ohctl.parent,
        len(corpus.truth),
        {"OPENHARNESS_NO_INOTIFY": "1"},
    )
    few = Corpus(corpus.box.home, commands, sessions, **env)
    many = Corpus(work / f"small-{10 * sessions}", commands, 10 * sessions, small=True, **env)
    project = alike(few, many)
    try:
        for one in (few, many):
            one.command("sessions")()
        times = medians(
            31,
            few=few.command("sessions", "--project", few.project),
            many=many.command("sessions", "--project", project),
            largest=many.command("sessions", "--project", many.project),
            fr=command(few.box, fr, "--json", "--limit", 20, "-d", few.project),
        )
    finally:
        few.box.close()
        many.box.close()
    table.ratio(
        "Listing without inotify, whole command", times["few"], "fast-resume", times["fr"], 0.25
    )
    for name, cwd in (("many", project), ("largest", many.project)):
        work = f"The same among {len(many.truth):,}, for a project of {many.sizes[cwd]:,}"
        table.ratio(work, times[name], f"among {sessions:,}", times["few"], 2)


def scale(table, work, commands, sessions):
    few, many = corpora = small_corpora(work, commands, sessions)
    try:
        runs = {few: [], many: []}
        for corpus in corpora * rounds(3):
            corpus.warm()
            runs[corpus].append(corpus.from_nothing("sessions"))
            corpus.box.close()
        indexing = [statistics.median(times) for times in runs.values()]
        for corpus in corpora:
            corpus.command("sessions")()
        size, project = few.sizes[few.project], alike(few, many)
        time.sleep(3)
        with (
            few.listing_over_socket(few.project) as small,
            many.listing_over_socket(project) as large,
        ):
            times = medians(301, few=small, many=large)
    finally:
        for corpus in corpora:
            corpus.box.close()
    work = f"First index of {10 * sessions:,} small sessions"
    table.ratio(work, indexing[1], f"{sessions:,}", indexing[0], 10)
    work = f"Listing among {10 * sessions:,} (a project of {many.sizes[project]} against {size})"
    table.ratio(work, times["many"], f"among {sessions:,}", times["few"], 1.5)
