"""A running stream: its claim on a folder, its loop, and stopping cleanly."""

import hashlib
import logging
import signal
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from oddlight.errors import OddlightError
from oddlight.execution.claims import work_folder
from oddlight.outputs import RUN_FILES, STREAM_FILES, ResultFolder
from oddlight.streaming.completion import HistoryCompleter
from oddlight.streaming.feeds import REJECTED_FOLDER, AlertBatch, Feed, FileFeed, Outlet
from oddlight.streaming.growing import GrowingRun
from oddlight.streaming.monitor import Monitor
from oddlight.streaming.processor import AlertProcessor
from oddlight.streaming.state import STATE_FILE, State

_POLL_EVERY = 0.05  # seconds, while an ending stream waits for the last histories

log = logging.getLogger("oddlight")


def check_folder(folder: Path, inputs: list[Path]) -> None:
    """Refuse a folder in which a stream would destroy an input, or another job's or user's file."""
    rejected = (folder / REJECTED_FOLDER).resolve()
    if (folder / STATE_FILE).is_file():  # its rejected messages may be replayed
        inputs = [path for path in inputs if not path.resolve().is_relative_to(rejected)]
    ResultFolder(folder, "stream").check((*RUN_FILES, *STREAM_FILES), inputs)


@dataclass
class StreamService:
    """Moves batches from a feed through a processor to an outlet.

    For each it stores, then delivers, then acknowledges: a crash between two steps repeats work,
    and never loses any.

    Attributes
    ----------
    processor : AlertProcessor
    outlet : Outlet
    monitor : Monitor
    completer : HistoryCompleter or None
    stop : threading.Event
        Once it is set, the stream ends after its batch.
    """

    processor: AlertProcessor
    outlet: Outlet
    monitor: Monitor
    completer: HistoryCompleter | None
    stop: threading.Event

    def prime(self, past: FileFeed) -> None:
        """Take in past light curves, unless these very files were taken in before."""
        state = self.processor.state
        paths = [source.path.resolve() for source in past.sources if source.path]
        files = repr([(path, path.stat().st_size, path.stat().st_mtime_ns) for path in paths])
        stamp = hashlib.sha256(files.encode()).hexdigest()
        if len(paths) == len(past.sources) and state.note("primed") == stamp:
            return
        count = 0
        for batch in past.batches():
            if self.stop.is_set():
                return
            if batch.rows is not None:
                self.processor.prime(batch.rows)
                count += batch.rows.height
        log.info(f"Primed the histories with {count:,} rows.")
        if not past.unread:
            state.set_note("primed", stamp)

    def run(self, feed: Feed) -> None:
        """Finish what an earlier start left, then take in `feed` until it ends or is stopped."""
        if not self._delivered():
            return
        for counts in self.processor.catch_up():
            self.monitor.record(counts)
            if not self._delivered() or self.stop.is_set():
                return
        for batch in feed.batches():
            if not self._take(batch, feed) or self.stop.is_set():
                return
            self._complete()
            self.processor.prune()
        while self.completer and not self.stop.is_set():
            if not self._complete() and not self.completer.is_busy:
                return
            self.stop.wait(_POLL_EVERY)

    def _take(self, batch: AlertBatch, feed: Feed | None = None) -> bool:
        counts = self.processor.take(batch)
        if not self._delivered():
            return False
        if feed is not None:
            feed.acknowledge(batch)
        self.monitor.record(counts, batch.sent, None if feed is None else batch.lag)
        self.processor.save()
        return True

    def _complete(self) -> bool:
        """Take in any histories that have arrived, and say whether there were some."""
        batch = self.completer.poll() if self.completer else None
        return batch is not None and self._take(batch)

    def _delivered(self) -> bool:
        if messages := self.processor.state.outbox():
            if not self.outlet.deliver(messages):
                return False
            self.processor.state.empty_outbox()
        return True


@contextmanager
def open_state(run: GrowingRun) -> Iterator[State]:
    """The state in a run's folder, held by this process alone. A failing disk ends in one line."""
    path = run.results.path / STATE_FILE
    with work_folder(run.results):
        is_new = not path.exists()
        try:
            with closing(State(path)) as state:
                try:
                    yield state
                except OddlightError:
                    run.close()
                    if is_new and state.is_empty():  # a refusal leaves nothing behind
                        state.close()
                        path.unlink()
                        run.discard()
                    raise
                finally:
                    run.close()
        except sqlite3.Error as error:
            raise OddlightError(f"{path}: {_storage_cause(error)}") from error
        except (OSError, pl.exceptions.ComputeError) as error:
            raise OddlightError(f"{path.parent}: {_storage_cause(error)}") from error


def _storage_cause(error: Exception) -> str:
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith("SQLITE_BUSY"):
        return "another process has this state open"
    if name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
        return f"not a stream's state, or a damaged one ({error})"
    cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
    return f"cannot be written ({cause}). No alert is lost: make room, and start the stream again"


@contextmanager
def stopping_on_signals(stop: threading.Event) -> Iterator[None]:
    """Let the first SIGTERM or SIGINT set `stop`. A second acts as usual."""
    on_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGTERM, signal.SIGINT) if on_main else ()
    usual = {number: signal.getsignal(number) for number in numbers}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def ask_to_stop(*_: object) -> None:
        restore()
        threading.Thread(target=stop.set).start()  # this thread may hold the event's lock

    for number in numbers:
        signal.signal(number, ask_to_stop)
    try:
        yield
    finally:
        restore()
