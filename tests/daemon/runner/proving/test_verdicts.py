import pytest
from hypothesis import given
from hypothesis import strategies as st

from openharness_daemon.runner.proving import verdicts

WORDS = st.sampled_from(["done", "blocked", "changes"])
DRESSES = st.sampled_from(
    [
        "VERDICT: {}",
        "**VERDICT: {}**",
        "**Verdict:** {}.",
        "__Verdict__: `{}`",
        "## verdict: {}",
        "> - VERDICT:{}",
        "3. VERDICT: {} (see above)",
        "```\nVERDICT: {}\n```",
        "### Verdict\n\n{}\n\n---",
        "That is all. VERDICT: {}",
    ]
)


@given(st.text(), WORDS, DRESSES, st.sampled_from([str, str.upper, str.title]), st.booleans())
def test_case_markdown_and_line_ends_do_not_matter(body, word, dress, case, crlf):
    report = f"{body}\n{dress.format(case(word))}\n\n"
    assert verdicts.read(report.replace("\n", "\r\n") if crlf else report) == word


@given(WORDS, DRESSES)
def test_only_the_last_line_counts(word, dress):
    quoted = f"The reviewer wrote:\n{dress.format(word)}\n"
    assert verdicts.read(f"{quoted}I have mended that.") is None
    assert verdicts.read(f"{quoted}VERDICT: done") == "done"


@pytest.mark.parametrize(
    "report",
    [
        "",
        'It used to say "VERDICT: blocked".',
        "It used to say `VERDICT: blocked`.",
        "I would say VERDICT: changes if a test failed, but none does.",
        "VERDICT: changeset",
        "Verdicts: done",
        "verdict " * 500_000,
    ],
    ids=lambda report: report[:40],
)
def test_no_verdict(report):
    assert verdicts.read(report) is None
