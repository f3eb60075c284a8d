import os
import subprocess

from hypothesis import example, given, settings
from hypothesis import strategies as st

from openharness_agents import shell

WORDS = st.binary(max_size=8).map(os.fsdecode) | st.text("a7 '\\$\t\n\x1b\u202e猫", max_size=8)


@settings(max_examples=25)
@given(st.lists(WORDS.filter(lambda word: "\0" not in word), min_size=1))
@example(["/p/a\tb", "it's\n", "\x1b7"])
def test_a_shell_reads_back_the_words_and_a_terminal_obeys_nothing(words):
    line = shell.join(words)
    printed = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {line}"], env={})

    assert line.isprintable()
    assert os.fsdecode(printed).split("\0")[:-1] == words
