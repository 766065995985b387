"""What a stream takes in and gives out, and the versions of both that use files."""

import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

import polars as pl

from oddlight import io
from oddlight.files import replacing
from oddlight.io.sources import format_of
from oddlight.io.surveys.dialects import added_dialects
from oddlight.io.surveys.packets import Alert
from oddlight.parallel import thread_count
from oddlight.streaming.worker import WorkerProcess

PUBLISHED_FILE = "published.jsonl"
REJECTED_FOLDER = "rejected"
REJECTED_FILE = "rejected.jsonl"
CUTOUTS_FOLDER = "cutouts"
WORKER_BYTES = 100 << 20  # of alert files; fewer are read sooner than a process starts
_LONGEST_LINE = 1 << 20  # bytes; a message has a few thousand

log = logging.getLogger("oddlight")


class Rejected(NamedTuple):
    """A message or a file that could not be decoded. A file has no `content`: it stays put."""

    origin: str
    reason: str
    content: bytes | None = None


def _no_alerts(_ids: set[str]) -> Iterable[Alert]:
    return ()


@dataclass
class AlertBatch:
    """Alerts that are taken in together. A feed with nothing to give yields empty ones.

    Attributes
    ----------
    rows : polars.DataFrame or None
        Raw rows.
    alerts : int
        How many alerts they come from.
    rejected : list of Rejected
    pictured : callable
        For some ids, their latest alerts with images, if those could not be found again later.
    offsets : dict of (str, int) to int
        By topic and partition, the offset after the batch.
    sent : list of float
        The messages' timestamps, in Unix seconds.
    lag : int
        Messages that are still waiting.
    completed : list of str
        The objects whose archived histories the rows hold, if they have any.
    """

    rows: pl.DataFrame | None = None
    alerts: int = 0
    rejected: list[Rejected] = field(default_factory=list)
    pictured: Callable[[set[str]], Iterable[Alert]] = _no_alerts
    offsets: dict[tuple[str, int], int] = field(default_factory=dict)
    sent: list[float] = field(default_factory=list)
    lag: int = 0
    completed: list[str] = field(default_factory=list)


class Feed(Protocol):
    """A source of alerts."""

    def batches(self) -> Iterator[AlertBatch]:
        """The alerts, until there are no more or the stream is stopped."""

    def acknowledge(self, batch: AlertBatch) -> None:
        """Called once the batch is stored and its output delivered."""


class Outlet(Protocol):
    """Where candidates are published."""

    def deliver(self, messages: Sequence[tuple[str, str]]) -> bool:
        """Deliver each key and text. False if the stream was stopped before that was sure."""


@dataclass
class FileFeed:
    """Alerts or light curves from files.

    Attributes
    ----------
    sources : list of Source
    schemas, columns
        As for `oddlight.read`.
    unread : dict of str to str
        The files that have failed so far, with the cause.
    """

    sources: list[io.Source]
    schemas: str | Path | None
    columns: Mapping[str, str] | None
    unread: dict[str, str] = field(default_factory=dict)
    _reported: int = 0
    _reading: Iterator[AlertBatch] | None = None

    def batches(self) -> Iterator[AlertBatch]:
        """The files' rows. Raises `OddlightError` at the end if there were none."""
        size = sum(each.size for each in self.sources if format_of(each.name) in ("avro", "tar"))
        if size < WORKER_BYTES or thread_count() < 2 or added_dialects():
            yield from self._read()
            return
        with closing(WorkerProcess(self._next)) as worker:
            worker.submit()
            while (batch := worker.result()) is not None:
                worker.submit()
                self.unread |= {fault.origin: fault.reason for fault in batch.rejected}
                yield batch

    def _next(self) -> AlertBatch | None:
        self._reading = self._reading or self._read()
        return next(self._reading, None)

    def _read(self) -> Iterator[AlertBatch]:
        count = 0
        for rows in io.raw_batches(
            self.sources, columns=self.columns, unread=self.unread, schemas=self.schemas
        ):
            if rows.height:
                count += rows.height
                alerts = rows["cutout_source"].count() if "cutout_source" in rows.columns else 0
                yield AlertBatch(rows, alerts, self._new_faults())
        io.require_objects(count, unread=self.unread, dropped={}, name=self.sources[0].name)
        yield AlertBatch(rejected=self._new_faults())

    def _new_faults(self) -> list[Rejected]:
        faults = [Rejected(*fault) for fault in list(self.unread.items())[self._reported :]]
        self._reported += len(faults)
        return faults

    def acknowledge(self, batch: AlertBatch) -> None:
        """Files have no offsets: a second replay reads them again, and finds nothing new."""


@dataclass
class FileOutlet:
    """Messages as the lines of the file at `path`."""

    path: Path

    def deliver(self, messages: Sequence[tuple[str, str]]) -> bool:
        """Append the texts durably."""
        append_lines(self.path, [text for _, text in messages])
        return True


def set_aside(run_folder: Path, rejected: Sequence[Rejected]) -> None:
    """Keep undecodable messages in a form that `--replay` takes, and list them with reasons."""
    if not rejected:
        return
    for origin, _, content in rejected:
        if content is not None:
            path = run_folder / REJECTED_FOLDER / f"{origin}.avro"
            with replacing(path) as scratch, scratch.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
    lines = [json.dumps({"origin": each.origin, "reason": each.reason}) for each in rejected]
    append_lines(run_folder / REJECTED_FILE, lines)
    log.warning("Set aside %d, such as %s: %s", len(rejected), *rejected[0][:2])


def append_lines(path: Path, lines: Sequence[str]) -> None:
    """Add lines durably, first taking off any line that a crash or a full disk left unfinished."""
    with path.open("a+b") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 1, 0))
        if file.read() not in (b"", b"\n"):
            start = file.seek(max(size - _LONGEST_LINE, 0))
            file.truncate(start + file.read().rfind(b"\n") + 1)
        file.write("".join(f"{line}\n" for line in lines).encode())
        file.flush()
        os.fsync(file.fileno())
