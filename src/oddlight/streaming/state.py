"""What a stream must not forget, in SQLite: histories, offsets, and what it has published."""

import json
import sqlite3
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from oddlight.errors import OddlightError
from oddlight.io.cleaning.raw import RAW_SCHEMA, concat

FORMAT_VERSION = 1
STATE_FILE = "stream.sqlite"

_TABLES = """
CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE words (code INTEGER PRIMARY KEY, word TEXT NOT NULL UNIQUE);
CREATE TABLE histories (object_id TEXT PRIMARY KEY, rows BLOB NOT NULL);
CREATE TABLE alerted (object_id TEXT PRIMARY KEY, batch INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX alerted_by_batch ON alerted (batch);
CREATE TABLE offsets (topic TEXT, partition INTEGER, next INTEGER, PRIMARY KEY (topic, partition));
CREATE TABLE announced (object_id TEXT PRIMARY KEY, facts TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE outbox (serial INTEGER PRIMARY KEY, object_id TEXT NOT NULL, message TEXT NOT NULL);
"""

# A history is an array of these. The layout is part of the format: changing it needs a new version.
_FLOATS = (
    "mjd", "mag", "mag_err", "flux", "flux_err", "apparent_mag", "apparent_mag_err", "rb",
    "field_offset", "ra", "dec", "sgscore1", "alert_mjd",
)  # fmt: skip
_WORDS = ("band", "reference_id", "original_id", "cutout_source", "problem")  # codes in `words`
_SMALL = ("kind", "good", "sign", "time_system", "photometry", "retracted")
_ROW = np.dtype(
    [
        *((name, "<f8") for name in _FLOATS),
        ("source_id", "<i8"),
        *((name, "<i4") for name in _WORDS),
        *((name, "i1") for name in _SMALL),
    ]
)
_ABSENT = -128  # in the integer fields
_BLANK_VALUES = tuple(np.nan if name in _FLOATS else _ABSENT for name in _ROW.names or ())
_BLANK = np.array([_BLANK_VALUES], _ROW).view(np.uint8)
_AMONG = "IN (SELECT value FROM json_each(?))"


