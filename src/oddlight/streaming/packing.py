"""Histories as bytes: an array of fixed-size records, whose layout is stored beside it."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from oddlight.fields import FIELDS
from oddlight.io.cleaning.raw import RAW_SCHEMA

# By column, how it is stored: a key of `_STORAGE`, or the categories that its codes stand for.
Layout = dict[str, Any]
Translate = Callable[[pl.Series], pl.Series]

_STORAGE = {"float": "<f8", "integer": "<i8", "word": "<i4", "small": "i1"}
_ABSENT = -128  # in every integer field

# The one layout of format 1, in its order.
FIRST_LAYOUT: Layout = {
    **dict.fromkeys(("mjd", "mag", "mag_err", "flux", "flux_err", "apparent_mag"), "float"),
    **dict.fromkeys(("apparent_mag_err", "rb", "field_offset", "ra", "dec"), "float"),
    **dict.fromkeys(("sgscore1", "alert_mjd"), "float"),
    "source_id": "integer",
    **dict.fromkeys(("band", "reference_id", "original_id", "cutout_source", "problem"), "word"),
    "kind": ["detection", "forced", "limit"],
    "good": "small",
    "sign": "small",
    "time_system": ["observer", "observer-tai", "heliocentric", "barycentric"],
    "photometry": ["difference", "apparent", "both"],
    "retracted": "small",
}


def layout_for(columns: Iterable[str]) -> Layout:
    """The layout that holds these columns of raw rows."""

    def storage(name: str, dtype: pl.DataType) -> Any:
        if isinstance(dtype, pl.Enum):
            return dtype.categories.to_list()
        if dtype == pl.String:  # every point has a source id of its own, and it is a number
            return "integer" if name == "source_id" else "word"
        if dtype.is_float():
            return "float"
        return "small" if dtype in (pl.Boolean, pl.Int8) else "integer"

    wanted = set(columns) - {"object_id"}
    return {name: storage(name, dtype) for name, dtype in RAW_SCHEMA.items() if name in wanted}


def _record(layout: Layout) -> np.dtype:
    return np.dtype([(n, "i1" if isinstance(s, list) else _STORAGE[s]) for n, s in layout.items()])


def pack(raw: pl.DataFrame, layout: Layout, codes: Translate) -> dict[str, bytes]:
    """Each object's history, from raw rows that are sorted by object.

    `layout` is one that `layout_for` gave, and `codes` numbers the words of a text column.
    """
    record = _record(layout)
    blank = np.array([tuple(np.nan if s == "float" else _ABSENT for s in layout.values())], record)
    packed = np.tile(blank.view(np.uint8), raw.height).view(record)
    for name in layout.keys() & set(raw.columns):
        if layout[name] == "float":
            packed[name] = raw[name].to_numpy()
        else:
            values = codes(raw[name]) if layout[name] == "word" else raw[name].to_physical()
            packed[name] = values.cast(pl.Int64, strict=False).fill_null(_ABSENT).to_numpy()
    runs = raw["object_id"].rle().struct.unnest()
    ends = runs["len"].cum_sum()
    return {
        object_id: packed[end - count : end].tobytes()
        for object_id, count, end in zip(runs["value"], runs["len"], ends, strict=True)
    }


def unpack(histories: Mapping[str, bytes], layout: Layout, words: Translate) -> pl.DataFrame:
    """The raw rows that `pack` was given, less any column of the points that is all null."""
    record = _record(layout)
    packed = np.frombuffer(b"".join(histories.values()), record)
    counts = [len(rows) // record.itemsize for rows in histories.values()]
    ids = pl.Series("object_id", list(histories), pl.String)
    columns = [ids.gather(np.repeat(np.arange(len(ids)), counts))]
    for name, storage in layout.items():
        values = np.ascontiguousarray(packed[name])
        absent = np.isnan(values) if storage == "float" else values == _ABSENT
        if absent.all():
            if name in FIELDS and layout != FIRST_LAYOUT:  # the scores have it, as those of find do
                columns.append(pl.Series(name, dtype=RAW_SCHEMA[name]).clear(len(packed)))
            continue
        column = pl.Series(name, values, nan_to_null=True)
        if storage != "float" and absent.any():
            column = column.set(pl.Series(absent), None)
        if isinstance(storage, list):
            column = pl.Series(name, storage, RAW_SCHEMA[name]).gather(column)
        columns.append((words(column) if storage == "word" else column).cast(RAW_SCHEMA[name]))
    return pl.DataFrame(columns)
