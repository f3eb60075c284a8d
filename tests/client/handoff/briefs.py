"""Makes a brief in this process, and the records that only these tests need."""

import re

from openharness_client.handoff.brief import Brief
from openharness_client.handoff.conversation import Conversation
from tests.support.transcripts import Claude

REFUSAL = "The user doesn't want to proceed with this tool use. The tool use was rejected."


def facts(path, max_bytes=8000):
    home = re.sub(r"/\.(claude|codex|gemini)/.*", "", str(path))
    return Brief(Conversation(str(path), {"HOME": home})).as_json(max_bytes)


def brief(path, max_bytes=8000):
    return facts(path, max_bytes)["brief"]


def section(text, heading):
    return re.search(rf"(?m)^## {heading}.*\n((?:.+\n)*)", text)[1]


class Session(Claude):
    def run(self, command, output="", exit_code=0):
        output = f"Exit code {exit_code}\n{output}" if exit_code else output
        return self._use("Bash", {"command": command}, output, bool(exit_code))

    def refuse(self, tool, arguments, reason=""):
        said = f" To tell you how to proceed, the user said:\n{reason}" if reason else ""
        return self._use(tool, arguments, REFUSAL + said, True)

    def choose(self, question, answer):
        said = f'User has answered your questions: "{question}"="{answer}". You can now continue.'
        return self._use("AskUserQuestion", {"questions": [{"question": question}]}, said, False)

    def approve(self, plan):
        return self._use("ExitPlanMode", {"plan": plan}, "User has approved your plan.", False)
