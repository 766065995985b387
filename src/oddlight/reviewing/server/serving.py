"""Listening on a port."""

import errno
import os
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

import uvicorn

from oddlight.errors import OddlightError
from oddlight.reviewing.server.app import create_app
from oddlight.reviewing.server.guard import is_loopback
from oddlight.runs import Run

DEFAULT_PORT = 8765


def serve(
    run: Run | str | Path,
    *,
    host: str = "127.0.0.1",
    port: int | None = None,
    token: str | None = None,
    who: str | None = None,
    on_ready: Callable[[str], object] = print,
) -> None:
    """Serve a run's review until interrupted.

    Parameters
    ----------
    run : Run or path
    host : str, default "127.0.0.1"
        The address to listen on. Any but loopback needs a token, and one is made if none is given.
    port : int, optional
        By default 8765, or a free one if that is taken.
    token : str, optional
    who : str, optional
        The name to suggest to a browser that has none.
    on_ready : callable, default print
        Is given the page's address.

    Raises
    ------
    OddlightError
        If the run cannot be opened, or the port cannot be had.
    """
    if not token and not is_loopback(host):
        token = secrets.token_urlsafe(24)
    app = create_app(run, token=token, who=who)
    with _listen(host, port) as listener, suppress(KeyboardInterrupt):
        name = socket.gethostname() if host in ("", "0.0.0.0", "::") else host
        name = f"[{name}]" if ":" in name else name
        query = f"?{urlencode({'token': token})}" if token else ""
        on_ready(f"http://{name}:{listener.getsockname()[1]}/{query}")
        # Proxy headers would let a client hide its port from the guard.
        config = uvicorn.Config(
            app, log_level="warning", ws="none", proxy_headers=False, timeout_graceful_shutdown=3
        )
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int | None) -> socket.socket:
    """Take the port asked for; if none was, the usual one or else any that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(
            (host, DEFAULT_PORT if port is None else port), family=family
        )
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return _listen(host, 0)
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise OddlightError(
            f"cannot listen on {host}, port {port or DEFAULT_PORT}: {cause}"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