class State:
    """A stream's database. It admits one process, and one thread at a time."""

    def __init__(self, path: Path):
        self.path = path
        self._db = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            self._prepare()
        except BaseException:
            self._db.close()
            raise

    def _prepare(self) -> None:
        for setting in ("locking_mode=EXCLUSIVE", "page_size=16384"):
            self._db.execute(f"PRAGMA {setting}")
        version = self._db.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise OddlightError(
                f"{self.path}: state format {version} is newer than this oddlight reads "
                f"({FORMAT_VERSION}); upgrade oddlight"
            )
        if not version and self._db.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise OddlightError(f"{self.path}: it is a database, but not a stream's state")
        for setting in ("journal_mode=WAL", "synchronous=FULL", "journal_size_limit=67108864"):
            self._db.execute(f"PRAGMA {setting}")
        if not version:
            self._db.executescript(f"BEGIN; {_TABLES} PRAGMA user_version={FORMAT_VERSION}; COMMIT")
        with self.transaction():
            self.identity: str = self.note("identity") or uuid.uuid4().hex[:12]
            self.set_note("identity", self.identity)

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def is_empty(self) -> bool:
        return self._db.execute("SELECT 1 FROM histories").fetchone() is None

    def note(self, key: str, default: Any = None) -> Any:
        row = self._db.execute("SELECT value FROM notes WHERE key = ?", (key,)).fetchone()
        return default if row is None else json.loads(row[0])

    def set_note(self, key: str, value: Any) -> None:
        self._db.execute("REPLACE INTO notes VALUES (?, ?)", (key, json.dumps(value)))

    def _look_up(self, table: str, key: str, value: str, keys: Iterable[Any]) -> dict[Any, Any]:
        query = f"SELECT {key}, {value} FROM {table} WHERE {key} {_AMONG}"
        return dict(self._db.execute(query, (json.dumps(list(keys)),)))

    def histories(self, ids: Iterable[str]) -> dict[str, bytes]:
        """The packed rows of those objects that have any."""
        return self._look_up("histories", "object_id", "rows", ids)

    def store(self, histories: Mapping[str, bytes]) -> None:
        self._db.executemany("REPLACE INTO histories VALUES (?, ?)", histories.items())

    def pack(self, raw: pl.DataFrame) -> dict[str, bytes]:
        """Each object's history as bytes, from raw rows that are sorted by object."""
        packed = np.tile(_BLANK, raw.height).view(_ROW)
        for name in (name for name in _ROW.names or () if name in raw.columns):
            if name in _FLOATS:
                packed[name] = raw[name].fill_null(np.nan).to_numpy()
            else:
                values = self._codes(raw[name]) if name in _WORDS else raw[name].to_physical()
                packed[name] = values.cast(pl.Int64, strict=False).fill_null(_ABSENT).to_numpy()
        runs = raw["object_id"].rle().struct.unnest()
        ends = runs["len"].cum_sum()
        return {
            object_id: packed[end - count : end].tobytes()
            for object_id, count, end in zip(runs["value"], runs["len"], ends, strict=True)
        }

    def _codes(self, text: pl.Series) -> pl.Series:
        words = text.unique().drop_nulls().to_list()
        self._db.executemany("INSERT OR IGNORE INTO words (word) VALUES (?)", zip(words))
        codes = self._look_up("words", "word", "code", words)
        return text.replace_strict(codes, default=None, return_dtype=pl.Int32)

    def unpack(self, histories: Mapping[str, bytes]) -> pl.DataFrame:
        """The raw rows that `pack` was given."""
        packed = np.frombuffer(b"".join(histories.values()), _ROW)
        counts = [len(rows) // _ROW.itemsize for rows in histories.values()]
        ids = pl.Series("object_id", list(histories), pl.String)
        columns = [ids.gather(np.repeat(np.arange(len(ids)), counts))]
        for name in _ROW.names or ():
            values = np.ascontiguousarray(packed[name])
            absent = np.isnan(values) if name in _FLOATS else values == _ABSENT
            if absent.all():
                continue
            column = pl.Series(name, values)
            column = column.set(pl.Series(absent), None) if absent.any() else column
            if name in _WORDS:
                words = self._look_up("words", "code", "word", column.unique().drop_nulls())
                column = column.replace_strict(words, default=None, return_dtype=pl.String)
            elif isinstance(dtype := RAW_SCHEMA[name], pl.Enum):
                column = dtype.categories.cast(dtype).gather(column).alias(name)
            columns.append(column.cast(RAW_SCHEMA[name]))
        return concat([pl.DataFrame(columns)])

    def alerted(self, ids: Iterable[str]) -> set[str]:
        """Those of the objects that have had an alert, and so are in the run."""
        return set(self._look_up("alerted", "object_id", "batch", ids))

    def mark_alerted(self, ids: Iterable[str], batch: int) -> None:
        self._db.executemany("REPLACE INTO alerted VALUES (?, ?)", ((each, batch) for each in ids))

    def changed_since(self, batch: int, size: int) -> Iterator[list[str]]:
        """The objects that changed after `batch`, `size` at a time."""
        query = (
            "SELECT batch, object_id FROM alerted WHERE batch > ? AND (batch, object_id) > (?, ?) "
            "ORDER BY batch, object_id LIMIT ?"
        )
        last = (batch, "")
        while rows := self._db.execute(query, (batch, *last, size)).fetchall():
            yield [object_id for _, object_id in rows]
            last = rows[-1]

    def offsets(self) -> dict[tuple[str, int], int]:
        """For each topic and partition, the first offset that this state has not taken in."""
        return {(t, p): offset for t, p, offset in self._db.execute("SELECT * FROM offsets")}

    def advance(self, offsets: Mapping[tuple[str, int], int]) -> None:
        rows = ((*place, offset) for place, offset in offsets.items())
        self._db.executemany("REPLACE INTO offsets VALUES (?, ?, ?)", rows)

    def announced(self, ids: Iterable[str]) -> dict[str, dict[str, Any]]:
        found = self._look_up("announced", "object_id", "facts", ids)
        return {object_id: json.loads(facts) for object_id, facts in found.items()}

    def announce(self, object_id: str, facts: Mapping[str, Any], message: str) -> None:
        """Remember what is said of an object, and queue the message that says it."""
        self._db.execute("REPLACE INTO announced VALUES (?, ?)", (object_id, json.dumps(facts)))
        self._db.execute("INSERT INTO outbox VALUES (NULL, ?, ?)", (object_id, message))

    def outbox(self) -> list[tuple[str, str]]:
        """The object and the text of each message that is not yet known to be delivered."""
        return self._db.execute("SELECT object_id, message FROM outbox ORDER BY serial").fetchall()

    def empty_outbox(self) -> None:
        self._db.execute("DELETE FROM outbox")
