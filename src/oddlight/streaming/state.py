"""What a stream must not forget, in SQLite: histories, offsets, and what it has published."""

import json
import sqlite3
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from oddlight.errors import OddlightError
from oddlight.io.cleaning.raw import concat
from oddlight.streaming import packing

STATE_FILE = "stream.sqlite"

# Each script brings a state to the next format. A new state runs them all.
_MIGRATIONS = (
    """
    CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE words (code INTEGER PRIMARY KEY, word TEXT NOT NULL UNIQUE);
    CREATE TABLE histories (object_id TEXT PRIMARY KEY, rows BLOB NOT NULL);
    CREATE TABLE alerted (object_id TEXT PRIMARY KEY, batch INTEGER NOT NULL) WITHOUT ROWID;
    CREATE INDEX alerted_by_batch ON alerted (batch);
    CREATE TABLE offsets (
        topic TEXT, partition INTEGER, next INTEGER, PRIMARY KEY (topic, partition)
    );
    CREATE TABLE announced (object_id TEXT PRIMARY KEY, facts TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE outbox (
        serial INTEGER PRIMARY KEY, object_id TEXT NOT NULL, message TEXT NOT NULL
    );
    """,
    """
    ALTER TABLE histories ADD COLUMN layout INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE alerted ADD COLUMN last_mjd REAL;
    CREATE TABLE completions (object_id TEXT PRIMARY KEY, done INTEGER NOT NULL) WITHOUT ROWID;
    """,
)
FORMAT_VERSION = len(_MIGRATIONS)
_AMONG = "IN (SELECT value FROM json_each(?))"

History = tuple[int, bytes]  # the number of its layout, and its records


