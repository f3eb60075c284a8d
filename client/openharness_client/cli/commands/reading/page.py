"""Lays a transcript out, as plain Markdown or in colour through a pager."""

import contextlib
import os
import shlex
import shutil
import signal
import sys
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

from openharness_client.cli.output import sanitized, styled
from openharness_client.handoff.transcript import Passage

# A longer text is printed as it is, since the time to lay Markdown out grows faster than the text.
LONGEST_MARKDOWN = 50_000
STYLES = {"heading": "bold cyan", "prompt": "bold", "call": "dim", "failure": "red"}
DIFF_STYLES = {"+": "green", "-": "red"}


class Block(NamedTuple):
    role: str
    """A key of STYLES, or `markdown`, `arguments` or `output`."""
    text: str


def blocks(passages: list[Passage], agent: str, turn: int | None) -> Iterator[Block]:
    """Lay passages out, each call on one line with its outcome. `turn` numbers the first prompt."""
    results: dict[str, list[Passage]] = {one.call_id: [] for one in passages if one.kind == "tool"}
    for passage in passages:
        if passage.kind == "result" and passage.outcome and passage.call_id in results:
            results[passage.call_id].append(passage)
    speaker, prompt_line = None, 0
    for passage in passages:
        kind, text = passage.kind, passage.text
        if kind == "prompt":
            label = f"Turn {turn}" if turn else None
            where = filter(None, (label, passage.at, _place(passage)))
            yield Block("heading", f"## User ({', '.join(where)})")
            yield Block("prompt", text)
            turn = turn + 1 if turn else None
            speaker, prompt_line = None, passage.line
            continue
        if kind == "reply":
            about = f', replying to "{passage.about}"' if passage.about else ""
            yield Block("heading", f"### User ({_place(passage)}){about}")
            yield Block("prompt", text)
            speaker = None
            continue
        if not speaker:
            speaker = agent
            yield Block("heading", f"## {agent}")
        if kind == "tool":
            yield from _call(passage, results[passage.call_id])
        elif kind == "result" and passage.call_id not in results:
            yield Block("call", f"- Result: {text}")
            if passage.detail:
                yield Block("output", passage.detail)
        elif kind == "error":
            yield Block("failure", f"- {text}")
        elif kind == "plan":
            title = f"Plan, {passage.outcome}" if passage.outcome else "To-do list"
            # A prompt that holds the plan has just printed it.
            is_in_prompt = passage.line == prompt_line
            yield Block("markdown", f"**{title}**\n\n{'' if is_in_prompt else text}".strip())
        elif kind == "compaction":
            yield Block("markdown", f"**The conversation so far was compacted**\n\n{text}".strip())
        elif kind == "answer":
            yield Block("markdown", text.strip())


def _place(passage: Passage) -> str:
    return f"line {passage.line}" + (f" of {sanitized(passage.in_file)}" if passage.in_file else "")


def _call(call: Passage, results: list[Passage]) -> Iterator[Block]:
    # A call that went on in the background ends with a later result.
    ends = [result.outcome for result in results if result.outcome != "running"]
    failure = next((outcome for outcome in ends if outcome != "ok"), None)
    outcome = failure or ("ok" if ends else "running" if results else "no result here")
    yield Block("failure" if failure else "call", f"- {call.text} → {outcome} ({_place(call)})")
    if call.detail:
        yield Block("arguments", call.detail)
    # A script's own result repeats the output of the commands that it ran.
    is_script = len(ends) == len(results) > 1
    outputs = [result.detail for result in results[: -1 if is_script else None] if result.detail]
    yield from (Block("output", output) for output in outputs)


def _spaced(blocks: Iterable[Block]) -> Iterator[Block]:
    """Indent what belongs to a call, and put a blank line between blocks, except between calls."""
    was_listed = None
    for role, text in blocks:
        is_listed = role not in ("heading", "prompt", "markdown")
        if was_listed is not None and not (is_listed and was_listed):
            yield Block("prompt", "")
        if role in ("arguments", "output"):
            text = "    " + text.replace("\n", "\n    ")
        yield Block(role, text)
        was_listed = is_listed


def plain_lines(blocks: Iterable[Block]) -> Iterator[str]:
    return (f"{text}\n" for _, text in _spaced(blocks))


def show_in_pager(blocks: Iterable[Block]) -> None:
    """The pager gets each block as it is ready, so a long session opens at once."""
    from markdown_it import MarkdownIt
    from rich.console import Console
    from rich.markdown import Markdown

    width = shutil.get_terminal_size().columns
    console = Console(force_terminal=True, width=width)
    # Rich would drop `<T>` as HTML, and decode `&#27;` or `<a:%1B>` into an escape.
    parser = MarkdownIt("js-default").disable(["entity", "autolink"])
    with _pager() as pager:
        for role, text in _spaced(blocks):
            if role == "markdown" and len(text) < LONGEST_MARKDOWN:
                markdown = Markdown("", hyperlinks=False)
                markdown.parsed = parser.parse(text)
                with console.capture() as captured:
                    console.print(markdown)
                pager.write(captured.get())
                continue
            for line in text.split("\n"):
                style = DIFF_STYLES.get(line[4:5]) if role == "arguments" else STYLES.get(role)
                pager.write(f"{styled(line, style)}\n")


@contextlib.contextmanager
def _pager() -> Iterator[IO[str]]:
    import subprocess

    command = []
    with contextlib.suppress(ValueError):
        command = shlex.split(os.environ.get("PAGER", "less"))
    if not command or not shutil.which(command[0]):
        yield sys.stdout
        return
    # As git does: keep colours, and leave at once if it all fits the screen.
    env = {"LESS": "FRX", **os.environ}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, env=env, encoding=sys.stdout.encoding, errors="replace"
    ) as pager:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The pager handles Ctrl-C.
        assert pager.stdin
        yield pager.stdin
