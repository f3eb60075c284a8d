"""`ohctl`: runs a command, and turns a failure into one line and an exit code."""

import gc
import io
import os
import sys

from openharness_client.cli.commands import dispatch
from openharness_client.cli.output import note, sanitized, warn_once
from openharness_client.errors import InvalidParams, MethodNotFound, OpenHarnessError
from openharness_client.wire.caller import Caller

FAILURE, MISUSE, INTERRUPTED = 1, 2, 130


def main(argv: list[str] | None = None) -> int:
    gc.freeze()  # The garbage collection at exit then skips the imported modules.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    Caller.on_warning = staticmethod(warn_once)
    try:
        code = dispatch.run(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes again at exit, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return INTERRUPTED
    except (OpenHarnessError, OSError) as error:
        print(f"ohctl: {sanitized(str(error), keep_newlines=True)}", file=sys.stderr)
        return MISUSE if isinstance(error, InvalidParams | MethodNotFound) else FAILURE
    except (LookupError, TypeError):
        # A daemon from before an upgrade may answer with other fields. Otherwise this is a bug.
        from openharness_client.cli import other_version

        if not other_version.is_running():
            raise
        note("ohctl: this command cannot read that daemon's answer; `jobs wait` and `cancel` can")
        return FAILURE
    return code


if __name__ == "__main__":
    sys.exit(main())
