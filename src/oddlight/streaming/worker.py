"""A second process that decodes the next batch while the stream scores this one.

fastavro holds the interpreter's lock, so a thread would gain nothing. The process is not started
through `multiprocessing`, which would run the user's script again.
"""

import logging
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from logging.handlers import BufferingHandler
from typing import Any, Generic, TypeVar

from oddlight.errors import OddlightError

Result = TypeVar("Result")

_START = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    f"from {__name__} import serve; serve()"
)

log = logging.getLogger("oddlight")


class WorkerProcess(Generic[Result]):
    """Calls a function in another process, one call at a time. It ends when this process does.

    Parameters
    ----------
    function : callable
        It is pickled once, so it may keep what it learns between calls.
    """

    def __init__(self, function: Callable[..., Result]):
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"POLARS_MAX_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the stream to act on
        )
        self._send(sys.path)
        self._send(function)

    def submit(self, *arguments: Any) -> None:
        """Start a call. The last one's `result` must have been taken."""
        self._send(arguments)

    def result(self) -> Result:
        """Wait for the call, repeat what it logged, and return or raise what it did."""
        assert self._process.stdout is not None
        try:
            value, error, logged = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            raise OddlightError(
                f"the process that decodes alerts ended (status {self._process.wait()}). No alert "
                "is lost: start the stream again; with --threads 1 it needs no such process"
            ) from None
        for level, text in logged:
            log.log(level, text)
        if error is not None:
            raise error
        return value

    def _send(self, value: Any) -> None:
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):  # `result` reports it
            pickle.dump(value, self._process.stdin)
            self._process.stdin.flush()

    def close(self) -> None:
        """End the process, in the middle of a call if need be."""
        with suppress(BrokenPipeError), self._process:
            self._process.kill()


def serve() -> None:
    """The other process's loop."""
    requests, replies, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    log.addHandler(records := BufferingHandler(sys.maxsize))
    log.setLevel(logging.INFO)
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):  # the stream has gone
        function = pickle.load(requests)
        while True:
            arguments, value, error = pickle.load(requests), None, None
            try:
                value = function(*arguments)
            except Exception as raised:
                error = raised
            logged = [(record.levelno, record.getMessage()) for record in records.buffer]
            records.flush()
            pickle.dump((value, error, logged), replies)
            replies.flush()
