"""Verdicts, in a log that only grows: one JSON line per verdict or undo."""

import getpass
import json
import os
import threading
import uuid
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs
from filelock import FileLock

from oddlight.errors import OddlightError
from oddlight.files import write_spreadsheet
from oddlight.runs.store import FORMAT_VERSION

VERDICTS = ("outlier", "wrong class", "nothing special", "bogus")
MAX_TEXT = 10_000
_FIELDS = ("object_id", "verdict", "note", "who", "when")

Entry = dict[str, Any]


def read_spreadsheet(path: Path) -> pl.DataFrame:
    """Read back, as text, a CSV that `write_spreadsheet` wrote."""
    table = pl.read_csv(path, infer_schema=False, glob=False)
    return without_apostrophes(table)


def without_apostrophes(table: pl.DataFrame) -> pl.DataFrame:
    """Take off the apostrophes that kept a spreadsheet from running text."""
    return table.with_columns(cs.string().str.replace(r"^'([=+\-@\t\r])", "$1"))


def default_reviewer() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):  # containers often run under an id that has no name
        return "anonymous"


class Verdicts:
    """The verdicts on a run's objects. Any number of threads and processes may add to them.

    Each reviewer's latest verdict on an object stands; earlier ones stay in the log.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._entries: dict[str, Entry] = {}
        self._bytes_read = 0
        self._reading = threading.Lock()

    def __len__(self) -> int:
        return len(self.standing())

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return Verdicts, (self.path,)

    def add(
        self, object_id: str, verdict: str, *, note: str | None = None, who: str | None = None
    ) -> Entry:
        """Record a verdict, and return once it is on disk. `note=None` keeps an earlier note."""
        who = who or default_reviewer()
        if note is None:
            earlier = self._live(object_id, who)
            note = earlier[-1]["note"] if earlier else ""
        entry = _entry(object_id, verdict, note, who, datetime.now(UTC))
        self._append([entry])
        return entry

    def undo(self, object_id: str | None = None, *, who: str | None = None) -> Entry | None:
        """Take back a reviewer's last verdict (on `object_id`, if given), and return it."""
        earlier = self._live(object_id, who or default_reviewer())
        if not earlier:
            return None
        when = datetime.now(UTC).isoformat(timespec="milliseconds")
        self._append([{"id": uuid.uuid4().hex, "undoes": earlier[-1]["id"], "when": when}])
        return earlier[-1]

    def standing(self) -> list[Entry]:
        """Each reviewer's latest verdict on each object, oldest first."""
        live = self._live()
        latest = {(entry["object_id"], entry["who"]): entry for entry in live}
        return [entry for entry in live if latest[entry["object_id"], entry["who"]] is entry]

    def latest(self) -> dict[str, str]:
        """The most recent verdict on each object, by anyone."""
        return {entry["object_id"]: entry["verdict"] for entry in self.standing()}

    def table(self) -> pl.DataFrame:
        """The standing verdicts: `object_id`, `verdict`, `note`, `who` and `when` (UTC)."""
        return pl.DataFrame(self.standing(), schema=dict.fromkeys(_FIELDS, pl.String))

    def export(self, path: str | Path) -> None:
        """Write the standing verdicts as CSV."""
        if Path(path).suffix.lower() != ".csv":  # least of all the log itself
            raise OddlightError(f"{path}: verdicts are exported as CSV, so name a .csv file")
        write_spreadsheet(self.table(), Path(path))

    def merge(self, table: pl.DataFrame) -> int:
        """Add verdicts from another run's `table()`; returns how many were new.

        Only `object_id` and `verdict` are required. Merging the same table again adds nothing.
        """
        if missing := {"object_id", "verdict"}.difference(table.columns):
            raise OddlightError(f"verdicts need the column {min(missing)!r}")
        known = [entry for entry in self._read() if "verdict" in entry]
        seen = {tuple(entry[name] for name in _FIELDS[:n]) for entry in known for n in (4, 5)}
        new, reviewer = [], default_reviewer()
        rows = table.drop_nulls(["object_id", "verdict"]).cast(pl.String).iter_rows(named=True)
        for row in rows:
            note, who, when = row.get("note") or "", row.get("who") or reviewer, row.get("when")
            entry = _entry(row["object_id"], row["verdict"], note, who, _read_time(when))
            if tuple(entry[name] for name in _FIELDS[: 5 if when else 4]) not in seen:
                new.append(entry)
        self._append(new)
        return len(new)

    def _live(self, object_id: str | None = None, who: str | None = None) -> list[Entry]:
        """The verdicts that were not undone, oldest first."""
        entries = self._read()
        undone = {entry.get("undoes") for entry in entries}
        live = (
            entry
            for entry in entries
            if "verdict" in entry
            and entry["id"] not in undone
            and object_id in (None, entry["object_id"])
            and who in (None, entry["who"])
        )
        return sorted(live, key=lambda entry: entry["when"])

    def _read(self) -> list[Entry]:
        with self._reading:
            size = self.path.stat().st_size if self.path.exists() else 0
            if size < self._bytes_read:
                self._entries, self._bytes_read = {}, 0
            if size > self._bytes_read:
                with self.path.open("rb") as log:
                    log.seek(self._bytes_read)
                    for line in log:
                        self._take(line)
                        self._bytes_read += len(line) if line.endswith(b"\n") else 0
            return list(self._entries.values())

    def _take(self, line: bytes) -> None:
        try:
            entry = json.loads(line)
            version, key = entry["format_version"], entry["id"]
        except (ValueError, KeyError, TypeError):
            return  # cut short by a crash, so it was never confirmed
        if version > FORMAT_VERSION:
            raise OddlightError(f"{self.path}: format {version} needs a newer oddlight")
        self._entries[key] = entry

    def _append(self, entries: Iterable[Entry]) -> None:
        lines = "".join(json.dumps({"format_version": FORMAT_VERSION} | e) + "\n" for e in entries)
        lock = FileLock(self.path.with_name(f".{self.path.name}.lock"))
        with lock, self.path.open("a+b") as log:
            if log.seek(0, os.SEEK_END):
                log.seek(-1, os.SEEK_END)
                if log.read(1) != b"\n":
                    log.write(b"\n")
            log.write(lines.encode())
            log.flush()
            os.fsync(log.fileno())


def _entry(object_id: str, verdict: str, note: str, who: str, when: datetime) -> Entry:
    name = verdict.strip().lower().replace("_", " ").replace("-", " ")
    if name not in VERDICTS:
        raise OddlightError(f"{verdict!r} is not a verdict: use {', '.join(map(repr, VERDICTS))}")
    if max(len(note), len(who)) > MAX_TEXT:
        raise OddlightError(f"a note or a name may have at most {MAX_TEXT:,} characters")
    values = (object_id, name, note, who, when.isoformat(timespec="milliseconds"))
    return {"id": uuid.uuid4().hex, **dict(zip(_FIELDS, values, strict=True))}


def _read_time(text: str | None) -> datetime:
    try:
        when = datetime.fromisoformat(text) if text else datetime.now(UTC)
    except ValueError:
        raise OddlightError(f"{text!r} is not a time like 2026-03-01T14:30:00") from None
    return when.astimezone(UTC) if when.tzinfo else when.replace(tzinfo=UTC)
