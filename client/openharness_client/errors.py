"""The errors of the protocol. The daemon raises them and the client raises them again."""


class OpenHarnessError(Exception):
    """A failure whose message names the cause and, where there is one, the remedy."""

    code = -32000

    def __init__(self, message: str, data: object = None) -> None:
        super().__init__(message)
        self.data = data


class ParseError(OpenHarnessError):
    """The line is not JSON."""

    code = -32700


class InvalidRequest(OpenHarnessError):
    """The line is JSON but no request, or it is past a limit."""

    code = -32600


class MethodNotFound(OpenHarnessError):
    """There is no such method."""

    code = -32601


class InvalidParams(OpenHarnessError):
    """A parameter is missing, unknown or bad."""

    code = -32602


class InternalError(OpenHarnessError):
    """A fault in the daemon; its log has the traceback."""

    code = -32603


class NotFound(OpenHarnessError):
    """Nothing has that id or name."""

    code = -32001


class Ambiguous(OpenHarnessError):
    """Several things have that prefix."""

    code = -32002


class DaemonUnavailable(OpenHarnessError):
    """The daemon could not be reached or started. Raised by the client alone."""


class DaemonFrozen(DaemonUnavailable):
    """The daemon accepts connections, but answers on none."""


PROTOCOL_ERRORS = (
    ParseError,
    InvalidRequest,
    MethodNotFound,
    InvalidParams,
    InternalError,
    OpenHarnessError,
    NotFound,
    Ambiguous,
)


def error_from_reply(code: int, message: str, data: object) -> OpenHarnessError:
    kind = next((kind for kind in PROTOCOL_ERRORS if kind.code == code), OpenHarnessError)
    error = kind(message, data)
    error.code = code
    return error
