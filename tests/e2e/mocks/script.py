r"""The script that a prompt gives a mock model.

Directives stand one on a line and run in order, the system prompt's before the user's:

  @write PATH TEXT   create a file (PATH may be "quoted"; \n in TEXT starts a new line)
  @read PATH         read a file with the agent's own tool
  @shell COMMAND     run a shell command
  @mcp TOOL JSON     call the tool whose name ends with TOOL
  @sleep SECONDS     wait before the next reply
  @wait PATH         hold the next reply until that file exists
  @fail STATUS       answer with that HTTP error, on every retry too
  @limit SECONDS     answer that the usage limit is reached, and resets in that time
  @say TEXT          the final answer (by default, an echo of the last tool result, with the
                     verdict that a job's prompt asks for)
  @remark TEXT       anywhere in the user's prompt: say this before each call, in the same reply

`\@word` is the same as `@word`, which Gemini CLI would expand as a file. `{{path}}` or
`{{lastAnswer.line}}` stands for that field of the latest tool result that has it.

The mocks keep no state: the tool results in a request tell how far the script has got.
"""

import re
import time
from pathlib import Path

from tests.e2e.mocks.server import ApiError, Limited
from tests.support.sandbox import wait_until

DIRECTIVE = re.compile(
    r"^[ \t]*\\?@(write|read|shell|mcp|sleep|wait|fail|limit|say)[ \t]+(.*?)[ \t]*$",
    re.MULTILINE,
)
PLACEHOLDER = re.compile(r"\{\{([\w.]+)\}\}")


def next_step(script, results):
    """Return the (verb, argument) that is due after these tool results; "say" ends the turn."""
    answer = f"Result: {results[-1]}" if results else "OK"
    if "`VERDICT: done`" in script and "verdict" not in answer.lower():
        answer += "\nVERDICT: done"
    done = len(results)
    for verb, argument in DIRECTIVE.findall(script):
        if verb == "say":
            answer = argument
        elif done:
            done -= verb not in ("sleep", "wait", "fail", "limit")
        elif verb == "sleep":
            time.sleep(float(argument))
        elif verb == "wait":
            wait_until(Path(argument).exists)
        elif verb == "fail":
            raise ApiError(int(argument), f"mock failure {argument}")
        elif verb == "limit":
            raise Limited(int(argument))
        else:
            return verb, PLACEHOLDER.sub(lambda match: field(match[1], results), argument)
    return "say", answer


def remarks(prompt):
    return re.findall(r"(?m)^\\?@remark (.+)", prompt)


def field(name, results):
    # A pattern, since each CLI wraps and escapes a tool's JSON in a way of its own.
    keys = r".*?".join(rf'"{key}\\*":' for key in name.split("."))
    for result in reversed(results):
        if found := re.search(keys + r'\s*(?:\\*"([^"\\]*)|(\d+))', result, re.DOTALL):
            return found[1] or found[2]
    raise ApiError(400, f"no tool result has {name}: {results}")


def file_to_write(argument):
    path, text = re.match(r'("[^"]+"|\S+) ?(.*)', argument).groups()
    return path.strip('"'), text.replace("\\n", "\n") + "\n"
