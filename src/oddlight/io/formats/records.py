"""JSON and JSON Lines, flat or nested, as frames."""

import json
from typing import Any

import numpy as np
import polars as pl

from oddlight.errors import OddlightError
from oddlight.io.formats.text import check_text
from oddlight.io.surveys import open_catalogs


def read_json(content: bytes, name: str) -> pl.DataFrame:
    """The records of a file. Its `name` serves to number light curves that have no ids."""
    check_text(content)
    text = content.decode("utf-8-sig")
    try:
        records = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
        records = [json.loads(line) for line in text.split("\n") if line.strip()]
    if open_catalogs.recognises(records):
        records = open_catalogs.records(records)
    elif isinstance(records, list) and records and all(isinstance(r, list) for r in records):
        # Lasair gives a list of points for each object that was asked for, and no names.
        lists = enumerate(records, start=1)
        named = len(records) > 1
        records = [{"points": r} | ({"name": f"{name}-{n}"} if named else {}) for n, r in lists]
    return _from_records(records)


def _from_records(records: Any) -> pl.DataFrame:
    """A frame for parsed JSON: a list of records, or one record."""
    records = [records] if isinstance(records, dict) else records
    if not isinstance(records, list) or not all(isinstance(each, dict) for each in records):
        raise OddlightError("the JSON holds neither a record nor a list of records")
    names = dict.fromkeys(name for record in records for name in record)
    return pl.DataFrame([_json_column(name, [r.get(name) for r in records]) for name in names])


def _json_column(name: str, values: list[Any]) -> pl.Series:
    """Build a column level by level, as Polars would take an inner type from the first value."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {dict}:
        fields = _from_records([value or {} for value in values])
        return fields.to_struct(name) if fields.width else pl.Series(name, [None] * len(values))
    if kinds == {list}:
        items = _json_column(name, [item for value in values for item in value or ()])
        lengths = [len(value or ()) for value in values]
        starts = np.cumsum(lengths) - lengths
        lists = [items.slice(start, length) for start, length in zip(starts, lengths, strict=True)]
        return pl.Series(name, lists)
    if kinds <= {int, float} and float in kinds:
        return pl.Series(name, [None if value is None else float(value) for value in values])
    if kinds == {bool}:
        return pl.Series(name, values)
    return pl.Series(name, [None if value is None else str(value) for value in values], pl.String)
