"""Avro records straight into columns.

A general decoder builds a Python object for each of an alert's thousands of fields, of which a
tenth are wanted. Here a writer schema is compiled once to a short program, and a kernel runs it
over the bytes, stepping over the other fields.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from oddlight.errors import OddlightError
from oddlight.io.cleaning.nested import RECORD, TRIGGERS, Records
from oddlight.io.surveys.dialects import ROLES, VOCABULARY, canonical
from oddlight.parallel import kernel

# An instruction is (operation, argument, cell to store into or -1, null branch or -1).
BOOLEAN, INTEGER, FLOAT, DOUBLE, BYTES, FIXED, UNION, JUMP, BEGIN, NEXT, ROW, STOP = range(12)
_PRIMITIVES = {
    "boolean": BOOLEAN,
    "int": INTEGER,
    "long": INTEGER,
    "enum": INTEGER,
    "float": FLOAT,
    "double": DOUBLE,
    "string": BYTES,
    "bytes": BYTES,
    "fixed": FIXED,
}
_NULL = np.iinfo(np.int64).min
_MAX_DEPTH = 16
_MAX_TEXT = 255  # ids, bands and status codes are far shorter
_MAX_INSTRUCTIONS = 100_000


class Program:
    """A writer schema, compiled. `groups` lists the wanted fields of each group of points."""

    def __init__(self, schema: dict[str, Any], named: dict[str, Any]):
        self.schema, self._named = schema, named
        self._code: list[list[int]] = []
        self.groups: dict[str, dict[str, int]] = {"": {}}  # "" is the alert itself
        for field in self._resolve(schema).get("fields", ()):
            self._top_field(field["name"], field["type"])
        self._emit(STOP)
        if not set(TRIGGERS).intersection(self.groups):
            raise OddlightError("it holds no ZTF or Rubin alert: no candidate or diaSource record")
        self.code = np.array(self._code, np.int64)
        self.width = 2 + max(map(len, self.groups.values()))  # group and record come first

    def _resolve(self, schema: Any) -> Any:
        if isinstance(schema, str):
            return self._named.get(schema) or {"type": schema}
        return schema

    def _emit(self, operation: int, argument: int = 0, cell: int = -1, null: int = -1) -> int:
        if len(self._code) > _MAX_INSTRUCTIONS:
            raise OddlightError("its schema is too large")
        self._code.append([operation, argument, cell, null])
        return len(self._code) - 1

    def _top_field(self, name: str, schema: Any) -> None:
        inner = self._resolve(schema)
        while isinstance(inner, list) or inner["type"] == "array":
            options = inner if isinstance(inner, list) else [inner["items"]]
            inner = self._resolve(next((o for o in options if o != "null"), "null"))
        fields = {canonical(field["name"]) for field in inner.get("fields", ())}
        if fields.intersection(ROLES["mjd"]):
            self.groups[name] = {}
            self._value(schema, 0, group=name)
        else:
            self._value(schema, 0, store=("", name) if name == "objectId" else None)

    def _value(
        self,
        schema: Any,
        depth: int,
        group: str | None = None,
        store: tuple[str, str] | None = None,
    ) -> None:
        """Emit code for one value: a point of `group`, a field to `store`, or one to step over."""
        if depth >= _MAX_DEPTH:
            raise OddlightError("its schema is nested too deeply")
        schema = self._resolve(schema)
        if isinstance(schema, list):
            self._union(schema, depth, group, store)
        elif schema["type"] in _PRIMITIVES:
            self._primitive(schema, store)
        elif schema["type"] in ("array", "map"):
            begin = self._emit(BEGIN, cell=depth)
            if schema["type"] == "map":
                self._emit(BYTES)
            self._value(schema.get("items", schema.get("values")), depth + 1, group)
            self._code[begin][1] = self._emit(NEXT, begin, depth) + 1
        elif schema["type"] != "null":
            if group is not None:
                self._emit(ROW, list(self.groups).index(group))
            for field in schema["fields"]:
                wanted = group is not None and canonical(field["name"]) in VOCABULARY
                place = (group or "", field["name"]) if wanted else None
                self._value(field["type"], depth + 1, store=place)

    def _primitive(self, schema: Any, store: tuple[str, str] | None, null: int = -1) -> None:
        operation, cell = _PRIMITIVES[schema["type"]], -1
        if store is not None and schema["type"] not in ("bytes", "fixed", "enum"):
            fields = self.groups[store[0]]
            if fields.setdefault(store[1], operation) == operation:
                cell = 2 + list(fields).index(store[1])
        is_outer = store is not None and store[0] == ""
        self._emit(operation, schema.get("size", int(is_outer)), cell, null)

    def _union(
        self, options: list[Any], depth: int, group: str | None, store: tuple[str, str] | None
    ) -> None:
        if len(options) == 2 and "null" in options:
            null = options.index("null")
            other = self._resolve(options[1 - null])
            if other["type"] in _PRIMITIVES:
                self._primitive(other, store, null)
                return
        self._emit(UNION, len(options))
        table, exits = [self._emit(JUMP) for _ in options], []
        for entry, option in zip(table, options, strict=True):
            self._code[entry][1] = len(self._code)
            self._value(option, depth + 1, group, store)
            exits.append(self._emit(JUMP))
        for jump in exits:
            self._code[jump][1] = len(self._code)

    def decode(self, blocks: Sequence[tuple[int, bytes]]) -> tuple[Records, np.ndarray, list[int]]:
        """Decode blocks, each a count of records and their bytes.

        Gives the records, each record's block, and the blocks that do not follow the schema.
        """
        data = np.frombuffer(b"".join(content for _, content in blocks), np.uint8)
        ends = np.cumsum([len(content) for _, content in blocks])
        counts = np.array([count for count, _ in blocks], np.int64)
        cells, sound = _run(self.code, data, ends, counts, self.width)
        frames = {
            name: self._frame(cells[cells[:, 0] == index], fields, data)
            for index, (name, fields) in enumerate(self.groups.items())
        }
        origin = np.repeat(np.arange(len(blocks)), counts * sound)
        return Records(frames.pop(""), frames), origin, np.flatnonzero(~sound).tolist()

    @staticmethod
    def _frame(cells: np.ndarray, fields: dict[str, int], data: np.ndarray) -> pl.DataFrame:
        columns = [pl.Series(RECORD, cells[:, 1].astype(np.uint32))]
        by_column: Iterable[np.ndarray] = np.ascontiguousarray(cells[:, 2:].T)
        for (name, operation), column in zip(fields.items(), by_column, strict=False):
            null = column == _NULL
            if operation in (FLOAT, DOUBLE):
                values = np.where(null, np.nan, column.view(np.float64))
                columns.append(pl.Series(name, values, nan_to_null=True))
                continue
            if operation == BYTES:
                letters = _gather_text(data, column)
                distinct, index = np.unique(
                    letters.view(f"S{letters.shape[1]}"), return_inverse=True
                )
                words = [word.decode(errors="replace") or None for word in distinct.tolist()]
                series = pl.Series(name, words, pl.String).gather(index.ravel())
            else:
                series = pl.Series(name, column)
                series = series.scatter(np.flatnonzero(null), None) if null.any() else series
            columns.append(series)
        return pl.DataFrame(columns)


@kernel(inline="always")
def _varint(data: np.ndarray, position: int, end: int) -> tuple[int, int]:
    """A zigzag integer and the position after it, which is past `end` if it does not fit."""
    value, shift = np.uint64(0), 0
    while position < end and shift < 64:
        byte = data[position]
        position += 1
        value |= np.uint64(byte & 0x7F) << np.uint64(shift)
        if byte < 0x80:
            return np.int64(value >> np.uint64(1)) ^ -np.int64(value & np.uint64(1)), position  # type: ignore[return-value]
        shift += 7
    return 0, end + 1


@kernel()
def _run(
    code: np.ndarray, data: np.ndarray, ends: np.ndarray, counts: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of cells (group, record, fields) for the sound blocks, and which blocks those are."""
    cells = np.empty((len(data) // 256 + 16, width), np.int64)
    sound = np.zeros(len(ends), np.bool_)
    rows = records = 0
    for block in range(len(ends)):
        start, end = ends[block - 1] if block else 0, ends[block]
        while True:
            filled = _run_block(code, data, start, end, counts[block], cells, rows, records)
            if filled != -2:
                break
            cells = np.concatenate((cells, np.empty_like(cells)))
        if filled >= 0:
            sound[block], rows, records = True, filled, records + counts[block]
    return cells[:rows], sound


@kernel()
def _run_block(
    code: np.ndarray,
    data: np.ndarray,
    position: int,
    end: int,
    count: int,
    cells: np.ndarray,
    rows: int,
    first_record: int,
) -> int:
    """The rows filled after this block; -1 if it is damaged, -2 if `cells` is too small."""
    remaining = np.zeros(_MAX_DEPTH, np.int64)
    bits = np.zeros(1, np.int64)
    as_bytes, as_float, as_double = (
        bits.view(np.uint8),
        bits.view(np.float32),
        bits.view(np.float64),
    )
    # Items of no bytes could otherwise repeat without end. A real point takes 20 bytes or more.
    items_left = end - position
    last_row = rows + (end - position) // 8 + 1
    for record in range(first_record, first_record + count):
        outer, step = rows, -1
        while True:
            operation, argument, cell, null = (
                (ROW, 0, -1, -1)
                if step < 0
                else (code[step, 0], code[step, 1], code[step, 2], code[step, 3])
            )
            step += 1
            if null >= 0:
                if position >= end or data[position] & 0xFD:
                    return -1
                position += 1
                if data[position - 1] >> 1 == null:
                    continue
            value = 0
            if operation in (FLOAT, DOUBLE):
                size = 4 if operation == FLOAT else 8
                if cell >= 0 and position + size <= end:
                    for index in range(size):
                        as_bytes[index] = data[position + index]
                    if operation == FLOAT:
                        as_double[0] = as_float[0]
                    value = 0 if bits[0] == _NULL else bits[0]  # negative zero has null's bits
                position += size
            elif operation == INTEGER:
                value, position = _varint(data, position, end)
            elif operation == BOOLEAN:
                value = data[position] if position < end else 0
                position += 1
            elif operation == BYTES:
                size, position = _varint(data, position, end)
                if not 0 <= size <= end - position or (cell >= 0 and size > _MAX_TEXT):
                    return -1
                value = position << 8 | size
                position += size
            elif operation == FIXED:
                position += argument
            elif operation == UNION:
                branch, position = _varint(data, position, end)
                if not 0 <= branch < argument:
                    return -1
                step = code[step + branch, 1]
            elif operation == JUMP:
                step = argument
            elif operation == BEGIN:
                size, position = _varint(data, position, end)
                if size < 0:  # a negative count is followed by the block's size in bytes
                    size = -size
                    _, position = _varint(data, position, end)
                if not 0 <= size <= items_left:
                    return -1
                items_left -= size
                remaining[cell] = size
                if size == 0:
                    step = argument
            elif operation == NEXT:
                remaining[cell] -= 1
                step = argument + (remaining[cell] > 0)
            elif operation == ROW:
                if rows >= last_row:
                    return -1
                if rows == len(cells):
                    return -2
                cells[rows] = _NULL
                cells[rows, 0], cells[rows, 1] = argument, record
                rows += 1
            else:
                break
            if position > end:
                return -1
            if operation < FIXED and cell >= 0:
                cells[outer if argument else rows - 1, cell] = value
    return rows if position == end else -1


@kernel()
def _gather_text(data: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The bytes of each string as a padded row; a null has none."""
    width = 1
    for place in places:
        width = max(width, place & 0xFF)
    letters = np.zeros((len(places), width), np.uint8)
    for row, place in enumerate(places):
        for index in range(place & 0xFF):
            letters[row, index] = data[(place >> 8) + index]
    return letters
