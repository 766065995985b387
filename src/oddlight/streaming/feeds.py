"""What a stream takes in and gives out, and the versions of both that use files."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

import polars as pl

from oddlight import io

PUBLISHED_FILE = "published.jsonl"


class Rejected(NamedTuple):
    origin: str
    reason: str
    content: bytes | None = None  # None for a file, which stays where it is


@dataclass
class Batch:
    """Alerts that are taken in together. A feed with nothing to give yields empty ones."""

    rows: pl.DataFrame | None = None
    alerts: int = 0
    rejected: list[Rejected] = field(default_factory=list)
    offsets: dict[tuple[str, int], int] = field(default_factory=dict)
    sent: list[float] = field(default_factory=list)
    lag: int = 0


class Feed(Protocol):
    def batches(self) -> Iterator[Batch]: ...

    def acknowledge(self, batch: Batch) -> None:
        """Called once the batch is stored and its output delivered."""


class Outlet(Protocol):
    def deliver(self, messages: Sequence[tuple[str, str]]) -> bool:
        """Deliver each key and text. False if the stream was stopped before that was sure."""


class Replay:
    """Alerts from files."""

    def __init__(self, sources: list[io.Source], schemas: str | Path | None):
        self.sources, self.schemas = sources, schemas
        self.unread: dict[str, str] = {}
        self._reported = 0

    def batches(self) -> Iterator[Batch]:
        count = 0
        for rows in io.raw_batches(self.sources, unread=self.unread, schemas=self.schemas):
            if rows.height:
                count += rows.height
                alerts = rows["cutout_source"].count() if "cutout_source" in rows.columns else 0
                yield Batch(rows, alerts, self._new_faults())
        io.require_objects(count, unread=self.unread, dropped={}, name=self.sources[0].name)
        yield Batch(rejected=self._new_faults())

    def _new_faults(self) -> list[Rejected]:
        faults = [Rejected(*fault) for fault in list(self.unread.items())[self._reported :]]
        self._reported += len(faults)
        return faults

    def acknowledge(self, batch: Batch) -> None:
        """Files have no offsets: a second replay reads them again, and finds nothing new."""


class FileOutlet:
    """Messages as lines of a file in the run folder."""

    def __init__(self, path: Path):
        self.path = path

    def deliver(self, messages: Sequence[tuple[str, str]]) -> bool:
        append_lines(self.path, [text for _, text in messages])
        return True


def append_lines(path: Path, lines: Sequence[str]) -> None:
    """Add lines durably, first taking off any line that a crash or a full disk left unfinished."""
    with path.open("a+b") as file:
        start = file.seek(max(file.seek(0, os.SEEK_END) - (1 << 16), 0))
        file.truncate(start + file.read().rfind(b"\n") + 1)
        file.write("".join(f"{line}\n" for line in lines).encode())
        file.flush()
        os.fsync(file.fileno())
