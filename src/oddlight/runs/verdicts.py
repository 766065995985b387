"""Verdicts, in a log that only grows: one JSON line per verdict or undo."""

import getpass
import json
import logging
import os
import threading
import uuid
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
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
EXPORT_HEADER = ",".join(_FIELDS).encode()

Entry = dict[str, Any]

log = logging.getLogger("oddlight")


def read_spreadsheet(path: Path) -> pl.DataFrame:
    """Read back, as text, a CSV that `write_spreadsheet` wrote."""
    table = pl.read_csv(path, infer_schema=False, glob=False)
    return without_apostrophes(table)


def without_apostrophes(table: pl.DataFrame) -> pl.DataFrame:
    """Take off the apostrophes that kept a spreadsheet from running text."""
    return table.with_columns(cs.string().str.replace(r"^'([=+\-@\t\r])", "$1"))


def default_reviewer() -> str:
    """The user's login name."""
    try:
        return getpass.getuser()
    except (OSError, KeyError):  # containers often run under an id that has no name
        return "anonymous"


class Verdicts:
    """The verdicts on a run's objects. Any number of threads and processes may add to them.

    Each reviewer's latest verdict on an object stands; earlier ones stay in the log.

    Parameters
    ----------
    path : Path
        The log, which the first verdict creates.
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
        self,
        object_id: str,
        verdict: str,
        *,
        note: str | None = None,
        who: str | None = None,
        entry_id: str | None = None,
    ) -> Entry:
        """Record a verdict, and return once it is on disk.

        Parameters
        ----------
        object_id : str
        verdict : {"outlier", "wrong class", "nothing special", "bogus"}
        note : str, optional
            By default the reviewer's earlier note on this object is kept.
        who : str, optional
            The reviewer; by default the login name.
        entry_id : str, optional
            A unique name for this entry, so that sending it twice records it once.

        Returns
        -------
        dict
            The entry: `id`, `object_id`, `verdict`, `note`, `who` and `when`.

        Raises
        ------
        OddlightError
            If the verdict is none of the four, or a text is over 10,000 characters long.
        """
        if entry_id in (recorded := self._read()):
            return recorded[entry_id]
        who = who or default_reviewer()
        if note is None:
            earlier = self.history(object_id, who)
            note = earlier[-1]["note"] if earlier else ""
        entry = _entry(object_id, verdict, note, who, datetime.now(UTC))
        entry["id"] = entry_id or entry["id"]
        self._append([entry])
        return entry

    def undo(self, object_id: str | None = None, *, who: str | None = None) -> Entry | None:
        """Take back a reviewer's last verdict (on `object_id`, if given), and return it."""
        earlier = self.history(object_id, who or default_reviewer())
        return self.retract(earlier[-1]["id"]) if earlier else None

    def retract(self, entry_id: str) -> Entry | None:
        """Take back the entry of this `id`, and return it; None if it was taken back already."""
        entry = next((entry for entry in self.history() if entry["id"] == entry_id), None)
        if entry:
            when = datetime.now(UTC).isoformat(timespec="milliseconds")
            self._append([{"id": uuid.uuid4().hex, "undoes": entry_id, "when": when}])
        return entry

    @property
    def revision(self) -> int:
        """A number that changes with every verdict and undo."""
        return self.path.stat().st_size if self.path.exists() else 0

    def standing(self) -> list[Entry]:
        """Each reviewer's latest verdict on each object, oldest first."""
        live = self.history()
        latest = {(entry["object_id"], entry["who"]): entry for entry in live}
        return [entry for entry in live if latest[entry["object_id"], entry["who"]] is entry]

    def latest(self) -> dict[str, str]:
        """The most recent verdict on each object, by anyone."""
        return {entry["object_id"]: entry["verdict"] for entry in self.standing()}

    def table(self) -> pl.DataFrame:
        """The standing verdicts: `object_id`, `verdict`, `note`, `who` and `when` (UTC)."""
        return pl.DataFrame(self.standing(), schema=dict.fromkeys(_FIELDS, pl.String))

    def check_export(self, path: str | Path) -> None:
        """Refuse a `path` that is no CSV file, or that holds anything but this log's verdicts."""
        path = Path(path)
        if path.suffix.lower() != ".csv":  # least of all the log itself
            raise OddlightError(f"{path}: verdicts are exported as CSV, so name a .csv file")
        if path.is_dir() or (path.exists() and path.stat().st_size and not self._exported(path)):
            raise OddlightError(
                f"{path}: would be overwritten, and is not an export of this run's verdicts; "
                "move it or choose another name"
            )

    def export(self, path: str | Path) -> None:
        """Write the standing verdicts as CSV. Only an earlier export of them is replaced."""
        self.check_export(path)
        write_spreadsheet(self.table(), Path(path))

    def merge(self, table: pl.DataFrame, *, who: str | None = None) -> int:
        """Add verdicts that were given elsewhere. Merging the same table again adds nothing.

        A verdict without a time counts as older than those that its object has here. Where a
        reviewer's two verdicts differ, the later stands, and a warning names the objects.

        Parameters
        ----------
        table : polars.DataFrame
            `object_id` and `verdict`, and optionally `note`, `who` and `when`.
        who : str, optional
            The reviewer of the rows that name none; by default the login name.

        Returns
        -------
        int
            How many verdicts were new.

        Raises
        ------
        OddlightError
            If a column is missing or a row cannot be read. Nothing is added then.
        """
        if missing := {"object_id", "verdict"}.difference(table.columns):
            raise OddlightError(f"verdicts need the column {min(missing)!r}")
        seen = {_values(entry)[:n] for entry in self._given() for n in (4, 5)}
        first = {entry["object_id"]: entry["when"] for entry in reversed(self.history())}
        now, new = datetime.now(UTC), []
        rows = table.drop_nulls(["object_id", "verdict"]).cast(pl.String).iter_rows(named=True)
        for row in rows:
            if dated := row.get("when"):
                when = _read_time(dated)
            elif row["object_id"] in first:
                when = _read_time(first[row["object_id"]]) - timedelta(milliseconds=1)
            else:
                when = now
            reviewer = row.get("who") or who or default_reviewer()
            entry = _entry(row["object_id"], row["verdict"], row.get("note") or "", reviewer, when)
            if _values(entry)[: 5 if dated else 4] not in seen:
                new.append(entry)
        _warn_of_conflicts(self.standing(), new)
        self._append(new)
        return len(new)

    def history(self, object_id: str | None = None, who: str | None = None) -> list[Entry]:
        """The verdicts that were not undone, oldest first: all, or of one object or reviewer."""
        entries = self._read().values()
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

    def _given(self) -> list[Entry]:
        """Every verdict in the log, undone or not."""
        return [entry for entry in self._read().values() if "verdict" in entry]

    def _exported(self, path: Path) -> bool:
        with path.open("rb") as file:
            if file.readline(100).strip() != EXPORT_HEADER:
                return False
        try:
            rows = read_spreadsheet(path).fill_null("").rows()
        except pl.exceptions.PolarsError:
            return False
        given = pl.DataFrame(self._given(), schema=dict.fromkeys(_FIELDS, pl.String))
        return set(rows) <= set(without_apostrophes(given).rows())

    def _read(self) -> dict[str, Entry]:
        with self._reading:
            size = self.revision
            if size < self._bytes_read:
                self._entries, self._bytes_read = {}, 0
            if size > self._bytes_read:
                with self.path.open("rb") as file:
                    file.seek(self._bytes_read)
                    for line in file:
                        self._take(line)
                        self._bytes_read += len(line) if line.endswith(b"\n") else 0
            return dict(self._entries)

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
        with lock, self.path.open("a+b") as file:
            if file.seek(0, os.SEEK_END):
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":
                    file.write(b"\n")
            file.write(lines.encode())
            file.flush()
            os.fsync(file.fileno())


