"""Compares the answers for a corpus with its truth.json."""

import collections
import random

from tests.bench.measure import rounds

SAMPLE, SEED = 200, 1


def check_answers(corpus, every_file):
    """Every project's listing, and a sample of the written files and of the needles."""
    fields = ("path", "agent", "sessionId", "cwd", "updatedAt")
    editors = collections.defaultdict(set)
    for entry in corpus.truth:
        for path in entry["filesWritten"]:
            editors[path].add(entry["sessionId"])
    for cwd in corpus.sizes:
        found = corpus.box.json("sessions", "--project", cwd, "--scope", "exact", "--limit", 0)
        wanted = [entry for entry in corpus.truth if entry["cwd"] == cwd]
        assert sorted([one[f] for f in fields] for one in found) == sorted(
            [one[f] for f in fields] for one in wanted
        ), cwd
        assert [one["updatedAt"] for one in found] == sorted(
            (one["updatedAt"] for one in wanted), reverse=True
        ), cwd
    if not every_file:
        editors = dict(
            random.Random(SEED).sample(sorted(editors.items()), min(SAMPLE, len(editors)))
        )
    for path, ids in editors.items():
        found = corpus.box.call("sessions.list", file=path, limit=0)
        assert {session["sessionId"] for session in found} == ids, path
    needles = min(rounds(SAMPLE), len(corpus.truth))
    for entry in random.Random(SEED).sample(corpus.truth, needles):
        found = corpus.box.call("sessions.search", query=entry["needle"])
        assert [hit["sessionId"] for hit in found] == [entry["sessionId"]], entry["needle"]
    checked = f"{len(corpus.sizes)} projects, {len(editors)} files, {needles} needles"
    print(f"\nAll answers agree with truth.json: {checked}.")
