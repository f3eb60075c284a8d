"""The Chat Completions mock, as a model and a provider behave towards Qwen Code."""

import json
import os
import re
import time

from tests.e2e.mocks import chat
from tests.e2e.mocks.chat import current_turn, error_body

__all__ = ["current_turn", "error_body", "limit_reply", "respond"]

DIRECTORY = re.compile(r"currently working in the (?:directory:|following directories:\s+-) (.*)")


def respond(path, request):
    """Its tools take only absolute paths."""
    reply = chat.respond(path, request)
    told = DIRECTORY.search("\n".join(map(chat.text_of, request["messages"])))
    message = reply[0]["choices"][0]["delta"] if isinstance(reply, list) else {}
    for call in message.get("tool_calls", ()):
        given = json.loads(call["function"]["arguments"])
        if "file_path" in given:
            given["file_path"] = os.path.join(told[1], given["file_path"])
            call["function"]["arguments"] = json.dumps(given)
    return reply


def limit_reply(seconds):
    """That of a subscription. It would sleep through a `Retry-After`, however long."""
    reset = time.strftime("%m-%d %H:%M:%S", time.gmtime(time.time() + seconds))
    message = f"Your quota has been exhausted. The quota will reset at {reset} UTC."
    return {"error": {"message": message, "code": "insufficient_quota"}}, {}
