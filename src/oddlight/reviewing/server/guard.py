"""Who may talk to the server: this user's own pages, or whoever has the token."""

import ipaddress
import os
import secrets
from pathlib import Path

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from oddlight.report.templates import render

MAX_BODY_BYTES = 1_000_000
_SOCKET_TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"content-security-policy", b"frame-ancestors 'none'"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
]


def is_loopback(host: str) -> bool:
    """Whether a name or address is this machine's own."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """Refuses a request before the application sees it."""

    def __init__(self, app: ASGIApp, *, token: str | None) -> None:
        self.app, self.token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        answer = self.app
        if scope["type"] == "http" and (refusal := self._refusal(Request(scope))):
            status, reason = refusal
            if "text/html" in Request(scope).headers.get("accept", ""):
                page = render("refusal.html", reason=reason, needs_token=status == 401)
                answer = HTMLResponse(page, status)
            else:
                answer = JSONResponse({"detail": reason}, status)
        await answer(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        headers, host = request.headers, request.headers.get("host", "")
        if self.token:
            bearer = headers.get("authorization", "").removeprefix("Bearer ")
            offered = request.query_params.get("token", bearer)
            if not secrets.compare_digest(offered.encode(), self.token.encode()):
                return 401, "Open the address that `oddlight review` printed, with its token."
        elif not is_loopback(_name_in(host)):
            # A site can point its own name at this machine; its pages then arrive under that name.
            return 403, "Without a token, this server answers only to localhost."
        elif _is_another_users(request.scope):
            return 403, "Another user runs this review. To share it, they can give it a --token."
        origin = headers.get("origin")
        site = headers.get("sec-fetch-site") or (
            "none" if origin is None or origin.partition("://")[2] == host else "cross-site"
        )
        opens_page = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        # Over plain HTTP only Origin tells, and a proxy may have changed the Host that it is held
        # against. The token is proof enough then: no other site knows it.
        proxied = self.token and "sec-fetch-site" not in headers
        if site not in ("same-origin", "none") and not (
            proxied or (opens_page and request.scope["path"] == "/")
        ):
            return 403, "Another site's page may not use this server."
        if request.method == "POST":
            length = headers.get("content-length", "")
            if headers.get("content-type", "").partition(";")[0].strip() != "application/json":
                return 415, "Send JSON."
            if not length.isdigit() or int(length) > MAX_BODY_BYTES:
                return 413, f"State a Content-Length of at most {MAX_BODY_BYTES:,} bytes."
        return None


def _is_another_users(scope: Scope) -> bool:
    """Every user of a machine can reach loopback, but Linux lists who owns each socket."""
    ports = [f":{(scope.get(end) or ('', 0))[1] or 0:04X}" for end in ("client", "server")]
    tables = filter(Path.exists, _SOCKET_TABLES)
    sockets = (line.split() for table in tables for line in table.read_text().splitlines()[1:])
    owners = (int(row[7]) for row in sockets if [row[1][-5:], row[2][-5:]] == ports)
    return any(owner not in (0, os.geteuid()) for owner in owners)


def _name_in(host: str) -> str:
    """A Host header without its port, or an IPv6 address's brackets."""
    name, _, port = host.rpartition(":")
    return (name if name and port.isdigit() else host).strip("[]")
