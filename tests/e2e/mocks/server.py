"""The loopback HTTP server behind each mock model API."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ApiError(Exception):
    """Raised with an HTTP status and a message."""


class Limited(Exception):
    """Raised with the seconds until the usage limit resets."""


class MockServer(ThreadingHTTPServer):
    """Serves `api`, a module with `respond(path, request)` and `error_body(status, message)`.

    `respond` returns a dict to send as JSON, or a list of events to stream. The module's
    `limit_reply(seconds)` returns the body and headers of a usage limit. While `limit` holds a
    number of seconds, every request is answered so.
    """

    request_queue_size = 64

    def __init__(self, api):
        super().__init__(("127.0.0.1", 0), Handler)
        self.api = api
        self.requests = []
        self.limit = None
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        # The server takes up to half a second to notice a shutdown, and no test waits for that.
        threading.Thread(target=self._stop, daemon=True).start()

    def _stop(self):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        try:
            request = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.server.requests.append(request)
            if self.server.limit:
                raise Limited(self.server.limit)
            reply = self.server.api.respond(self.path.partition("?")[0], request)
        except Limited as limited:
            body, headers = self.server.api.limit_reply(*limited.args)
            self.send(429, json.dumps(body), headers=headers)
        except ApiError as error:
            self.refuse(*error.args)
        except (ValueError, KeyError, AttributeError) as error:
            self.refuse(400, f"bad request or directive: {error!r}")
        else:
            if isinstance(reply, list):
                self.send(200, "".join(map(server_sent_event, reply)), "text/event-stream")
            else:
                self.send(200, json.dumps(reply))

    def do_GET(self):
        self.send(200, "")

    do_HEAD = do_GET

    def do_CONNECT(self):
        self.refuse(403, "the tests reach no other host")

    def refuse(self, status, message):
        self.send(status, json.dumps(self.server.api.error_body(status, message)))

    def send(self, status, text, content_type="application/json", headers=None):
        body = text.encode()
        with contextlib.suppress(ConnectionError):  # the CLI may be stopped during @sleep
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            for name, value in (headers or {}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def server_sent_event(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
