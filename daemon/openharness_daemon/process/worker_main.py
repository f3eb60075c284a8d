"""The child side of a worker: answers pickled calls until its input closes."""

import contextlib
import gc
import os
import pickle
import signal
import sys

# Parsing makes many objects and few cycles, so frequent garbage collections would be wasted.
OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with contextlib.suppress(OSError):
        os.nice(int(sys.argv[1]))
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    calls, replies = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr
    while True:
        try:
            function, arguments = pickle.load(calls)
        except EOFError:
            return
        try:
            reply = (True, function(*arguments))
        except Exception as error:
            import traceback

            error.add_note("".join(traceback.format_tb(error.__traceback__)))
            reply = (False, error)
        replies.write(pickle.dumps(reply, pickle.HIGHEST_PROTOCOL))
        replies.flush()


if __name__ == "__main__":
    main()
