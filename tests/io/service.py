"""A web service on loopback that gives the replies a test chooses."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


@contextmanager
def serving(reply):
    """`reply(path)` gives the status, the body and optionally headers."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            status, body, *headers = reply(self.path)
            with suppress(ConnectionError):
                self.send_response(status)
                for header in {"Content-Length": len(body.encode()), **dict(*headers)}.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield SimpleNamespace(
                address=f"http://127.0.0.1:{server.server_port}", requests=requests
            )
        finally:
            server.shutdown()
