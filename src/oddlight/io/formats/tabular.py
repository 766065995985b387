"""Files of each table format, as frames of bounded size."""

import io
import json
import warnings
from collections.abc import Iterable, Iterator, Set
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import polars as pl

from oddlight.errors import OddlightError
from oddlight.io.formats.frames import from_astropy
from oddlight.io.formats.text import read_text
from oddlight.io.limits import BATCH_BYTES, BATCH_ROWS, MIB
from oddlight.io.sources import Document, check_expansion
from oddlight.io.surveys.dialects import ROLES, VOCABULARY, canonical

_SMALL_BYTES = 100_000  # not worth a query for the number of rows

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
        for table in astropy_tables(document, form):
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
    size = Path(source).stat().st_size if isinstance(source, str) else len(source.getvalue())
    scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
    schema = scan.collect_schema()
    folders = (part.split("=", 1) for part in document.parts[:-1] if "=" in part)
    for key, value in dict(folders).items():  # a Hive partition, such as band=g/
        if key not in schema and canonical(key) in (*ROLES["object_id"], *ROLES["band"]):
            scan, schema[key] = scan.with_columns(pl.lit(unquote(value)).alias(key)), pl.String
    if chosen is not None and len(wanted := _point_columns(schema, chosen)) < len(schema):
        scan = scan.select(wanted)
    if size < _SMALL_BYTES and (whole := scan.head(BATCH_ROWS).collect()).height < BATCH_ROWS:
        yield whole
        return
    rows = scan.select(pl.len()).collect().item()
    check_expansion(8 * rows, size)
    step = _rows_per_batch(rows, size * BATCH_BYTES // batch_bytes)
    for start in range(0, max(rows, 1), step):
        yield scan.slice(start, step).collect()


def _point_columns(schema: pl.Schema, chosen: Set[str]) -> list[str]:
    """Leave out images, and the unknown columns of a table whose points are recognised."""
    known = VOCABULARY.union(map(canonical, chosen))
    is_clear = all(_names_role(schema, role) for role in ("object_id", "mjd", "mag", "mag_err"))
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


def astropy_tables(document: Document, form: str) -> list[Any]:
    from astropy.table import Table

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", "File may have been truncated")
        if form == "fits":
            return _fits_tables(document.seekable())
        if form == "votable":
            return [Table.read(document.seekable(), format=form, use_names_over_ids=True)]
        return [Table.read(document.read().decode().splitlines(), format=form, guess=False)]


def _fits_tables(source: str | io.BytesIO) -> list[Any]:
    """Every extension that has times, or else the first table. An extension may name its band."""
    from astropy.io import fits
    from astropy.table import Table

    with fits.open(source, character_as_bytes=True) as file:
        found = [hdu for hdu in file if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)]
        if not found:
            raise OddlightError("the FITS file holds no table")
        timed = [hdu for hdu in found if _names_role(hdu.columns.names, "mjd")]
        tables = []
        for hdu in timed or found[:1]:
            table = Table.read(hdu, unit_parse_strict="silent")
            if len(timed) > 1 and not _names_role(table.colnames, "band"):
                table["band"] = hdu.header.get("FILTER") or hdu.header.get("EXTNAME") or "unknown"
            tables.append(table)
        return tables


def _names_role(columns: Iterable[str], role: str) -> bool:
    return not set(map(canonical, columns)).isdisjoint(ROLES[role])