def _entry(object_id: str, verdict: str, note: str, who: str, when: datetime) -> Entry:
    name = verdict.strip().lower().replace("_", " ").replace("-", " ")
    if name not in VERDICTS:
        raise OddlightError(f"{verdict!r} is not a verdict: use {', '.join(map(repr, VERDICTS))}")
    if max(len(note), len(who)) > MAX_TEXT:
        raise OddlightError(f"a note or a name may have at most {MAX_TEXT:,} characters")
    values = (object_id, name, note, who, when.isoformat(timespec="milliseconds"))
    return {"id": uuid.uuid4().hex, **dict(zip(_FIELDS, values, strict=True))}


def _values(entry: Entry) -> tuple[str, ...]:
    return tuple(entry[name] for name in _FIELDS)


def _warn_of_conflicts(standing: list[Entry], new: list[Entry]) -> None:
    here = {(entry["object_id"], entry["who"]): entry for entry in standing}
    conflicts: dict[str, list[str]] = {}
    for entry in new:
        old = here.get((entry["object_id"], entry["who"]), entry)
        if _values(old)[:3] != _values(entry)[:3]:
            winner = "later one, carried over," if entry["when"] >= old["when"] else "one here"
            conflicts.setdefault(winner, []).append(entry["object_id"])
    for winner, ids in conflicts.items():
        named = ", ".join(ids[:5]) + (f" and {len(ids) - 5:,} more" if len(ids) > 5 else "")
        log.warning("A reviewer's verdicts differ on %s; the %s stands", named, winner)


def _read_time(text: str) -> datetime:
    try:
        when = datetime.fromisoformat(text)
    except ValueError:
        raise OddlightError(f"{text!r} is not a time like 2026-03-01T14:30:00") from None
    return when.astimezone(UTC) if when.tzinfo else when.replace(tzinfo=UTC)
