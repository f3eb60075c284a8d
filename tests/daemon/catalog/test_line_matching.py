"""Lines go to the edit that added them, in any order and with any white space."""

from hypothesis import given
from hypothesis import strategies as st

from openharness_daemon.catalog.authorship.evidence import Attribution
from openharness_daemon.catalog.authorship.lines import Lines, RecentEdits, Written
from openharness_daemon.catalog.authorship.writes import Write

PERSON = 0


@given(st.lists(st.integers(PERSON, 4), max_size=30), st.sampled_from(["", "\r", " ;"]), st.data())
def test_each_line_goes_to_its_own_writer_and_a_persons_to_none(writers, ending, data):
    lines = [(writer, f"total = add(total, {number})") for number, writer in enumerate(writers)]
    written = []
    for at in sorted(set(writers) - {PERSON}):
        text = "\n".join(text for writer, text in lines if writer == at)
        written.append(Written(Attribution(None, "edited", at), Write(at, "f", text, False), "f"))
    kept = data.draw(st.permutations(lines))[: data.draw(st.integers(0, len(lines)))]

    recent = RecentEdits(Lines([f"\t{text}{ending}" for _, text in kept]), written)

    found = [recent.writer_of(index) for index in range(len(kept))]
    assert [attribution.at if attribution else PERSON for attribution in found] == [
        writer for writer, _ in kept
    ]
