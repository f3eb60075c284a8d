import pytest
from hypothesis import given
from hypothesis import strategies as st

from openharness_daemon.runner.verification import verdicts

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


@given(WORDS, DRESSES.filter(lambda dress: dress[0] != ">"), WORDS)
def test_the_last_verdict_counts_with_a_closing_sentence_too(word, dress, later):
    report = f"I have looked.\n{dress.format(word)}\n"
    assert verdicts.read(f"{report}Let me know if you need more!") == word
    assert verdicts.read(f"{report}VERDICT: {later}") == later


@pytest.mark.parametrize(
    "report",
    [
        "",
        'It used to say "VERDICT: blocked".',
        "It used to say `VERDICT: blocked`.",
        "I would say VERDICT: changes if a test failed, but none does.",
        "The reviewer wrote:\n> VERDICT: changes\nI have mended that.",
        "VERDICT: done\n" + "But then again, much is wrong. " * 20,
        "Verdicts: done",
        "Do not merge. I cannot say VERDICT: done.",
        "It wrote:\n```\nVERDICT: done\n```\nThat is false; do not merge.",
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
    ("report", "word"),
    [
        ("VERDICT: changes\n- close the file\n" + "- and more\n" * 50, "changes"),
        ("It leaks. VERDICT: changes. Thanks!", "changes"),
        ("Three tests fail.\n**Verdict:** FAIL", "fail"),
        ("VERDICT: changes\n\nOnce that is fixed I will give VERDICT: done.", "changes"),
        ("VERDICT: done with changes required", "done with"),
        ("VERDICT: not done", "not"),
        ("VERDICT: changeset", "changeset"),
        ("VERDICT: done\nFinal verdict: REJECTED", "rejected"),
    ],
)
def test_an_objection_is_never_read_as_done(report, word):
    assert verdicts.read(report) == word
