"""How `recall` turns a text into words, and a question into a query, for SQLite's FTS5."""

import contextlib
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence

import apsw

from openharness_agents.contract.reading.entry import EntryKind

BY_USER: frozenset[EntryKind] = frozenset(("prompt", "reply"))
SAID: frozenset[EntryKind] = BY_USER | {"answer", "plan"}
# An entry that is longer than this holds a pasted file or a log.
LONGEST_ENTRY = 100_000
# Marks (M*) count as letters, so that the vowel signs of Indic scripts do not split a word.
TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"
MOST_TERMS = 64
CORRECTED_LENGTHS = range(4, 40)
LEAST_SIMILARITY = 0.8

STOP_WORDS = frozenset(
    """
    a about after again ago all also am an and any are aren as at back be because been before being
    between both but by can come conclude concluded could couldn d decide decided decision did didn
    discuss discussed do does doesn doing don done each earlier else ever for from get go going got
    had happen happened happens has hasn have haven he her here him his how i if in instead into is
    isn it its just let ll m me my no not now of on or our out over please rather re really remember
    s said say settle settled she should shouldn so some someone still such t talk talked tell than
    that the their them then there these they thing this those to too up us ve very was wasn we went
    were weren what when where whether which while who whom whose why will with won would wouldn you
    your
    """.split()  # noqa: SIM905
)

# Thai, Lao, Myanmar, Khmer, kana and Han have no spaces, and Korean none before its endings.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\uac00-\ud7af\U00020000-\U0003ffff"
)
_CAMEL_CASE_JOINT = re.compile("[A-Z](?<=[a-z0-9][A-Z])|[A-Z](?<=[A-Z]{3})(?=[a-z]{2})")
_LONGEST_WORD = 80


def indexable(text: str) -> str:
    """The text with its camelCase names' parts added, and unspaced characters made into words."""
    if not text.isascii():
        text = re.sub(f"[{_UNSPACED}]", r" \g<0> ", _normal(text))
    names = {_word_around(text, joint.start()) for joint in _CAMEL_CASE_JOINT.finditer(text)}
    return f"{text} {_CAMEL_CASE_JOINT.sub(_spaced, ' '.join(sorted(names)))}" if names else text


def terms_of(question: str) -> list[str]:
    """The words and phrases to look for, in order. A phrase has a space between its words."""
    terms: list[str] = []
    for chunk in _normal(question).split():
        for number, run in enumerate(re.split(f"([{_UNSPACED}]+)", chunk)):
            terms += _pairs(run) if number % 2 else _words(run)
    unique = list(dict.fromkeys(terms))
    return ([term for term in unique if not _is_stop_word(term)] or unique)[:MOST_TERMS]


class Index:
    """An FTS5 table named `texts`. Nothing of it reaches the disk, not even during a sort."""

    def __init__(self, *columns: str) -> None:
        self.db = apsw.Connection(":memory:")
        self.db.pragma("temp_store", "memory")
        self.db.pragma("journal_mode", "off")
        self.db.execute(
            f"CREATE VIRTUAL TABLE texts USING fts5({', '.join(columns)}, content='',"
            f' tokenize="{TOKENIZER}");'
            "CREATE VIRTUAL TABLE stems USING fts5vocab(texts, row)"
        )

    def phrases_for(self, terms: Sequence[str]) -> list[str]:
        """The terms as FTS5 phrases. A term that no text holds is corrected, or else left out."""
        found = (next(filter(self._occurs, self._spellings(term)), None) for term in terms)
        return list(dict.fromkeys(filter(None, found)))

    def _occurs(self, phrase: str) -> bool:
        return bool(self.db.execute("SELECT 1 FROM texts(?) LIMIT 1", (phrase,)).get)

    def _spellings(self, term: str) -> Iterator[str]:
        """The term, then the term as a prefix, then the most similar indexed word.

        A term holds only letters, digits and spaces, so FTS5 cannot read any of it as syntax.
        """
        yield f'"{term}"'
        if len(term) not in CORRECTED_LENGTHS or not term.isalpha():
            return
        yield f'"{term}"*'
        import difflib

        stemmer = self.db.fts5_tokenizer("porter", ["unicode61"])
        stems = stemmer(
            term.encode(),
            apsw.FTS5_TOKENIZE_QUERY,
            None,
            include_offsets=False,
            include_colocated=False,
        )
        for stem in map(str, stems):
            known = self.db.execute(
                "SELECT term FROM stems WHERE term BETWEEN ?1 AND ?1 || char(1114111)", (stem[0],)
            )
            for meant in difflib.get_close_matches(
                stem, [one for (one,) in known], 1, LEAST_SIMILARITY
            ):
                # The query is stemmed again, which may shorten a stem, so try it as a prefix too.
                yield from (f'"{meant}"', f'"{meant}"*')


def best_of(texts: Sequence[str], terms: Sequence[str], last_choice: int | None = None) -> int:
    """The index of the text that holds the most terms. `last_choice` loses every tie."""
    index, held = Index("text"), [(0, 0.0)] * len(texts)
    with contextlib.closing(index.db) as db, db:
        rows = enumerate(map(indexable, texts))
        db.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", rows)
        for phrase in index.phrases_for(terms):
            for number, rank in db.execute("SELECT rowid, rank FROM texts(?)", (phrase,)):
                held[number] = (held[number][0] + 1, held[number][1] - rank)
    return max(range(len(texts)), key=lambda n: (held[n][0], n != last_choice, held[n][1]))


def _normal(text: str) -> str:
    """SQLite refuses a lone surrogate, and takes an emoji's variation selector for a letter."""
    whole = text.encode(errors="replace").decode()
    return unicodedata.normalize("NFKC", whole.replace("\ufe0f", " "))


def _spaced(joint: re.Match[str]) -> str:
    return f" {joint[0]}"


def _word_around(text: str, position: int) -> str:
    before = text[max(0, position - _LONGEST_WORD) : position].rsplit(None, 1)[-1]
    return before + text[position : position + _LONGEST_WORD].split(None, 1)[0]


def _words(chunk: str) -> list[str]:
    """The terms in a run without spaces. A name or a path gives a phrase, and also its parts."""
    kept = (one if unicodedata.category(one)[0] in "LNM" else " " for one in chunk)
    words = "".join(kept).split()
    parts = _CAMEL_CASE_JOINT.sub(_spaced, " ".join(words)).split()
    is_contraction = "'" in chunk or "’" in chunk
    whole = [] if is_contraction or not words else [" ".join(words), " ".join(parts)]
    return [term.lower() for term in (*whole, *words, *parts)]


def _pairs(run: str) -> list[str]:
    """Without a dictionary, each two neighbouring characters stand for a word."""
    return list(map(" ".join, itertools.pairwise(run))) or [run]


def _is_stop_word(term: str) -> bool:
    """A term of only hiragana counts too, since it is nearly always a particle or an ending."""
    return term in STOP_WORDS or all("\u3041" <= one <= "\u309f" for one in term.replace(" ", ""))
