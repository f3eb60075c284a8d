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
        "Final verdict: {}, as I said",
        "**Verdict** - \N{CROSS MARK} {}",
        "VERDICT: [{}]",
        "| Verdict | {} |",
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


@pytest.mark.parametrize("words", ["needs changes", "Request changes", "CHANGES_REQUESTED"])
def test_a_reviewer_s_usual_words_ask_for_changes(words):
    assert verdicts.read(f"It leaks.\nVERDICT: {words}") == "changes"


@pytest.mark.parametrize(
    ("report", "quoted"),
    [
        ("VERDICT: changes\n- close the file", "VERDICT: changes"),
        ("Three tests fail.\n**Verdict:** FAIL", "VERDICT: FAIL"),
        ("It said VERDICT: done, and so it is.\nBye.", None),
    ],
)
def test_a_verdict_that_does_not_count_is_noticed(report, quoted):
    assert (verdicts.read(report), verdicts.passed_over(report)) == (None, quoted)
