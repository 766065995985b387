"""Files of each table format, as frames of bounded size."""

import io
import json
import warnings
from collections.abc import Iterator, Set
from typing import Any
from urllib.parse import unquote

import numpy as np
import polars as pl

from oddlight.errors import OddlightError
from oddlight.io.dialects import ROLES, VOCABULARY, canonical
from oddlight.io.frames import from_astropy
from oddlight.io.limits import BATCH_BYTES, BATCH_ROWS, MIB
from oddlight.io.sources import Document, check_expansion
from oddlight.io.text import read_text

# A file's first bytes outrank its name.
_SIGNATURES = {
    b"PAR1": "parquet",
    b"Obj\x01": "avro",
    b"SIMPLE  =": "fits",
    b"ARROW1": "arrow",
    b"# %ECSV": "ascii.ecsv",
    b"<?xml": "votable",
    b"<VOTABLE": "votable",
    b"\\": "ascii.ipac",
    b"PK\x03\x04": "workbook",
}


def detect_format(document: Document, start: bytes) -> str:
    if not start:
        raise OddlightError("the file is empty")
    for signature, name in _SIGNATURES.items():
        if start.startswith(signature):
            return name
    if start.startswith(b"|") and document.name.lower().endswith((".tbl", ".ipac")):
        return "ascii.ipac"
    return document.format or "text"


def load(
    document: Document, chosen: Set[str], *, points_only: bool, peek: bool = False
) -> Iterator[pl.DataFrame]:
    """The frames of a file.

    With `points_only`, columns that say nothing of points may be left out. With `peek` the frames
    are small, for a caller that wants only the first.
    """
    batch_bytes = MIB if peek else BATCH_BYTES
    with document.open() as stream:
        form = detect_format(document, stream.peek(16)[:16])
        if form == "text":
            yield from read_text(stream, document.parts[-1], chosen, batch_bytes)
            return
    if form == "parquet":
        yield from _parquet(document, chosen if points_only else None, batch_bytes)
    elif form == "arrow":
        yield from slices(pl.read_ipc(document.read()))
    elif form == "json":
        yield _json(document.read())
    elif form in ("fits", "votable", "ascii.ecsv", "ascii.ipac"):
        table = astropy_table(document, form)
        step = max(1, min(BATCH_ROWS, batch_bytes // max(table.dtype.itemsize, 1)))
        for start in range(0, max(len(table), 1), step):
            yield from_astropy(table[start : start + step])
    elif form == "workbook":
        raise OddlightError("it is a workbook or an archive; save the table as CSV")
    else:
        raise OddlightError(f"it is {'Avro' if form == 'avro' else 'an archive'}, not a table")


def slices(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    step = _rows_per_batch(frame.height, int(frame.estimated_size()) // 4)
    for start in range(0, max(frame.height, 1), step):
        yield frame.slice(start, step)


def _rows_per_batch(rows: int, size: int) -> int:
    return max(1, min(BATCH_ROWS, rows * BATCH_BYTES // max(size, 1)))


def _parquet(
    document: Document, chosen: Set[str] | None, batch_bytes: int
) -> Iterator[pl.DataFrame]:
    source = document.seekable()
    if isinstance(source, str):
        with document.open() as stream:
            size = stream.seek(0, io.SEEK_END)
    else:
        size = len(source.getvalue())
    scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
    schema = scan.collect_schema()
    folders = (part.split("=", 1) for part in document.parts[:-1] if "=" in part)
    scan = scan.with_columns(
        pl.lit(unquote(value)).alias(key)
        for key, value in dict(folders).items()  # a Hive partition, such as band=g/
        if key not in schema and canonical(key) in (*ROLES["object_id"], *ROLES["band"])
    )
    if chosen is not None:
        scan = scan.select(_point_columns(scan.collect_schema(), chosen))
    rows = scan.select(pl.len()).collect().item()
    check_expansion(8 * rows, size)
    step = _rows_per_batch(rows, size * BATCH_BYTES // batch_bytes)
    for start in range(0, max(rows, 1), step):
        yield scan.slice(start, step).collect()


def _point_columns(schema: pl.Schema, chosen: Set[str]) -> list[str]:
    """Leave out images, and the unknown columns of a table whose points are recognised."""
    known = VOCABULARY.union(map(canonical, chosen))
    names = set(map(canonical, schema))
    is_clear = all(
        names.intersection(ROLES[role]) for role in ("object_id", "mjd", "mag", "mag_err")
    )
    return [
        name
        for name, dtype in schema.items()
        if not (name.startswith("cutout") and dtype != pl.String)
        and (not is_clear or dtype.is_nested() or canonical(name) in known)
    ]


def _json(content: bytes) -> pl.DataFrame:
    text = content.decode("utf-8-sig")
    try:
        records = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
        records = [json.loads(line) for line in text.split("\n") if line.strip()]
    return from_records(records)


def from_records(records: Any) -> pl.DataFrame:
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
        fields = from_records([value or {} for value in values])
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


def astropy_table(document: Document, form: str) -> Any:
    from astropy.table import Table

    source: Any = document.seekable()
    options: dict[str, Any] = {}
    if form == "fits":
        options = {"memmap": isinstance(source, str), "unit_parse_strict": "silent"}
    elif form == "votable":
        options = {"use_names_over_ids": True}
    else:
        source, options = document.read().decode().splitlines(), {"guess": False}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", "File may have been truncated")
        return Table.read(source, format=form, **options)