class State:
    """A stream's database. It admits one process, and one thread at a time.

    Parameters
    ----------
    path : Path
        The file. It is made if it does not exist, and migrated if it is of an earlier format.

    Raises
    ------
    OddlightError
        If it is another program's database, or of a later format.
    sqlite3.Error
        If it is in use or damaged.
    """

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
        if steps := "".join(_MIGRATIONS[version:]):
            self._db.executescript(f"BEGIN; {steps} PRAGMA user_version={FORMAT_VERSION}; COMMIT")
        with self.transaction():
            self.identity: str = self.note("identity") or uuid.uuid4().hex[:12]
            self.set_note("identity", self.identity)

    def close(self) -> None:
        """Release the file."""
        self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Store all of the block's changes durably, or none if it raises."""
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def is_empty(self) -> bool:
        """Whether it has neither a history nor a place in a topic."""
        query = "SELECT 1 FROM histories UNION ALL SELECT 1 FROM offsets"
        return self._db.execute(query).fetchone() is None

    def note(self, key: str, default: Any = None) -> Any:
        """A value that `set_note` stored."""
        row = self._db.execute("SELECT value FROM notes WHERE key = ?", (key,)).fetchone()
        return default if row is None else json.loads(row[0])

    def set_note(self, key: str, value: Any) -> None:
        """Store any JSON value."""
        self._db.execute("REPLACE INTO notes VALUES (?, ?)", (key, json.dumps(value)))

    def count(self, key: str, counts: Mapping[str, int]) -> None:
        """Add to the counts in a note."""
        self.set_note(key, Counter(self.note(key, {})) + Counter(counts))

    def _rows(self, query: str, keys: Iterable[Any]) -> sqlite3.Cursor:
        return self._db.execute(f"{query} {_AMONG}", (json.dumps(list(keys)),))

    def histories(self, ids: Iterable[str]) -> dict[str, History]:
        """The packed rows of those objects that have any."""
        found = self._rows("SELECT object_id, layout, rows FROM histories WHERE object_id", ids)
        return {object_id: (layout, rows) for object_id, layout, rows in found}

    def store(self, histories: Mapping[str, History]) -> None:
        """Replace the objects' histories."""
        rows = ((object_id, rows, layout) for object_id, (layout, rows) in histories.items())
        self._db.executemany("REPLACE INTO histories VALUES (?, ?, ?)", rows)

    def pack(self, raw: pl.DataFrame) -> dict[str, History]:
        """Each object's history, from raw rows that are sorted by object.

        The layout has every column that the stream has seen, so that equal rows pack equally.
        """
        layouts = self.note("layouts", [])
        layout = packing.layout_for([*(layouts[-1] if layouts else ()), *raw.columns])
        if layouts[-1:] != [layout]:
            layouts.append(layout)
            self.set_note("layouts", layouts)
        packed = packing.pack(raw, layout, self._codes)
        return {object_id: (len(layouts), rows) for object_id, rows in packed.items()}

    def unpack(self, histories: Mapping[str, History]) -> pl.DataFrame:
        """The raw rows that `pack` was given."""
        layouts = [packing.FIRST_LAYOUT, *self.note("layouts", [])]
        alike: dict[int, dict[str, bytes]] = defaultdict(dict)
        for object_id, (layout, rows) in histories.items():
            alike[layout][object_id] = rows
        return concat(packing.unpack(some, layouts[n], self._words) for n, some in alike.items())

    def _codes(self, text: pl.Series) -> pl.Series:
        words = text.unique().drop_nulls().to_list()
        self._db.executemany("INSERT OR IGNORE INTO words (word) VALUES (?)", zip(words))
        codes = dict(self._rows("SELECT word, code FROM words WHERE word", words))
        return text.replace_strict(codes, default=None, return_dtype=pl.Int32)

    def _words(self, codes: pl.Series) -> pl.Series:
        used = codes.unique().drop_nulls()
        words = dict(self._rows("SELECT code, word FROM words WHERE code", used))
        return codes.replace_strict(words, default=None, return_dtype=pl.String)

    def alerted(self, ids: Iterable[str]) -> set[str]:
        """Those of the objects that have had an alert, and so are in the run."""
        return {row[0] for row in self._rows("SELECT object_id FROM alerted WHERE object_id", ids)}

    def mark_alerted(self, last_mjds: Mapping[str, float | None], batch: int) -> None:
        """Record that objects changed in `batch`, each with the date of its latest point."""
        rows = ((object_id, batch, mjd) for object_id, mjd in last_mjds.items())
        self._db.executemany("REPLACE INTO alerted VALUES (?, ?, ?)", rows)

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

    def forget(self, *, before: float, today: float, keep: Iterable[str]) -> int:
        """Delete the alerted objects whose latest point is `before` this MJD, and count them.

        Objects that were ever published stay, as do those in `keep`. One without a date, which
        has no points or comes from format 1, is dated `today`.
        """
        self._db.execute("UPDATE alerted SET last_mjd = ? WHERE last_mjd IS NULL", (today,))
        expired = (
            f"SELECT object_id FROM alerted WHERE last_mjd < ? AND object_id NOT {_AMONG} "
            "AND object_id NOT IN (SELECT object_id FROM announced)"
        )
        for table in ("histories", "completions", "alerted"):
            query = f"DELETE FROM {table} WHERE object_id IN ({expired})"
            deleted = self._db.execute(query, (before, json.dumps(list(keep)))).rowcount
        return deleted

    def offsets(self) -> dict[tuple[str, int], int]:
        """For each topic and partition, the first offset that this state has not taken in."""
        return {(t, p): offset for t, p, offset in self._db.execute("SELECT * FROM offsets")}

    def advance(self, offsets: Mapping[tuple[str, int], int]) -> None:
        """Replace some of the `offsets`."""
        rows = ((*place, offset) for place, offset in offsets.items())
        self._db.executemany("REPLACE INTO offsets VALUES (?, ?, ?)", rows)

    def announced(self, ids: Iterable[str]) -> dict[str, dict[str, Any]]:
        """The facts last published, for those of the objects that have been."""
        found = self._rows("SELECT object_id, facts FROM announced WHERE object_id", ids)
        return {object_id: json.loads(facts) for object_id, facts in found}

    def announce(self, object_id: str, facts: Mapping[str, Any], message: str) -> None:
        """Remember what is said of an object, and queue the message that says it."""
        self._db.execute("REPLACE INTO announced VALUES (?, ?)", (object_id, json.dumps(facts)))
        self._db.execute("INSERT INTO outbox VALUES (NULL, ?, ?)", (object_id, message))

    def outbox(self) -> list[tuple[str, str]]:
        """The object and the text of each message that is not yet known to be delivered."""
        return self._db.execute("SELECT object_id, message FROM outbox ORDER BY serial").fetchall()

    def empty_outbox(self) -> None:
        """Record that the queued messages are delivered."""
        self._db.execute("DELETE FROM outbox")

    def want_completion(self, ids: Iterable[str]) -> None:
        """Queue objects for their history to be completed. Each is queued once only."""
        self._db.executemany("INSERT OR IGNORE INTO completions VALUES (?, 0)", zip(ids))

    def incomplete(self) -> list[str]:
        """The objects that are queued."""
        query = "SELECT object_id FROM completions WHERE NOT done"
        return [row[0] for row in self._db.execute(query)]

    def mark_completed(self, ids: Iterable[str]) -> None:
        """Take objects off that queue for good."""
        self._rows("UPDATE completions SET done = 1 WHERE object_id", ids)
